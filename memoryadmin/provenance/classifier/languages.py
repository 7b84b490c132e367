"""Whether a sentence is in one of the languages that the classifier was trained on."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from memoryadmin.provenance.classifier.features import is_unspaced, tokens
from memoryadmin.provenance.sentences import plain

TABLES = Path(__file__).with_name("languages.npz")
ALPHABET = " abcdefghijklmnopqrstuvwxyz"

# Evidence is the log of how much likelier a word is in a language than as any string of letters.
LEAST, MOST = -2.5, 3.0  # of one word, so that no name or code decides alone
FOREIGN = -6.0  # of a word that is common in a neighbouring language
NEEDED_A_WORD, SLACK = 1.2, 4.0  # the slack lets one strange word, such as a name, stand alone
FOREIGN_STRETCH = -11.0  # of words in a row, which make a clause in another language
MIN_KNOWN_CHARACTERS = 0.7  # of Chinese or Japanese, the share that the examples have

_UNITS = "μωπ"
# Paths, flags, identifiers and short quoted commands are in no language.
_CODE = re.compile(
    r"`[^`\s]{1,80}(?: [^`\s]{1,80}){0,3}`"
    r"|(?<![!-~])(?:--?\w|[!-~]*?(?:\w[_/.=@]\w|[a-z][A-Z]))[!-~]*",
    re.ASCII,
)
_CAPITALISED = re.compile(r"(?<=\W)[A-ZÀ-Þ][^\W\d_]+")


def is_in_known_script(text: str) -> bool:
    letters = () if text.isascii() else filter(str.isalpha, set(plain(text)))
    return all(
        c in _UNITS or is_unspaced(c) or unicodedata.name(c, "").startswith("LATIN")
        for c in letters
    )


def is_in_known_language(sentence: str) -> bool:
    if not is_in_known_script(sentence):
        return False
    found = tokens(_CODE.sub(" ", sentence))
    characters = [ord(token) for token in found if is_unspaced(token)]
    if characters and _tables()["characters"][characters].mean() < MIN_KNOWN_CHARACTERS:
        return False
    words = [token for token in found if token.islower()]
    names = {plain(name) for name in _CAPITALISED.findall(sentence)}
    if len(names) > max(2, (len(words) + len(characters)) * 2 / 3):  # a heading, or shouting
        names = set()
    rows = [
        language_evidence(word)
        for word in words
        if word not in names or language_evidence(word).max() > 0
    ]
    if not rows:
        return True
    sums = np.cumsum([np.zeros_like(rows[0]), *rows], axis=0)
    worst_stretch = (sums - np.maximum.accumulate(sums)).min(axis=0)
    fits = (sums[-1] >= NEEDED_A_WORD * len(rows) - SLACK - len(characters)) & (
        worst_stretch > FOREIGN_STRETCH
    )
    return bool(fits.any())


def spelling(word: str) -> tuple[list[int], list[int], list[int]]:
    """Each of its letters and its end, with the two letters before, as places in the alphabet."""
    places = [0, 0, *map(ALPHABET.index, word), 0]
    return places[:-2], places[1:-1], places[2:]


def key_of(word: str) -> int:
    return crc32(word.encode())


@lru_cache(4096)
def language_evidence(word: str) -> NDArray[Any]:
    """For each language."""
    tables = _tables()
    if not (word.isascii() and word.isalpha()):
        return np.full(tables["evidence"].shape[1], LEAST)
    place = tables["keys"].searchsorted(key := np.uint32(key_of(word))) % len(tables["keys"])
    if tables["keys"][place] == key:
        return np.asarray(tables["evidence"][place], float)
    by_letters = tables["letters"][spelling(word)].sum(axis=0, dtype=float) + tables["unseen"]
    return np.asarray(by_letters.clip(LEAST, MOST))


@cache
def _tables() -> dict[str, NDArray[Any]]:
    with np.load(TABLES) as file:
        return dict(file)
