"""Two logistic regressions on a pair's features. `python -m training.pairs` makes their weights."""

import math
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from memoryadmin.findings.meaning.deberta import Floats

WEIGHTS = Path(__file__).with_name("head.npz")
MANY = 50  # so many other memories, or more, get the strictest threshold

Kind = Literal["conflict", "duplicate"]


class Head(NamedTuple):
    weights: Floats
    bias: float
    lenient: float  # the thresholds are log-odds
    strict: float

    def chance(self, features: Floats, others: int) -> float | None:
        """None below the threshold, which rises as more memories could match by accident."""
        odds = float(features @ self.weights) + self.bias
        crowding = min(1, math.log(others, MANY))
        if odds >= self.lenient + crowding * (self.strict - self.lenient):
            return (1 + math.tanh(odds / 2)) / 2
        return None


@cache
def head(kind: Kind) -> Head:
    with np.load(WEIGHTS) as saved:
        return Head(saved[f"{kind}_weights"], *saved[f"{kind}_numbers"].tolist())


def save(heads: dict[Kind, Head]) -> None:
    arrays = {f"{kind}_weights": each.weights for kind, each in heads.items()}
    arrays |= {f"{kind}_numbers": np.array(each[1:], np.float32) for kind, each in heads.items()}
    np.savez_compressed(WEIGHTS, allow_pickle=False, **arrays)
