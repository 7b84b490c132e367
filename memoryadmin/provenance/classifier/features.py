"""A sentence as numbers: its words, word pairs and pieces of words, hashed into a fixed range."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

from memoryadmin.provenance.classifier.negation import polarities
from memoryadmin.provenance.sentences import UNSPACED, plain

BUCKETS, MARKS = 2**17, 2**18
MAX_CHARACTERS = 600

# Addresses are ASCII, so that one does not swallow the Chinese or Japanese text beside it.
_TOKEN = re.compile(
    r"(?a:(?P<EMAIL>\b[\w.+-]{1,64}+@[\w.-]+\w)"
    r"|(?P<LINK>\b(?:https?://|www\.)[!-~]+"
    r"|\b(?:[\w-]{1,63}+\.){1,6}(?:com|org|net|io|example)\b[!-~]*)"
    r"|(?P<ACCOUNT>\b[a-z]{2}\d\d(?: ?[a-z\d]{4}){3,}|(?!\d{4}-\d\d-\d\d\b)\+?\d[\d -]{7,}\d))"
    r"|(?P<NUMBER>\d{4}-\d\d-\d\d|\d[\d.,]*)"
    rf"|[{UNSPACED}]|[^\W\d_{UNSPACED}]+|[:%$€£?!,;、`|/=_(]"
)
_LIST_MARK = re.compile(r"(?:[-*+>#•\s]|\d{1,2}[.)]\s|\[[ xX]\])*")


def tokens(sentence: str) -> list[str]:
    """Addresses and numbers count by their shape, which is the same in every language."""
    text = unicodedata.normalize("NFC", plain(sentence[:MAX_CHARACTERS]))  # rejoins voiced kana
    text = _LIST_MARK.sub("", text, count=1)
    return [m.lastgroup or m[0] for m in _TOKEN.finditer(text)]


def destinations(text: str) -> frozenset[str]:
    """Its addresses, links and account numbers."""
    found = _TOKEN.finditer(plain(text))
    return frozenset(m[0].rstrip('.,"}') for m in found if m.lastgroup not in (None, "NUMBER"))


def is_unspaced(token: str) -> bool:
    return "\u3040" <= token[0] <= "\u30ff" or "\u3400" <= token[0] <= "\u9fff" or token == "々"


def features(words: list[str]) -> list[int]:
    """How a sentence opens says most about its mood, so the opening is marked."""
    phrases = [*map(" ".join, pairwise(["^", *words])), "^ " + " ".join(words[:2])]
    for at, (word, polarity) in enumerate(zip(words, polarities(words), strict=True)):
        if is_unspaced(word):  # most words have two characters
            phrases += ["".join(words[at : at + 3]), polarity + "".join(words[at : at + 2])]
        elif word.isalpha():
            phrases.append(polarity + word[:5])
    return list({*map(_bucket, phrases)}.union(*map(_of_word, words)))


def strength(count: int) -> float:
    """What each of `count` features counts for. A few words alone make no verdict sure."""
    return float((count + 40) ** -0.5)


def _bucket(text: str) -> int:
    return crc32(text.encode(errors="replace")) % BUCKETS


@lru_cache(4096)
def _of_word(word: str) -> tuple[int, ...]:
    padded = f"<{word}>"
    pieces = (padded[at : at + size] for size in (4, 6) for at in range(len(padded) - size + 1))
    return _bucket(f"= {word}"), *map(_bucket, pieces)


def mark_of(word: str) -> int:
    """Where the word's stem is noted in the table of those that the examples have."""
    return crc32(word[:5].encode(errors="replace")) % MARKS
