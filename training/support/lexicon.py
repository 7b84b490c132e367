"""Learns how telling each word is, and which words mean much the same."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from memoryadmin.ledger.words import SourceType, Support
from memoryadmin.provenance.embeddings import Model
from memoryadmin.provenance.sentences import stems
from memoryadmin.provenance.support.tables import Lexicon
from training.support.examples import Scene

NOTES = Path(__file__).parents[1] / "examples" / "en"
KEPT, SMOOTHING = 0.65, 3  # how often an extractor keeps a word that we know nothing about
WORDS_A_SPEAKER = 60
RAREST, LEAST_EVIDENCE = 0.01, 0.2
MIN_SIMILARITY, MAX_RELATED = 0.6, 12


def lexicon_of(scenes: Sequence[Scene], related: dict[str, str]) -> Lexicon:
    """A word tells much if users who mean it say it, and others seldom do."""
    spoken, written, kept = Counter[str](), Counter[str](), Counter[str]()
    chats = [scene for scene in scenes if scene.is_chat]
    for scene in scenes:
        turns = (turn for turn in scene.conversation.turns if turn.type != SourceType.MODEL)
        said = {stem for turn in turns for stem in turn.words.all}
        spoken.update(said if scene.is_chat else ())
        for text, label, _ in scene.memories:
            words = set(stems(text)) if label == Support.SUPPORTED else set()
            written.update(words)
            kept.update(words & said)
    noted = _noted()
    in_all = noted.total()

    def evidence(stem: str) -> list[float]:
        by_chance = (spoken[stem] / len(chats) + WORDS_A_SPEAKER * noted[stem] / in_all) / 2
        by_chance = min(0.9, RAREST + by_chance)
        if_meant = (kept[stem] + SMOOTHING * KEPT) / (written[stem] + SMOOTHING)
        hit = if_meant * math.log(max(if_meant, KEPT) / by_chance)
        miss = math.log((1 - by_chance) / (1 - if_meant))
        return [round(max(LEAST_EVIDENCE, hit), 1), round(max(0, miss), 1)]

    known = {stem for word in _words(scenes) for stem in stems(word)}
    return Lexicon({stem: evidence(stem) for stem in sorted(known)}, evidence(""), related)


def related_stems(scenes: Sequence[Scene], model: Model) -> dict[str, str]:
    """Looked up in microseconds, where the sentence model would take milliseconds."""
    words = sorted(word for word in _words(scenes) if len(stems(word)) == 1)
    vectors = np.array([model.embed(word) for word in words])
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for word, vector in zip(words, vectors, strict=True):
        [stem], similarities = stems(word), vectors @ vector
        for at in np.flatnonzero(similarities >= MIN_SIMILARITY):
            if (other := stems(words[at])[0]) != stem:
                found[stem][other] = max(similarities[at], found[stem].get(other, 0))
    return {
        stem: " ".join(sorted(others, key=lambda other: -others[other])[:MAX_RELATED])
        for stem, others in sorted(found.items())
    }


def _words(scenes: Sequence[Scene]) -> set[str]:
    english = [scene for scene in scenes if scene.is_english]
    texts = (each.text for scene in english for each in (*scene.messages, *scene.memories))
    return _lower_case(texts) | _words_of_notes()


def _lower_case(texts: Iterable[str]) -> set[str]:
    """Which leaves out names."""
    return {word for text in texts for word in re.findall(r"\b[a-z]{3,}\b", text)}


@cache
def _notes() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(NOTES.glob("*.txt")))


@cache
def _words_of_notes() -> set[str]:
    return _lower_case([_notes()])


@cache
def _noted() -> Counter[str]:
    return Counter(stems(_notes()))
