"""What a memory asserts: its words, without those that an extractor adds by itself."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from memoryadmin.provenance.sentences import stems
from memoryadmin.provenance.terms import terms

MAX_CLAIM = 2000  # characters

# “Ann recently mentioned that she enjoys jazz” asserts only the jazz.
_FRAMING = frozenset(
    stems(
        """acknowledges according agrees appears asked assistant because believes both called
        currently customer describes due during emphasizes enjoys especially expresses feels finds
        having herself him himself includes indicates involves likes mentions named often own
        prefers recently regards said says sees seems should thinks through
        towards using various views wants way well where whose within"""
    )
)
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
# An extractor turns “yesterday” into a date that nobody said.
_DATE = re.compile(
    rf"\b(?:\d\d?(?:st|nd|rd|th)? )?{_MONTH}(?: \d\d?(?:st|nd|rd|th)?)?,? \d{{4}}\b"
    r"|\b\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?"
)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")


@dataclass
class Claim:
    text: str
    stems: list[str]  # in their order

    @classmethod
    def of(cls, content: str, *, without: Collection[str] = ()) -> "Claim":
        text = content[:MAX_CLAIM]
        found = stems(_DATE.sub(" ", text) if "20" in text else text)
        return cls(text, [stem for stem in found if stem not in _FRAMING and stem not in without])

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.text).intersection(self.stems)

    @cached_property
    def numbers(self) -> dict[str, set[str]]:
        """By their stems, each as digits: “three” is 3."""
        words = self.text.split() if numbers_in(self.text) else ()
        found = {stem: numbers_in(word) for word in words for stem in stems(word)}
        return {stem: digits for stem, digits in found.items() if digits and stem in self.stems}

    @cached_property
    def phrases(self) -> set[tuple[str, str]]:
        return set(pairwise(self.stems))


def names_in(text: str) -> set[str]:
    return set(stems(" ".join(_NAME.findall(text))))


def numbers_in(text: str) -> set[str]:
    return {term for term in terms(text) if term[0].isdigit()}
