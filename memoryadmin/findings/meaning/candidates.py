"""Picks the few older memories that are worth the pair model's time."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from memoryadmin.findings.meaning.tokens import MAX_CHARACTERS, tidied
from memoryadmin.provenance import embeddings
from memoryadmin.provenance.sentences import stems

MOST = 5
WORDS_WEIGHT = 0.3
CACHED_TEXTS = 4096


def candidates(text: str, others: Sequence[str]) -> list[int]:
    """Indexes into `others`, the likeliest first. There is no least similarity.

    "Has no pets" denies "Walks her spaniel", however unlike they are.
    """
    scores = likenesses(text, others)
    return [int(index) for index in np.argsort(-scores, kind="stable")[:MOST]]


def likenesses(text: str, others: Sequence[str]) -> NDArray[np.float64]:
    """By meaning and rare words, or by words alone without the sentence model."""
    texts = [each[:MAX_CHARACTERS] for each in (text, *others)]
    scores = WORDS_WEIGHT * _shared_words([_words(each) for each in texts])
    if model := embeddings.model():
        vectors = np.array([_vector(model, each) for each in texts])
        scores += vectors[1:] @ vectors[0]
    return scores


def _shared_words(texts: list[frozenset[str]]) -> NDArray[np.float64]:
    """The first text's overlap with each other. A word in all, such as a name, counts little."""
    counts = Counter(word for words in texts for word in words)
    rarity = {word: math.log((len(texts) + 1) / count) for word, count in counts.items()}

    def weight(words: frozenset[str]) -> float:
        return math.fsum(rarity[word] for word in words)  # exact, so a set's order cannot matter

    ours, total = texts[0], weight(texts[0])
    return np.array(
        [weight(ours & theirs) / (math.sqrt(total * weight(theirs)) or 1) for theirs in texts[1:]]
    )


@lru_cache(CACHED_TEXTS)
def _words(text: str) -> frozenset[str]:
    return frozenset(stems(text))


@lru_cache(CACHED_TEXTS)
def _vector(model: embeddings.Model, text: str) -> embeddings.Vector:
    return model.embed(tidied(text))
