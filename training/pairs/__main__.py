"""Trains the head that finds conflicts and duplicates. Held-out pairs set its thresholds."""

import argparse
import hashlib
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from memoryadmin.findings.meaning import files, head
from memoryadmin.findings.meaning.features import LOGITS, excerpts, features
from memoryadmin.provenance import embeddings
from training.pairs.examples import FOLDS, PEOPLE, UNRELATED, Pair, pairs

STRENGTH = 0.005
LOGITS_EMPHASIS = 5  # or six features would count for nothing among three thousand

# The shares of held-out pairs that may be marked wrongly. The contrasts are hard on purpose.
FALSE_CONFLICTS, FALSE_CONFLICTS_AMONG_MANY = 0.06, 0.005
FALSE_DUPLICATES = 0.001


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.pairs", description=__doc__)
    parser.add_argument(
        "--cache", type=Path, help="a folder that keeps features; empty it when their code changes"
    )
    cache = parser.parse_args().cache
    if not embeddings.model():
        raise SystemExit(embeddings.problem())
    files.fetch()
    examples = pairs()
    matrix = np.array([_features(pair, cache) for pair in examples])
    head.save({kind: _trained(kind, examples, matrix) for kind in ("conflict", "duplicate")})
    print(f"Trained on {len(examples):,} pairs.")


def _features(pair: Pair, cache: Path | None) -> np.ndarray:
    tokens = excerpts(pair.older, pair.newer)
    if cache is None:
        return features(*tokens)
    path = cache / f"{hashlib.sha256(str(tokens).encode()).hexdigest()}.npy"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, features(*tokens))
    return np.load(path)


def _trained(kind: head.Kind, examples: list[Pair], matrix: np.ndarray) -> head.Head:
    _, _, labels, topics, folds = map(np.array, zip(*examples, strict=True))
    wanted, odds = labels == kind, np.zeros(len(examples))
    for fold in range(FOLDS):
        held = folds == fold
        weights, bias = _fitted(matrix[~held], wanted[~held])
        odds[held] = matrix[held] @ weights + bias

    compatible, of_people = labels == "compatible", np.isin(topics, PEOPLE)
    if kind == "conflict":
        lenient = np.quantile(
            odds[compatible & ~of_people & (topics != UNRELATED)], 1 - FALSE_CONFLICTS
        )
        strict = max(lenient, np.quantile(odds[of_people], 1 - FALSE_CONFLICTS_AMONG_MANY))
    else:
        lenient = strict = np.quantile(odds[~wanted], 1 - FALSE_DUPLICATES)

    for threshold in sorted({lenient, strict}):
        print(f"Held out, {kind} at log-odds of {threshold:.2f}:")
        for topic in sorted(set(topics)):
            marked, right = odds[topics == topic] >= threshold, wanted[topics == topic]
            print(f"  {topic:9} caught {_share(marked[right])}  false {_share(marked[~right])}")
    return head.Head(*_fitted(matrix, wanted), lenient, strict)


def _fitted(matrix: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights and a bias that apply to the features as they come."""
    mean, spread = matrix.mean(axis=0), matrix.std(axis=0)
    spread[-LOGITS:] /= LOGITS_EMPHASIS
    model = LogisticRegression(C=STRENGTH, max_iter=300).fit((matrix - mean) / spread, wanted)
    weights = (model.coef_[0] / spread).astype(np.float32)
    return weights, float(model.intercept_[0] - weights @ mean)


def _share(marked: np.ndarray) -> str:
    return f"{marked.sum():3}/{len(marked):<4} {marked.sum() / max(len(marked), 1):6.1%}"


if __name__ == "__main__":
    main()
