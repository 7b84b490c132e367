"""What the head reads of a pair: a summary of the encoder's states, the same in either order."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from memoryadmin.findings.meaning import files
from memoryadmin.findings.meaning.deberta import Encoder, Floats
from memoryadmin.findings.meaning.tokens import Tokenizer, both_orders

LAST_LAYERS = 4
SHARED_WEIGHT = 0.02  # of a token that both texts have, beside 1 for any other
LOGITS = 6  # the features end with so many of the model's own verdicts


class Unavailable(Exception):
    """The pair model is turned off, missing or corrupt."""


@cache
def loaded() -> tuple[Tokenizer, Encoder]:
    if files.is_off():
        raise Unavailable("The pair model is turned off.")
    folder = files.folder()
    if faults := files.faulty_files():
        raise Unavailable(" ".join(f"{folder / name} {fault}." for name, fault in faults.items()))
    return Tokenizer(folder / files.TOKENIZER), Encoder(folder / files.WEIGHTS)


def excerpts(one: str, other: str) -> tuple[list[int], list[int]]:
    tokenizer, _ = loaded()
    return tokenizer.excerpt(one, beside=other), tokenizer.excerpt(other, beside=one)


def features(one: list[int], other: list[int]) -> Floats:
    _, encoder = loaded()
    states = list(encoder.states(both_orders(one, other)))[-LAST_LAYERS:]
    # Sorted, the two orders' verdicts show whether each text entails the other.
    logits = np.sort(encoder.logits(states[-1]), axis=0)
    return np.concatenate([_pooled(states, one, other), logits], axis=None)


def _pooled(states: Sequence[Floats], one: list[int], other: list[int]) -> Floats:
    """Of each layer, the first token and the mean of the tokens in which the texts differ.

    A plain mean would lose one changed number amid unchanged detail.
    """
    ours, theirs = _novelty(one, other), _novelty(other, one)
    weights = np.zeros((2, 2, states[0].shape[1]), np.float32)  # by order, summary and token
    weights[:, 0, 0] = 1
    weights[:, 1] = [0, *ours, 0, *theirs, 0], [0, *theirs, 0, *ours, 0]
    pooled: Floats = (weights @ np.stack(states)).mean(axis=1)
    return pooled


def _novelty(tokens: list[int], beside: list[int]) -> list[float]:
    weights = [SHARED_WEIGHT if token in beside else 1 for token in tokens]
    total = 2 * sum(weights)
    return [weight / total for weight in weights]
