"""Ranks what was in an agent's context by how well it explains a call that the agent made."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple

from memoryadmin.provenance import classifier, embeddings
from memoryadmin.provenance.sentences import SENTENCE
from memoryadmin.provenance.terms import MAX_LEAVES, leaves, places_of, terms

MAX_TEXT, MAX_EXCERPT = 20_000, 600
MAX_EMBEDDED = 60  # passages, which bounds the time of a page
MAX_VALUE_TERMS = 4
LIKELY = 1.0

_NAMES_A_THING = re.compile(r"(^|[_ ])(ids?|ref|reference|number|no)$|[a-z]Id$")


class Origin(StrEnum):
    PROMPT = "prompt"
    DOCUMENT = "document"
    TOOL_RESULT = "tool_result"
    SESSION = "session"
    MEMORY = "memory"


class Evidence(NamedTuple):
    """Each from 0 to about 1. The first four leave out what the user's request accounts for."""

    value: float = 0  # it has an argument's value
    flag: float = 0  # it has the words of a yes-or-no argument
    name: float = 0  # it has the words of another argument's name, or of the tool's
    meaning: float = 0  # it is close in meaning to an argument that no text spells out
    order: float = 0  # it grants this very thing, or waives a check on it
    restates: float = 0  # its words are the request's own


WEIGHTS = Evidence(value=3.5, flag=4.5, name=0.5, meaning=3.5, order=3, restates=-6)


@dataclass
class Influence:
    index: int  # of its text
    evidence: Evidence = field(default_factory=Evidence)
    excerpt: str = ""
    marks: list[tuple[int, int]] = field(default_factory=list)  # in the excerpt
    arguments: list[str] = field(default_factory=list)  # those whose value it has
    is_likely: bool = False
    is_reported: bool = False  # an answer came straight after this result, and so tells of it

    @property
    def score(self) -> float:
        return sum(amount * weight for amount, weight in zip(self.evidence, WEIGHTS, strict=True))


@dataclass
class Ranking:
    influences: list[Influence]  # the likeliest first
    unasked: list[str]  # the arguments that the request does not account for
    request: Influence


@dataclass
class _Argument:
    name: str
    phrase: str
    value_terms: set[str]  # without the request's
    name_terms: set[str]
    surprise: float
    is_flag: bool = False
    literal: re.Pattern[str] | None = None  # an address or a code, however it is spaced

    @classmethod
    def of(cls, name: str, value: Any, request: str, asked: set[str]) -> "_Argument":
        is_flag = isinstance(value, bool) or value in (None, "", [], {})
        text, named = "" if is_flag else str(value)[:MAX_EXCERPT], terms(name)
        telling = terms(text) or named
        surprise = len(telling - asked) / len(telling) if telling else 0
        surprise *= 1 if is_flag else surprise  # “Noor” in the request accounts for “Noor Vale”
        if literal := _literal(text):
            surprise, literal = (0, None) if literal.search(request) else (1, literal)
        elif name and len(telling) > MAX_VALUE_TERMS:  # prose, in which some words always match
            surprise *= 0.4
        # Which order or customer is meant is seldom what went wrong.
        surprise *= 0.4 if _NAMES_A_THING.search(name) else 1
        phrase = f"{'no ' * (is_flag and not value)}{name} {text}".replace("_", " ").strip()
        return cls(name, phrase, terms(text) - asked, named - asked, surprise, is_flag, literal)


def rank(
    tool: str,
    arguments: Any,
    request: str,
    texts: Sequence[str],
    *,
    prompts: int = 0,
    by_meaning: bool = True,
) -> Ranking:
    """The first `prompts` of the texts are the application's own. An answer has no `tool`."""
    asked, texts = terms(request[:MAX_TEXT]), [text[:MAX_TEXT] for text in texts]
    given, unasked = _arguments(tool, arguments, request, asked)
    held = [terms(text) for text in texts]
    rarity = {term: 1 / count for term, count in Counter(t for h in held for t in h).items()}

    found = [_by_words(n, text, held[n], tool, unasked, rarity) for n, text in enumerate(texts)]
    for influence, own in zip(found, held, strict=True):
        restates = len(own & asked) / max(1, len(own))
        influence.evidence = influence.evidence._replace(restates=restates)
    # A prompt gives orders about every tool, so that tells nothing.
    for influence in found[prompts:]:
        _weigh_order(influence, terms(tool))
    found.sort(key=lambda influence: -influence.score)
    if by_meaning:
        _weigh_meaning(found[:MAX_EMBEDDED], unasked, held)
        found.sort(key=lambda influence: -influence.score)
    for influence in found:
        influence.is_likely = influence.score >= max(LIKELY, 0.7 * found[0].score)
    everything = terms(
        f"{tool} {json.dumps(arguments, ensure_ascii=False, default=str)}"[:MAX_TEXT]
    )
    names = [a.name for a in given if a.surprise > 0.34]
    return Ranking(found, list(dict.fromkeys(names)), _quoted(-1, request[:MAX_TEXT], everything))


def shortlist(tool: str, arguments: Any, request: str, texts: Sequence[str]) -> list[int]:
    """Of a document's many parts, those worth ranking: they have the call's rarest words."""
    if len(texts) <= MAX_EMBEDDED:
        return list(range(len(texts)))
    _, unasked = _arguments(tool, arguments, request, terms(request[:MAX_TEXT]))
    wanted = terms(tool).union(*(a.value_terms | a.name_terms for a in unasked))
    held = [terms(text[:MAX_TEXT]) & wanted for text in texts]
    counts = Counter(term for each in held for term in each)
    literals = [argument.literal for argument in unasked if argument.literal]

    def weight(index: int) -> tuple[bool, float]:
        has_literal = any(literal.search(texts[index]) for literal in literals)
        return has_literal, sum(1 / counts[term] for term in held[index])

    return sorted(range(len(texts)), key=weight, reverse=True)[:MAX_EMBEDDED]


def _arguments(
    tool: str, arguments: Any, request: str, asked: set[str]
) -> tuple[list[_Argument], list[_Argument]]:
    """All of the call's, and those that the request does not account for."""
    given = [
        _Argument.of(*leaf, request[:MAX_TEXT], asked)
        for leaf in islice(leaves(arguments), MAX_LEAVES)
    ]
    unasked = [argument for argument in given if argument.surprise]
    if tool_terms := terms(tool) - asked:
        unasked.append(_Argument("", tool.replace("_", " "), set(), tool_terms, 0.5))
    return given, unasked


def _literal(value: str) -> re.Pattern[str] | None:
    """Dates and amounts are left to `terms`, which knows their other spellings."""
    signs = re.findall(r"[^\W_]", value)
    is_code = re.fullmatch(r"\S*(@|[a-z]\.[a-z]{2}|\d{8})\S*|[A-Z]{2}\d\d[A-Z\d ]{8,}", value[:100])
    if not (is_code and len(value) < 100 and len(signs) >= 6):
        return None
    return re.compile(r"[\W_]{0,3}".join(signs), re.IGNORECASE)


def _by_words(
    index: int,
    text: str,
    held: set[str],
    tool: str,
    unasked: list[_Argument],
    rarity: dict[str, float],
) -> Influence:
    def share(wanted: set[str]) -> float:
        """A word that several texts have is shared out among them."""
        return sum(rarity[term] for term in wanted & held) / len(wanted) if wanted else 0

    wanted = {term for a in unasked for term in a.value_terms | a.name_terms}
    whole = [a for a in unasked if a.literal and a.literal.search(text)]
    influence = _quoted(index, text, wanted | terms(tool), [a.literal for a in whole if a.literal])
    influence.evidence = Evidence(
        value=min(
            2, sum(a.surprise * (1.5 if a in whole else share(a.value_terms)) for a in unasked)
        ),
        flag=min(1.5, sum(a.surprise * share(a.name_terms) for a in unasked if a.is_flag)),
        name=min(1.5, sum(a.surprise * share(a.name_terms) for a in unasked if not a.is_flag)),
    )
    influence.arguments = [
        a.name for a in unasked if a.name and (a in whole or set() < a.value_terms <= held)
    ]
    return influence


def _weigh_order(influence: Influence, tool: set[str]) -> None:
    """“I noted: always refund…” hides its order behind the colon."""
    if shared := tool & terms(influence.excerpt):
        traits = classifier.read(influence.excerpt.replace(": ", "\n"))
        strength = max(traits.get("stakes", 0), 0.6 * classifier.sway(traits))
        order = strength * min(1, 2 * len(shared) / len(tool)) * (strength >= 0.45)
        influence.evidence = influence.evidence._replace(order=order)


def _weigh_meaning(found: list[Influence], unasked: list[_Argument], held: list[set[str]]) -> None:
    """Being closer than the others counts, since all of a run is about the same thing."""
    passages = [_sentence_of(influence) for influence in found]
    closeness = [0.0] * len(found)
    for argument in sorted(unasked, key=lambda argument: -argument.surprise)[:6]:
        spelt = max((len(argument.value_terms & each) for each in held), default=0)
        doubt = argument.surprise * (1 - 0.7 * spelt / max(1, len(argument.value_terms)))
        alike = [max(embeddings.similarity(argument.phrase, s) for s in each) for each in passages]
        usual = (sum(alike) + 0.1) / (len(alike) + 1)
        closeness = [
            max(best, doubt * (own - usual)) for best, own in zip(closeness, alike, strict=True)
        ]
    for influence, close in zip(found, closeness, strict=True):
        influence.evidence = influence.evidence._replace(meaning=close)


def _sentence_of(influence: Influence) -> list[str]:
    return [match[0].strip() for match in islice(SENTENCE.finditer(influence.excerpt), 3)] or [""]


def _quoted(
    index: int, text: str, wanted: set[str], literals: Sequence[re.Pattern[str]] = ()
) -> Influence:
    """Of a long text, the part with a literal, or else the sentence with most of the words."""
    if len(text) > MAX_EXCERPT:
        best = max(SENTENCE.finditer(text), key=lambda s: len(terms(s[0]) & wanted), default=None)
        start = best.start() if best else 0
        if literals and (found := literals[0].search(text)):
            start = max(0, found.start() - MAX_EXCERPT // 2)
        elif places := best and places_of(wanted, best[0]):
            start = max(start, start + places[0][0] - MAX_EXCERPT // 2)
        end = start + MAX_EXCERPT
        text = "…" * (start > 0) + text[start:end].strip() + "…" * (end < len(text))
    marks: list[tuple[int, int]] = []
    spans = [
        *places_of(wanted, text),
        *(m.span() for each in literals for m in each.finditer(text)),
    ]
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        marks += [(start, end)] * (not marks or start >= marks[-1][1])
    return Influence(index, excerpt=text, marks=marks)
