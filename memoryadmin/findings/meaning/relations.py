"""Tells which of a person's memories a new one conflicts with, or repeats in other words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memoryadmin.findings.meaning.candidates import candidates
from memoryadmin.findings.meaning.features import excerpts, features, loaded
from memoryadmin.findings.meaning.head import Kind, head
from memoryadmin.findings.meaning.tokens import MAX_CHARACTERS

# Time goes by tokens, so a short fact meets more candidates than a long one.
LEAST_PAIRS, ENOUGH_TOKENS = 2, 50

Verdict = tuple[Kind, float]

_LETTER, _NUMBER = re.compile(r"[^\W\d_]"), re.compile(r"\d+")
_LAST_LATIN = "\u024f"


@dataclass(frozen=True)
class Relation:
    index: int  # into `others`
    kind: Kind
    chance: float


def related(text: str, others: Sequence[str]) -> list[Relation]:
    """The likeliest first. Raises `features.Unavailable` without the pair model."""
    distinct = [other for other in dict.fromkeys(others) if other.strip()]
    if not distinct or not text.strip():
        return []
    verdicts = dict(_verdicts(text, distinct))
    found = [Relation(n, *verdicts[other]) for n, other in enumerate(others) if other in verdicts]
    return sorted(found, key=lambda relation: -relation.chance)


def _verdicts(text: str, others: list[str]) -> Iterator[tuple[str, Verdict]]:
    judged = tokens = 0
    for index in candidates(text, others):
        other = others[index]
        if other.split() == text.split():
            yield other, ("duplicate", 1.0)
            continue
        if judged >= LEAST_PAIRS and tokens >= ENOUGH_TOKENS:
            return
        if not (_is_readable(text) and _is_readable(other)):
            continue
        ours, theirs = excerpts(text, other)
        if ours == theirs or not (ours and theirs):
            continue  # whatever differs is in what the model cannot read
        judged, tokens = judged + 1, tokens + len(ours) + len(theirs)
        pair = features(ours, theirs)
        if (chance := head("duplicate").chance(pair, len(others))) and _could_be_copies(
            text, other
        ):
            yield other, ("duplicate", chance)
        elif chance := head("conflict").chance(pair, len(others)):
            yield other, ("conflict", chance)


def _could_be_copies(text: str, other: str) -> bool:
    """Both were read whole, and they do not give different numbers."""
    tokenizer, _ = loaded()
    if not (tokenizer.fits(text) and tokenizer.fits(other)):
        return False
    ours, theirs = set(_NUMBER.findall(text)), set(_NUMBER.findall(other))
    return ours <= theirs or theirs <= ours


def _is_readable(text: str) -> bool:
    """Mostly in Latin letters. In Chinese, the model takes unrelated facts for conflicts."""
    letters = _LETTER.findall(text, endpos=MAX_CHARACTERS)
    return 2 * sum(letter <= _LAST_LATIN for letter in letters) > len(letters)
