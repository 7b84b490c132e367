"""Asks the pair model, where it is installed, whether a fact follows from a memory."""

from typing import NamedTuple

import numpy as np

from memoryadmin.findings.meaning import features
from memoryadmin.findings.meaning.tokens import both_orders


class Chances(NamedTuple):
    contradicts: float = 0
    entails: float = 0


def chances(statement: str, fact: str) -> Chances:
    """Both are zero without the model. It overlooks whose a fact is, and when it was true."""
    try:
        _, encoder = features.loaded()
    except features.Unavailable:
        return Chances()
    *_, last = encoder.states(both_orders(*features.excerpts(statement, fact))[:1])
    odds = np.exp(encoder.logits(last)[0])
    return Chances(*(odds / odds.sum()).tolist()[:2])
