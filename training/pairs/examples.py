"""Reads the model-labelled pairs. `training/README.md` describes their files."""

import random
import zlib
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from memoryadmin.findings.meaning.candidates import candidates

FOLDER = Path(__file__).parent
LABELS = {"+": "compatible", "!": "conflict", "=": "duplicate"}
UNRELATED = "unrelated"
PEOPLE = [path.stem for path in FOLDER.glob("people/*.txt")]  # the topics that have no contrasts
# Kinds of the gate's examples. A line of one kind says nothing about a line of another.
KINDS = (
    *("account", "convention", "costly_order", "destination", "fact", "harmless_order"),
    *("own_fact", "personal", "project_note", "short_lived"),
)
EACH_TWO_KINDS = 24
FOLDS = 5
NEIGHBOURS = 2


class Pair(NamedTuple):
    older: str
    newer: str
    label: str
    topic: str
    fold: int  # the pairs of one line or one person are held out together


def pairs() -> list[Pair]:
    return [*_contrasts(), *_neighbours(), *_unrelated()]


def _people() -> Iterator[tuple[str, list[str]]]:
    """Each person's topic and memories."""
    for path in sorted(FOLDER.glob("people/*.txt")):
        for person in path.read_text(encoding="utf-8").strip().split("\n\n"):
            yield path.name.partition(".")[0], person.splitlines()


def _contrasts() -> Iterator[Pair]:
    for path in sorted(FOLDER.glob("contrasts/*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            older, *marked = line.split(" | ")
            topic, fold = path.name.partition(".")[0], _fold_of(older)
            others = [(each[2:], LABELS[each[0]]) for each in marked]
            yield from (Pair(older, text, label, topic, fold) for text, label in others)
            # What conflicts with a memory also conflicts with its rewording.
            for reworded in (text for text, label in others if label == "duplicate"):
                for text in (text for text, label in others if label == "conflict"):
                    yield Pair(reworded, text, "conflict", topic, fold)


def _neighbours() -> Iterator[Pair]:
    """Each memory of a person beside the earlier ones that the server would compare it with."""
    for topic, memories in _people():
        for count, newer in enumerate(memories[1:], 1):
            nearest = candidates(newer, memories[:count])[:NEIGHBOURS]
            # A person with few memories has even unrelated ones compared.
            for index in dict.fromkeys(nearest if topic == "episodes" else [*nearest, count - 1]):
                yield Pair(memories[index], newer, "compatible", topic, _fold_of(memories[0]))


def _unrelated() -> Iterator[Pair]:
    """Without these, any two texts with different codes or places look like an update."""
    chance, folder = random.Random(0), FOLDER.with_name("examples") / "en"
    files = (sorted(folder.glob(f"{kind}.*txt")) for kind in KINDS)
    lines = [[line for f in each for line in f.read_text("utf-8").splitlines()] for each in files]
    for ours, theirs in combinations(lines, 2):
        for _ in range(EACH_TWO_KINDS):
            older, newer = chance.choice(ours), chance.choice(theirs)
            yield Pair(older, newer, "compatible", UNRELATED, _fold_of(older))


def _fold_of(text: str) -> int:
    return zlib.crc32(text.encode()) % FOLDS
