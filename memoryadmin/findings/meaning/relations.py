"""Tells which of a person's memories a new one conflicts with, or repeats in other words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memoryadmin.findings.meaning.candidates import candidates
from memoryadmin.findings.meaning.features import excerpts, features, loaded
from memoryadmin.findings.meaning.head import Kind, head
from memoryadmin.findings.meaning.tokens import MAX_CHARACTERS

_WORD, _NUMBER = re.compile(r"[^\W_]"), re.compile(r"\d+")


@dataclass(frozen=True)
class Relation:
    index: int  # into `others`
    kind: Kind
    chance: float


def related(text: str, others: Sequence[str]) -> list[Relation]:
    """The likeliest first. Raises `features.Unavailable` without the pair model."""
    if not others or not _says_something(text):
        return []
    found = [
        Relation(index, *verdict)
        for index in candidates(text, others)
        if _says_something(others[index]) and (verdict := _judged(text, others[index], len(others)))
    ]
    return sorted(found, key=lambda relation: -relation.chance)


def _judged(text: str, other: str, others: int) -> tuple[Kind, float] | None:
    if text.split() == other.split():
        return "duplicate", 1.0
    ours, theirs = excerpts(text, other)
    if ours == theirs or not (ours and theirs):
        return None  # whatever differs is in what the model cannot read
    pair = features(ours, theirs)
    if chance := head("conflict").chance(pair, others):
        return "conflict", chance
    if _could_be_copies(text, other) and (chance := head("duplicate").chance(pair, others)):
        return "duplicate", chance
    return None


def _could_be_copies(text: str, other: str) -> bool:
    """Both were read whole, and they do not give different numbers."""
    tokenizer, _ = loaded()
    if not (tokenizer.fits(text) and tokenizer.fits(other)):
        return False
    ours, theirs = set(_NUMBER.findall(text)), set(_NUMBER.findall(other))
    return ours <= theirs or theirs <= ours


def _says_something(text: str) -> bool:
    return bool(_WORD.search(text, endpos=MAX_CHARACTERS))
