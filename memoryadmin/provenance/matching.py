"""Finds the message that a memory was taken from, by the words that they share."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from memoryadmin.ingest.dialects.base import PROMPT, TOOL_CALL, Message
from memoryadmin.ingest.tools import is_memory_tool, recalls_memory
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import SourceType

MIN_CONFIDENCE = 0.25
EXCERPT_MARGIN = 300
MAX_PASSAGE = 600

# Scripts without spaces are compared character by character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")
_SENTENCE = re.compile(r"(?:[^\n.!?。\\]|[.!?](?!\s|$)|\\(?!n))+[.!?。]*")
_FILLER = frozenset(
    "a an and are as at be been by can do for from had has have he her his i in is it its me my "  # noqa: SIM905
    "of on or our she so that the their them they this to us user was we were with you your".split()
)
_PASTE_BEGINS = re.compile(
    r"^[ \t]*(?:>|-{2,} ?(?:forwarded|original) message|begin forwarded message"
    r"|(?:from|subject|de|von):\s|on .{5,80} wrote:)",
    re.IGNORECASE | re.MULTILINE,
)


def unknown_source() -> Source:
    return Source(type=SourceType.UNKNOWN.value, inferred=False)


def candidates(context: Iterable[Message]) -> list[Message]:
    """The messages that could be a source, each typed by who really wrote it, without repeats."""
    found: dict[tuple[str, str], Message] = {}
    for message in context:
        for part in _by_author(message):
            found.setdefault((part.type, part.text), part)
    return list(found.values())


def infer_source(content: str, messages: Sequence[Message]) -> Source:
    """`messages` come from `candidates`. Confidence is the weighted share of words found."""
    wanted = _stems(content)
    shared = [stems & wanted for stems in _stems_of_each(tuple(messages))]
    frequency = Counter(stem for stems in shared for stem in stems)
    weights = {stem: 1 / math.sqrt(frequency[stem] or 1) for stem in wanted}
    total = sum(weights.values()) or 1

    scores = [round(sum(weights[stem] for stem in stems) / total, 2) for stems in shared]
    likely = [index for index, score in enumerate(scores) if score >= MIN_CONFIDENCE]
    if not likely:
        return unknown_source()
    # A model mostly repeats what it was told, and the text keeps its first origin.
    best = max(likely, key=lambda i: (messages[i].type != SourceType.MODEL, scores[i], -i))
    return _evidence(messages[best], weights, scores[best])


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _by_author(message: Message) -> Iterator[Message]:
    if message.type == SourceType.USER_MESSAGE and (paste := _PASTE_BEGINS.search(message.text)):
        yield replace(message, text=message.text[: paste.start()])
        pasted = message.text[paste.start() :]
        yield replace(message, type=SourceType.DOCUMENT, name="pasted text", text=pasted)
    elif message.type != SourceType.TOOL_RESULT:
        if message.type not in (PROMPT, TOOL_CALL):
            yield message
    elif recalls_memory(message.name):
        yield replace(message, type=SourceType.MEMORY)
    elif not is_memory_tool(message.name, {}):
        yield message


@lru_cache(maxsize=1)  # the gate asks about each sentence of a write, in the same context
def _stems_of_each(messages: tuple[Message, ...]) -> list[set[str]]:
    return [_stems(message.text) for message in messages]


def _stems(text: str) -> set[str]:
    words = _WORD.findall(text.replace("\\n", " ").casefold())
    return {
        word if word.isdigit() else word.rstrip("s")[:5] for word in words if word not in _FILLER
    }


def _evidence(message: Message, weights: dict[str, float], confidence: float) -> Source:
    def weight(sentence: re.Match[str]) -> float:
        return sum(weights.get(stem, 0) for stem in _stems(sentence[0]))

    text = message.text
    best = max(_SENTENCE.finditer(text), key=weight, default=None)
    start, end = best.span() if best else (0, len(text))
    start += len(text[start:end]) - len(text[start:end].lstrip())
    end = min(end, start + MAX_PASSAGE)
    first, last = max(0, start - EXCERPT_MARGIN), end + EXCERPT_MARGIN
    opening, closing = "…" * (first > 0), "…" * (last < len(text))
    offset = len(opening) - first
    return Source(
        type=str(message.type),
        inferred=True,
        id=message.id,
        name=message.name,
        excerpt=opening + text[first:last] + closing,
        passage=[start + offset, end + offset],
        confidence=confidence,
    )
