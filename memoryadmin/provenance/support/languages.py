"""Whether a memory is in its conversation's language, so that their words can be compared."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memoryadmin.ledger.words import SourceType
from memoryadmin.provenance.classifier.languages import is_in_known_language, is_in_known_script
from memoryadmin.provenance.classifier.languages import language_evidence as evidence_of
from memoryadmin.provenance.sentences import plain
from memoryadmin.provenance.support.turns import Turn

OPENING = 120  # characters of a text that tell its language
CLEAR = 3.5  # a lead of one language over another, as the classifier counts evidence
FLUENT = 1.2  # the evidence for each word, above which a text is surely in a known language
MAX_STRANGE = 0.25  # of the user's turns. Slang can read as an unknown language.

_WORD = re.compile("[a-z]+")
_SCRIPTS = {"kana": re.compile("[\u3040-\u30ff]"), "han": re.compile("[\u3400-\u9fff]")}


class Reading(NamedTuple):
    script: str
    misfit: NDArray[Any]  # for each language in the Latin script, its distance from the best
    is_known: bool


class Languages:
    """Those of a conversation's turns. Each turn is read once, and only when it is needed."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = [turn for turn in turns if any(map(str.isalpha, turn.text[:OPENING]))]
        self._read = cache(_reading_of)

    def are_all_that_of(self, content: str) -> bool:
        """One turn in another language is enough: the memory may be its translation."""
        own, strange = self._read(content), 0
        if not own.is_known:
            return False
        for turn in self._turns:
            if not _are_alike(own, other := self._read(turn.text)):
                return False
            # A tool's result is often in no language at all.
            strange += turn.type == SourceType.USER_MESSAGE and not other.is_known
        return strange <= MAX_STRANGE * sum(t.type == SourceType.USER_MESSAGE for t in self._turns)

    def is_english(self, content: str) -> bool:
        script, misfit, _ = self._read(content)
        return script == "latin" and bool(misfit[_english()] < CLEAR)


def _are_alike(memory: Reading, turn: Reading) -> bool:
    # Every language borrows English words, so a short English memory fits any of them.
    is_translated = not memory.misfit[_english()] and turn.misfit[_english()] >= CLEAR
    fits_both = (memory.misfit + turn.misfit).min() < CLEAR
    return memory.script == turn.script and bool(fits_both and not is_translated)


@cache
def _english() -> int:
    """Its place in the classifier's tables, which do not name their languages."""
    return int(sum(map(evidence_of, ("the", "and", "with")), np.zeros(1)).argmax())


def _reading_of(text: str) -> Reading:
    if len(text) > OPENING:
        text = text[:OPENING].rpartition(" ")[0] or text[:OPENING]
    script = next((name for name, letter in _SCRIPTS.items() if letter.search(text)), "latin")
    words = _WORD.findall(plain(text))
    evidence = sum(map(evidence_of, words), np.zeros_like(evidence_of("the")))
    if not is_in_known_script(text):
        return Reading("other", evidence, is_known=False)
    best = evidence.max()
    return Reading(
        script, best - evidence, best >= FLUENT * len(words) or is_in_known_language(text)
    )
