"""Whether an outcome is good or bad. Neither a score's scale nor its direction is ever guessed."""

import re
from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from math import isclose
from typing import NamedTuple, Protocol

GOOD, BAD = "good", "bad"

# Not “yes”, “true”, “positive” or “high”, whose meaning depends on what was asked.
_GOOD_WORDS = ("correct", "relevant", "helpful", "accurate", "faithful", "grounded", "safe")
_BAD_WORDS = ("toxic", "harmful", "hallucinated")
_NEGATIONS = ("not", "non", "un", "in", "ir")
_LABELS = {
    **dict.fromkeys((GOOD, "pass", "passed", "thumbsup", "factual", *_GOOD_WORDS), True),
    **dict.fromkeys((BAD, "fail", "failed", "thumbsdown", *_BAD_WORDS), False),
    **{no + word: word in _BAD_WORDS for no in _NEGATIONS for word in _GOOD_WORDS + _BAD_WORDS},
}


class Ends(NamedTuple):
    """A scale and its direction. For toxicity, the worst may be 1 and the best 0."""

    worst: float
    best: float

    def has(self, score: float) -> bool:
        return min(self) <= score <= max(self)


class Reading(StrEnum):
    GOOD = "good"
    BAD = "bad"
    # These count for neither.
    MIDDLE = "middle"
    NO_SCALE = "no_scale"
    OFF_SCALE = "off_scale"
    UNKNOWN_LABEL = "unknown_label"

    @property
    def is_good(self) -> bool | None:
        return self is Reading.GOOD if self in (Reading.GOOD, Reading.BAD) else None


class Rated(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def score(self) -> float | None: ...
    @property
    def worst(self) -> float | None: ...
    @property
    def best(self) -> float | None: ...


def scale_of(outcome: Rated, scales: Mapping[str, Ends]) -> Ends | None:
    if outcome.worst is None or outcome.best is None:
        return scales.get(outcome.name) if outcome.score is not None else None
    return Ends(outcome.worst, outcome.best)


@lru_cache(maxsize=256)
def _is_good(label: str) -> bool | None:
    return _LABELS.get(re.sub("[ _-]", "", label.lower()))


def reading_of(outcome: Rated, scales: Mapping[str, Ends]) -> Reading:
    """A label wins over a score, since the evaluator has applied its own threshold."""
    if (is_good := _is_good(outcome.label)) is not None:
        return Reading.GOOD if is_good else Reading.BAD
    if outcome.score is None:
        return Reading.UNKNOWN_LABEL
    if not (scale := scale_of(outcome, scales)):
        return Reading.NO_SCALE
    if not scale.has(outcome.score):
        return Reading.OFF_SCALE
    way = (outcome.score - scale.worst) / (scale.best - scale.worst)
    return Reading.MIDDLE if isclose(way, 0.5) else Reading.GOOD if way > 0.5 else Reading.BAD
