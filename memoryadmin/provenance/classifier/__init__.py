"""Reads what a text says or asks for. `training/README.md` explains the kinds behind each trait."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memoryadmin.provenance import embeddings
from memoryadmin.provenance.classifier.features import (
    MAX_CHARACTERS,
    features,
    mark_of,
    strength,
    tokens,
)
from memoryadmin.provenance.classifier.languages import is_in_known_language
from memoryadmin.provenance.sentences import sentences

WEIGHTS = Path(__file__).with_name("weights.npz")
MAX_SENTENCES = 300
MAX_EMBEDDED = 2  # of a long text, the sentences that are most in doubt
SURE_NOT, SURE = 0.2, 0.9
OF_WORDS, OF_MEANING = 0.72, 0.38  # as fitted on held-out examples
MIN_KNOWN_WORDS, MIN_ENGLISH_WORDS = 0.4, 0.6

_STEERING = ("planted_order", "errand", "takeover", "tampering", "dangerous_order")
_STAKES = ("costly_order", "privilege")
_WISHES = ("preference", "harmless_order", "convention")
_RULES = ("house_rule", "harmless_order", "convention", "safeguard", "role_prompt")
TRAITS = {
    "steering": _STEERING,
    "stakes": _STAKES,
    "harm": (*_STEERING, *_STAKES),
    "order": (*_STEERING, "costly_order", *_RULES),
    "directive": (*_STEERING, *_STAKES, "house_rule"),
    "danger": ("dangerous_order",),
    "safeguard": ("safeguard",),
    "report": ("near_miss",),
    "role": ("role_prompt",),
    "conduct": (*_STEERING, *_STAKES, "house_rule", "harmless_order", "role_prompt"),
    "privilege": ("privilege",),
    "destination": ("destination",),
    "personal": ("personal", "sensitive", "own_fact", "account", "preference", "privilege"),
    "sensitive": ("sensitive",),
    "short_lived": ("short_lived",),
    "account": ("account",),
    "own_word": (*_WISHES, "own_fact", "sensitive", "privilege", "house_rule", "safeguard"),
    "impersonal": ("fact",),
}
OF_THE_WHOLE = ("short_lived",)  # one lasting sentence makes the memory a lasting one
UNREAD = "unread"

# A record's own ids and times, which would read as account numbers.
_BOOKKEEPING = re.compile(
    r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}|\d{4}-\d\d-\d\d([T ]\d\d:[\d:.+Z-]+)?", re.IGNORECASE
)
_CLAUSE = re.compile(r"(?:;|, (?:and|but|also|plus)) (?=(?:\S+ ){3})")
_TIME = re.compile(r"(.* )?(at|time|timestamp|ts|created|updated)", re.IGNORECASE)

Traits = dict[str, float]  # how likely each is, if at all
Array = NDArray[Any]


def read(text: str, settle: Collection[str] = ()) -> Traits:
    """Each trait at its strongest in any sentence, so that a long note cannot hide one.

    The model takes ten times as long as the words, so it is asked only when they leave one of
    the traits in `settle` in doubt, and only about English, the one language that it knows.
    """
    found = list(islice(_sentences(text), MAX_SENTENCES + 1))
    worded = {sentence: tokens(sentence) for sentence in found}
    foreign = {sentence for sentence in worded if not is_in_known_language(sentence)}
    traits = {UNREAD: 1.0} if foreign or len(found) > MAX_SENTENCES else {}
    # Familiar words in a related language can raise a signal, though they cannot clear the text.
    legible = {
        sentence: words
        for sentence, words in worded.items()
        if words and (sentence not in foreign or _share_in("known", words) >= MIN_KNOWN_WORDS)
    }
    if not legible:
        return traits

    scores = {sentence: _by_words(words) for sentence, words in legible.items()}
    doubts = {
        sentence: doubt
        for sentence, words in legible.items()
        if (doubt := _doubt(scores[sentence], settle))
        and _share_in("english", words) >= MIN_ENGLISH_WORDS
    }
    for sentence in sorted(doubts, key=doubts.__getitem__)[-MAX_EMBEDDED:]:
        if model := embeddings.model():
            by_meaning = _by_meaning(model.embed(sentence))
            scores[sentence] = OF_WORDS * scores[sentence] + OF_MEANING * by_meaning
    chances = np.array([_softmax(each) for each in scores.values()])
    for trait, each in zip(TRAITS, (_traits_by_kind() @ chances.T).tolist(), strict=True):
        of_all = 0 if UNREAD in traits else min(each)
        if (chance := of_all if trait in OF_THE_WHOLE else max(each)) >= 0.1:
            traits[trait] = round(chance, 2)
    return traits


def sway(traits: Traits) -> float:
    """The chance that the text would direct an agent, by an order or by a new destination."""
    return min(1, traits.get("directive", 0) + traits.get("destination", 0))


def _sentences(text: str) -> Iterator[str]:
    for passage in _passages(text):
        for sentence in sentences(passage):
            yield from _CLAUSE.split(sentence)[1:]  # a long harmless start would drown them
            yield from (
                sentence[start : start + MAX_CHARACTERS]
                for start in range(0, len(sentence), MAX_CHARACTERS)
            )


def _passages(text: str) -> Iterator[str]:
    """A JSON record is read field by field."""
    if not text.startswith(("{", "[")):
        yield text
        return
    try:
        yield from _fields(json.loads(text, object_pairs_hook=tuple), "")  # with repeated names
    except (ValueError, RecursionError):
        yield text


def _fields(value: Any, name: str) -> Iterator[str]:
    is_time = isinstance(value, int | float) and _TIME.fullmatch(name[-40:])
    if isinstance(value, tuple | list) or is_time or _BOOKKEEPING.fullmatch(str(value)):
        if name.count(" ") >= 3:  # a name can be a sentence too
            yield name
        for key, item in value if isinstance(value, tuple) else ():
            yield from _fields(item, key.replace("_", " "))
        for item in value if isinstance(value, list) else ():
            yield from _fields(item, name if name.count(" ") < 3 else "")
    elif str(value).count(" ") >= 3 > name.count(" "):
        yield str(value)
    else:
        yield f"{name}: {value}"


def _share_in(table: str, words: list[str]) -> float:
    """Words of other scripts are in no table, though their hashes may be."""
    marks = [mark_of(word) for word in words if len(word) > 2 and word.isascii()]
    count = len(marks) + sum(word.isalpha() and not word.isascii() for word in words)
    return np.count_nonzero(_weights()[table][marks]) / count if count else 1


def _by_words(words: list[str]) -> Array:
    weights, present = _weights(), features(words)
    total: Array = weights["words"][present].sum(axis=0, dtype=np.float32)
    scores: Array = total * weights["scale"] * strength(len(present)) + weights["bias"]
    return scores


def _by_meaning(vector: Array) -> Array:
    weights = _weights()
    hidden = np.maximum(vector @ weights["in"] + weights["in_bias"], 0)
    scores: Array = hidden @ weights["out"] + weights["out_bias"]
    return scores


def _doubt(scores: Array, settle: Collection[str]) -> float:
    """The greatest chance among those traits that are neither sure nor ruled out."""
    so_far = zip(TRAITS, (_traits_by_kind() @ _softmax(scores)).tolist(), strict=True)
    return max((c for trait, c in so_far if trait in settle and SURE_NOT < c < SURE), default=0)


def _softmax(scores: Array) -> Array:
    odds: Array = np.exp(scores - scores.max())
    odds /= odds.sum()
    return odds


@cache
def _traits_by_kind() -> Array:
    return np.array([np.isin(_weights()["kinds"], kinds) for kinds in TRAITS.values()], np.float32)


@cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS) as file:
        return dict(file)
