"""Trains the check for unsupported memories, and reports how it does on held-out conversations."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from memoryadmin.ledger.words import Support
from memoryadmin.provenance import embeddings
from memoryadmin.provenance.matcher import MIN_SIMILARITY
from memoryadmin.provenance.support import is_plainly_said
from memoryadmin.provenance.support.claims import Claim
from memoryadmin.provenance.support.comparison import Comparison, swaps_a_detail
from memoryadmin.provenance.support.tables import TABLES, Limits
from training.support.examples import Scene, scenes
from training.support.lexicon import lexicon_of, related_stems

FOLDS = 4
SURE = 99  # a doubt beyond any limit
KINDS = ("supported", "never said", "said by the model", "altered")
SUPPORTED, NEVER_SAID, SAID_BY_MODEL, ALTERED = range(len(KINDS))
CLASSES = {Support.SUPPORTED: SUPPORTED, Support.SAID_BY_MODEL: SAID_BY_MODEL}

# The share of held-out supported memories that a regression may mark, by the conversation's
# length. In a short one, more are marked for having no word in common with it.
FALSE_MARKS = {"long": 0.05, "short": 0.035}
NEAR = 0.75  # how near its limit the doubt by words must be, for the model to be asked


class Example(NamedTuple):
    fold: int
    length: str
    kind: int
    is_plain: bool
    has_nothing_in_common: bool
    by_words: dict[str, float]
    by_meaning: dict[str, float]


def main() -> None:
    if not (model := embeddings.model()):
        raise SystemExit(embeddings.problem())
    every = scenes()
    related = related_stems(every, model)
    examples = list(_examples(every, related, model))
    words, by_words = _fitted(examples, [each.by_words for each in examples])
    meaning, by_meaning = _fitted(examples, [e.by_words | e.by_meaning for e in examples])

    for at, each in enumerate(examples):  # what the regressions are not asked about
        if each.is_plain:
            by_words[at] = -SURE
        elif each.has_nothing_in_common:
            by_words[at] = SURE
            by_meaning[at] = SURE if each.by_meaning["meaning"] < MIN_SIMILARITY else -SURE
        elif swaps_a_detail(each.by_words):
            by_meaning[at] = np.nan

    saved = {"by_words": words, "by_meaning": meaning}
    print(f"Trained on {len(examples):,} memories. Marked, of those held out:")
    kinds = np.array([each.kind for each in examples])
    for length, aim in FALSE_MARKS.items():
        own = np.array([each.length == length for each in examples])
        print(f"In {length} conversations")
        saved[length] = _limits(aim, kinds[own], by_words[own], by_meaning[own])._asdict()
    saved["lexicon"] = asdict(lexicon_of(every, related))
    TABLES.write_text(json.dumps(saved, separators=(",", ":")) + "\n", encoding="utf-8")


def _examples(
    every: list[Scene], related: dict[str, str], model: embeddings.Model
) -> Iterator[Example]:
    """Each is measured with a lexicon that has not seen its file, as a new memory would be."""
    for number, file in enumerate(dict.fromkeys(scene.file for scene in every)):
        lexicon = lexicon_of([scene for scene in every if scene.file != file], related)
        for scene in (scene for scene in every if scene.file == file):
            names = set().union(*scene.conversation.speakers.values())
            for text, label, is_altered in scene.memories:
                claim = Claim.of(text, without=names)
                comparison = Comparison(claim, scene.conversation, lexicon)
                yield Example(
                    number % FOLDS,
                    "long" if scene.conversation.is_long else "short",
                    ALTERED if is_altered else CLASSES.get(label, NEVER_SAID),
                    is_plainly_said(claim, scene.conversation),
                    comparison.has_nothing_in_common(),
                    comparison.by_words(),
                    comparison.by_meaning(model),
                )


def _fitted(
    examples: list[Example], measures: list[dict[str, float]]
) -> tuple[dict[str, Any], np.ndarray]:
    """The regression, and each example's doubt by one that was fitted without its fold."""
    table = np.array([[*each.values(), 1] for each in measures])
    kinds, folds = np.array([(each.kind, each.fold) for each in examples]).T
    doubts = np.zeros(len(examples))
    for fold in range(FOLDS):
        weights = _weights(table[folds != fold, :-1], kinds[folds != fold])
        doubts[folds == fold] = np.logaddexp.reduce(table[folds == fold] @ weights.T, axis=1)
    weights = _weights(table[:, :-1], kinds)
    return {"measures": [*measures[0]], "weights": weights.round(3).tolist()}, doubts


def _weights(table: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    mean, spread = table.mean(axis=0), table.std(axis=0)
    fit = LogisticRegression(C=0.1, max_iter=500).fit((table - mean) / spread, kinds)
    slopes = fit.coef_ / spread
    weights = np.column_stack([slopes, fit.intercept_ - slopes @ mean])
    against_supported: np.ndarray = weights[1:] - weights[0]
    return against_supported


def _limits(aim: float, kinds: np.ndarray, by_words: np.ndarray, by_meaning: np.ndarray) -> Limits:
    def limit(doubts: np.ndarray) -> float:
        return round(
            float(np.quantile(doubts[(kinds == SUPPORTED) & (by_words < SURE)], 1 - aim)), 2
        )

    of_words = limit(by_words)
    least, most = round(of_words - NEAR, 2), round(of_words + NEAR, 2)
    is_asked = ((least < by_words) & (by_words < most)) | (by_words == SURE)
    is_asked &= ~np.isnan(by_meaning)
    in_turn = np.where(is_asked, by_meaning, np.where(by_words > of_words, SURE, -SURE))
    of_meaning = limit(in_turn)
    _report("without the model", kinds, by_words > of_words)
    _report(f"with it, asked about {is_asked.mean():.0%}", kinds, in_turn > of_meaning)
    return Limits(of_words, of_meaning, least, most)


def _report(title: str, kinds: np.ndarray, is_marked: np.ndarray) -> None:
    shares = (f"{label} {is_marked[kinds == kind].mean():.1%}" for kind, label in enumerate(KINDS))
    print(f"  {title}: {', '.join(shares)}")


if __name__ == "__main__":
    main()
