"""Text as sentences and stems, in any script."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

# Chinese and Japanese have no spaces, so they are compared character by character.
UNSPACED = "\u3005\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")  # stored fingerprints rest on it
_TERM = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_STOPS = "。\uff01\uff1f"
SENTENCE = re.compile(rf"(?:[^\n.!?{_STOPS}\\]|[.!?](?!\s|$)|\\(?!n))+[.!?{_STOPS}]*")

_ACCENTS_AND_INVISIBLES = re.compile(
    "[\u0300-\u036f\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
_FILLER = frozenset(
    """a about after all also am an and any are as at be been but by can d did do does for from had
    has have he her his how i if in into is it its just like ll m me more much my not of on or our
    out re really s she so some such t than that the their them then there these they this those to
    up us user ve very was we were what when which while who will with would you your
    al con de del el en es la las lo los mi para por que se su un una usuario usuaria y
    am das dem den der die ein eine fur ich im ist mit nutzer nutzerin und von zu
    au aux des du est et je l le les mon pour sur une utilisateur utilisatrice
    ao com da dos e em meu na o os um uma utilizador
    che di gli il per sono utente het een van voor gebruiker ik
    的 了 是 在 和 我 の は を に か と て す ま し る た""".split()  # noqa: SIM905
)


def plain(text: str) -> str:
    """In lower case, without accents, look-alike forms or invisible characters."""
    text = text.replace("\\n", " ")
    if not text.isascii():
        text = _ACCENTS_AND_INVISIBLES.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


@lru_cache(8192)
def stem(word: str) -> str:
    """Crude, and the same in every language: the first letters. A number stays whole."""
    if not word.isalpha():
        return word
    for ending in ("ing", "ed", "es", "e", "s"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word[: -len(ending)][:5]
    return word[:5]


def stems(text: str) -> list[str]:
    return [stem(word) for word in _TERM.findall(plain(text)) if word not in _FILLER]


def sentences(text: str) -> Iterator[str]:
    return (found for match in SENTENCE.finditer(text) if (found := match[0].strip()))


def clauses(sentence: str) -> list[str]:
    """Those that say enough to be traced by themselves, if it has several."""
    pieces = re.split(r"[,;] | [-–—] | and ", sentence)  # noqa: RUF001
    return [piece for piece in pieces if len(pieces) > 1 and len(stems(piece)) >= 3]


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    """The share of all their stems that two texts have in common."""
    common = len(one & other)
    return common / (len(one) + len(other) - common) if common else 0
