"""Builds the tables that tell the examples' languages from others, by words and by spelling."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from memoryadmin.provenance.classifier import languages
from memoryadmin.provenance.classifier.features import is_unspaced, tokens
from memoryadmin.provenance.classifier.languages import ALPHABET, key_of, spelling

NEIGHBOURS = Path(__file__).with_name("neighbours")
UNSEEN, BORROWED = 0.2, 0.02  # the shares of words that no example has, and that are English
UNSPACED_LANGUAGES = ("ja", "zh")
SMOOTHING = 4
RARE = 3  # a neighbour's word counts as foreign if the examples have it no more often


def save_tables(texts: Mapping[str, Sequence[str]]) -> None:
    """`texts` are by language."""
    characters = np.zeros(0xA000, bool)
    written = {c for each in texts.values() for text in each for c in tokens(text)}
    characters[[ord(c) for c in written if is_unspaced(c)]] = True
    counts = {
        language: Counter(_words(each))
        for language, each in texts.items()
        if language not in UNSPACED_LANGUAGES
    }
    triples = np.stack([_triples(list(each)) for each in counts.values()], axis=-1)
    pairs = triples.sum(axis=0)
    by_letter = _smoothed(pairs.sum(axis=0), 1 / len(ALPHABET))
    by_pair = _smoothed(pairs, by_letter)
    by_triple, anyhow = np.log(_smoothed(triples, by_pair)), np.log(by_pair.mean(axis=-1))

    seen = sum(counts.values(), Counter[str]())
    listed = " ".join(path.read_text(encoding="utf-8") for path in sorted(NEIGHBOURS.iterdir()))
    foreign = {word for word in _words(listed.split()) if seen[word] <= RARE}
    totals = np.array([each.total() for each in counts.values()])
    english = list(counts).index("en")

    def evidence(word: str) -> np.ndarray:
        if word in foreign:
            return np.full(len(counts), languages.FOREIGN)
        letters = spelling(word)
        shares = np.array([each[word] for each in counts.values()]) / totals
        chance = (1 - UNSEEN) * shares + BORROWED * shares[english]
        chance += UNSEEN * np.exp(by_triple[letters].sum(axis=0))
        ratio: np.ndarray = np.log(chance) - anyhow[letters[1:]].sum()
        return ratio.clip(languages.LEAST, languages.MOST)

    words = sorted(seen.keys() | foreign, key=lambda word: (key_of(word), word))
    np.savez_compressed(
        languages.TABLES,
        keys=np.array([key_of(word) for word in words], np.uint32),
        evidence=np.array([evidence(word) for word in words]).round(1).astype(np.float16),
        letters=(by_triple - anyhow[..., None]).round(1).astype(np.float16),
        characters=characters,
        unseen=np.log(UNSEEN),
    )


def _words(pieces: Sequence[str]) -> list[str]:
    found = (token for piece in pieces for token in tokens(piece))
    return [token for token in found if token.isascii() and token.islower()]


def _triples(words: list[str]) -> np.ndarray:
    counts = np.zeros((len(ALPHABET),) * 3)
    for word in words:
        np.add.at(counts, spelling(word), 1)
    return counts


def _smoothed(counts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """The chance of each next letter. The last axis is the language."""
    chances: np.ndarray = counts + SMOOTHING * prior
    return chances / (counts.sum(axis=-2, keepdims=True) + SMOOTHING)
