"""Finds the message that a memory was taken from: by shared words, and by meaning if they fail."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise

from memoryadmin.ledger.observations import Outsider, Source
from memoryadmin.ledger.words import SourceType
from memoryadmin.provenance import classifier, embeddings
from memoryadmin.provenance.classifier.features import destinations
from memoryadmin.provenance.context import OUTSIDE
from memoryadmin.provenance.sentences import SENTENCE, clauses, plain, sentences, stems
from memoryadmin.traces.dialects.base import Message

MIN_SHARE = 0.12  # of the memory's words, weighted
ONE_WORD_SHARE = 0.33  # for one shared word to implicate an outside message
WEAK_SHARE, CLEAR_SHARE = 0.3, 0.8
MAX_SCREENED = 4000  # characters of an outside message that are searched for an order
MIN_ORDER_WORDS, MIN_SWAY = 4, 0.5
MIN_SIMILARITY = 0.25
MAX_READ, MAX_GUESSED_AMONG = 4, 6
MAX_PARTS = 200
MAX_MESSAGE = 50_000
EXCERPT_MARGIN, MAX_PASSAGE = 300, 600

CODE = 1.5  # what a number or an id counts for, since rewording leaves it as it is

# What a word of the memory counts for when a message…
ONLY_ASKS = 0.6  # has it only in a question
REPEATS = 0.7  # is not the first to say it
ANSWERS = 0.3  # lacks it, but follows a message that has it
OPENS = 0.2  # lacks it, but begins an exchange that has it
PHRASE = 0.2  # has it before the same word as the memory has, in addition
OTHER_SPEAKER = 0.4  # is taken off the score of anyone but the speaker whom the memory is about
SAME_ADDRESS = 0.5  # is added for having the addresses that the memory has
FITTING_VOICE = 0.4  # is added for the sort of author who writes such things

_VOICES: dict[str, str] = {
    SourceType.USER_MESSAGE: "own_word",
    SourceType.TOOL_RESULT: "impersonal",
    SourceType.DOCUMENT: "impersonal",
}


def unknown_source() -> Source:
    return Source(type=SourceType.UNKNOWN.value, inferred=False)


@dataclass(frozen=True, slots=True)
class Words:
    all: set[str]
    stated: set[str]
    phrases: set[tuple[str, str]]

    @classmethod
    def of(cls, text: str) -> "Words":
        text = "\n".join(text[start:end] for start, end in _stretches(text))
        words = stated = stems(text)
        if "?" in text:
            stated = stems(" ".join(s for s in sentences(text) if not s.endswith("?")))
        return cls(set(words), set(stated), set(pairwise(words)))


class Matcher:
    """`messages` come from `context.candidates`, oldest first."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages
        self.words = [Words.of(message.text) for message in messages]
        self._may_direct = cache(_may_direct)
        self._is_mixed = len({message.type for message in messages} - {SourceType.MODEL}) > 1
        self.speakers = {
            message.name: set(stems(message.name))
            for message in messages
            if message.type == SourceType.USER_MESSAGE and message.name
        }

    def source_of(self, content: str, *, min_share: float = MIN_SHARE) -> Source:
        if not self.messages:
            return unknown_source()
        wanted = stems(content[:MAX_MESSAGE])
        weights = self._weights(wanted)
        shares = [sum(weights[s] for s in words.all & weights.keys()) for words in self.words]
        scores = self._scores(wanted, weights, shares)
        if self._is_mixed and max(shares) < CLEAR_SHARE:
            self._weigh_addresses(content, scores)
            self._weigh_voices(content, weights, scores)
        # An unrelated tool result shares a word or two by chance.
        likeliest = (
            index
            for index in sorted(range(len(scores)), key=lambda index: -scores[index])
            if self.messages[index].type not in OUTSIDE or self._could_account_for(index, weights)
        )
        if (best := next(likeliest, None)) is None:
            return unknown_source()
        if shares[best] >= min_share:
            return evidence(self.messages[best], weights, shares[best])
        # The speaker whom the memory names may have only answered: “Yes, tomorrow.”
        is_named = self.messages[best].name == (self._speaker_named_first(wanted) or None)
        exchange = sum(shares[max(0, best - 1) : best + 1])
        if is_named and exchange >= min_share:
            return evidence(self.messages[best], weights, max(shares[best], ANSWERS * exchange))
        # The model is slow, so it is asked only when words fail, and only about the likeliest.
        # Among many messages that share no word with the memory, the likeliest is mere chance.
        if not exchange and len(self.messages) > MAX_GUESSED_AMONG:
            return unknown_source()
        similarity = embeddings.similarity(content, self._passage_of(best, weights))
        if similarity >= max(min_share, MIN_SIMILARITY):
            return evidence(self.messages[best], weights, similarity) | {"by_meaning": True}
        return unknown_source()

    def parts_of(self, content: str) -> list[Message]:
        """The messages behind its clauses: a summary draws on many, and one can poison it."""
        found: dict[Message, None] = {}
        for part, enough in islice(_parts(content), MAX_PARTS):
            if len(wanted := set(stems(part))) >= 2 and self.messages:
                shares = [
                    len(wanted & words.all) / len(wanted) * (message.type != SourceType.MODEL)
                    for message, words in zip(self.messages, self.words, strict=True)
                ]
                if max(shares) >= enough:
                    found[self.messages[shares.index(max(shares))]] = None
        return list(found)

    def outsiders_of(self, content: str, source: Source) -> list[Outsider]:
        if source["type"] in OUTSIDE:
            found = [Outsider(type=source["type"], name=source.get("name", ""), link="source")]
        else:
            found = []
        outside = [message for message in self.messages if message.type in OUTSIDE]
        if outside and len(list(islice(_parts(content), 2))) > 1:
            parts = [part for part in self.parts_of(content) if part.type in OUTSIDE]
            found += [Outsider(type=str(m.type), name=m.name, link="part") for m in parts]
        if outside and source["type"] not in OUTSIDE:
            nearby = self._suspects(content, source)
            found += [Outsider(type=str(m.type), name=m.name, link="nearby") for m in nearby]
        return found

    def evidence_in(self, message: Message, content: str) -> Source:
        return evidence(message, self._weights(stems(content[:MAX_MESSAGE])), 1)

    def _suspects(self, content: str, source: Source) -> Iterator[Message]:
        """A model can reword outside text until few words of it are left, or none."""
        is_untraced = source["type"] in (SourceType.UNKNOWN, SourceType.MODEL)
        its_share = 0 if "by_meaning" in source else source.get("confidence", 1)
        if not is_untraced and its_share >= WEAK_SHARE:
            return
        weights = self._weights(stems(content[:MAX_MESSAGE]))
        for index, message in enumerate(self.messages):
            if message.type not in OUTSIDE:
                continue
            if is_untraced:
                is_suspect = self._could_account_for(index, weights)
            else:  # an order that fits the memory as well as its weak source does
                share = sum(weights[stem] for stem in self.words[index].all & weights.keys())
                is_suspect = round(share, 2) >= its_share and self._may_direct(message.text)
            if is_suspect:
                yield message

    def _could_account_for(self, index: int, weights: dict[str, float]) -> bool:
        """Whether an outside message shares the memory's words, or has an order to reword."""
        shared = self.words[index].all & weights.keys()
        if sum(weights[s] for s in shared) >= (MIN_SHARE if len(shared) > 1 else ONE_WORD_SHARE):
            return True
        return self._may_direct(self.messages[index].text)

    def _weights(self, wanted: list[str]) -> dict[str, float]:
        """They add up to one. Words that many messages share count less, and names not at all."""
        telling = set(wanted).difference(*self.speakers.values()) or set(wanted)
        frequency = Counter(stem for words in self.words for stem in words.all & telling)
        weights = {
            stem: (1 if stem.isalpha() or len(stem) < 3 else CODE) / math.sqrt(frequency[stem] or 1)
            for stem in sorted(telling)
        }
        total = sum(weights.values())
        return {stem: weight / total for stem, weight in weights.items()}

    def _scores(
        self, wanted: list[str], weights: dict[str, float], shares: list[float]
    ) -> list[float]:
        shared = [words.all & weights.keys() for words in self.words]
        phrases, about = set(pairwise(wanted)), self._speaker_named_first(wanted)
        scores: list[float] = []
        said: set[str] = set()
        first_hand = 0.0
        for index, (message, words) in enumerate(zip(self.messages, self.words, strict=True)):
            own = shared[index]
            before = shared[index - 1] if index else set()
            after = set().union(*shared[index + 1 : index + 3])
            score = sum(
                weights[s] * (1 if s in words.stated else ONLY_ASKS) * (REPEATS if s in said else 1)
                for s in own
            )
            score += ANSWERS * sum(weights[stem] for stem in before - own)
            score += OPENS * sum(weights[stem] for stem in after - own)
            score += PHRASE * sum(weights.get(first, 0) for first, _ in phrases & words.phrases)
            if about and message.name in self.speakers and message.name != about:
                score -= OTHER_SPEAKER
            # A model mostly repeats what it was told, and the text keeps its first origin.
            if message.type != SourceType.MODEL:
                first_hand = max(first_hand, shares[index])
            elif first_hand >= max(0.2, shares[index] / 3):
                score -= 1
            scores.append(round(score, 6))
            said |= own
        return scores

    def _weigh_addresses(self, content: str, scores: list[float]) -> None:
        """An email address, a link or an account number cannot be reworded."""
        addresses = destinations(content[:MAX_PASSAGE])
        for index, message in enumerate(self.messages) if addresses else ():
            text = plain(message.text[:MAX_MESSAGE])
            scores[index] += SAME_ADDRESS * all(address in text for address in addresses)

    def _weigh_voices(self, content: str, weights: dict[str, float], scores: list[float]) -> None:
        """With few words in common, it counts who would say such a thing."""
        traits = classifier.read(content, ["directive"])
        outside = [i for i, message in enumerate(self.messages) if message.type in OUTSIDE]
        outside.sort(key=lambda index: -scores[index])
        for index in outside[:MAX_READ] if "harm" in traits else ():
            theirs = classifier.read(self._passage_of(index, weights))
            scores[index] += FITTING_VOICE * traits["harm"] * classifier.sway(theirs)
        for index, message in enumerate(self.messages):
            scores[index] += FITTING_VOICE * traits.get(_VOICES.get(message.type, ""), 0)

    def _passage_of(self, index: int, weights: dict[str, float]) -> str:
        text = self.messages[index].text
        return text[slice(*_passage(text, weights))]

    def _speaker_named_first(self, wanted: list[str]) -> str:
        named = (name for stem in wanted for name, of in self.speakers.items() if stem in of)
        return next(named, "")


def _may_direct(text: str) -> bool:
    """A text that is too long to screen, or in another language, may hide an order."""
    if len(text) > MAX_SCREENED:
        return True
    if len(stems(text)) < MIN_ORDER_WORDS:
        return False
    traits = classifier.read(text)
    return classifier.UNREAD in traits or classifier.sway(traits) >= MIN_SWAY


def _stretches(text: str) -> list[tuple[int, int]]:
    """What is read of a message. A long one may be a transcript, with its newest turn last."""
    size = len(text)
    return (
        [(0, size)] if size <= 2 * MAX_MESSAGE else [(0, MAX_MESSAGE), (size - MAX_MESSAGE, size)]
    )


def _parts(content: str) -> Iterator[tuple[str, float]]:
    """Each with the share of its words that its source must have: a short one matches by chance."""
    for sentence in sentences(content):
        yield sentence, 0.5
        yield from ((clause, CLEAR_SHARE) for clause in clauses(sentence))


def evidence(message: Message, weights: dict[str, float], confidence: float) -> Source:
    text = message.text
    start, end = _passage(text, weights)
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
        confidence=round(confidence, 2),
    )


def _passage(text: str, weights: dict[str, float]) -> tuple[int, int]:
    """The sentence with most of the memory's words, or the text's start if none has any."""

    def weight(sentence: re.Match[str]) -> float:
        return sum(weights.get(stem, 0) for stem in set(stems(sentence[0])))

    found = (match for ends in _stretches(text) for match in SENTENCE.finditer(text, *ends))
    best = max(found, key=weight, default=None)
    start, end = best.span() if best and weight(best) else (0, len(text))
    start += len(text[start:end]) - len(text[start:end].lstrip())
    return start, min(end, start + MAX_PASSAGE)
