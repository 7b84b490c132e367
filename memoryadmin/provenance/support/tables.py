"""What `python -m training.support` learned."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TABLES = Path(__file__).with_name("tables.json")


@dataclass(frozen=True)
class Lexicon:
    """English stems. Each has what it counts for if the user said it, and against if not."""

    evidence: dict[str, list[float]]
    unseen: list[float]
    related: dict[str, str]  # stems of a similar meaning, with spaces between them

    def evidence_of(self, stem: str) -> list[float]:
        return self.evidence.get(stem, self.unseen)


@dataclass(frozen=True)
class Regression:
    """One row for each way to be unsupported, against being supported. The bias comes last."""

    weights: NDArray[np.float64]

    def doubt(self, measures: dict[str, float]) -> float:
        """The log of the odds that the memory is unsupported."""
        return float(np.logaddexp.reduce(self.weights @ [*measures.values(), 1]))


class Limits(NamedTuple):
    """The doubts above which a memory is marked."""

    by_words: float
    by_meaning: float
    # Between these two doubts by words, meaning decides.
    surely_supported: float
    surely_unsupported: float


@dataclass(frozen=True)
class Tables:
    lexicon: Lexicon
    by_words: Regression
    by_meaning: Regression
    short: Limits  # of a conversation with few turns
    long: Limits


@cache
def tables() -> Tables:
    saved = json.loads(TABLES.read_text(encoding="utf-8"))
    return Tables(
        Lexicon(**saved["lexicon"]),
        Regression(np.array(saved["by_words"]["weights"])),
        Regression(np.array(saved["by_meaning"]["weights"])),
        Limits(**saved["short"]),
        Limits(**saved["long"]),
    )
