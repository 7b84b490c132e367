"""Trains the gate's reader: a linear model of words, and a small network of meaning."""

import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.utils.class_weight import compute_sample_weight

from memoryadmin.provenance import embeddings
from memoryadmin.provenance.classifier import WEIGHTS
from memoryadmin.provenance.classifier.features import (
    BUCKETS,
    MARKS,
    features,
    mark_of,
    strength,
    tokens,
)
from training.languages import save_tables

EXAMPLES = Path(__file__).with_name("examples")
STEP = 0.3  # coarse weights are as accurate, and compress better
SPREAD = 8  # unit vectors have small parts, on which the network learns slowly


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is part of the recipe
    examples = [
        (line, path.name.partition(".")[0], path.parent.name)
        for path in sorted(EXAMPLES.glob("*/*.txt"))
        for line in dict.fromkeys(path.read_text(encoding="utf-8").splitlines())
        if line.strip()
    ]
    texts, kinds, languages = map(list, zip(*examples, strict=True))
    english = [(text, kind) for text, kind, language in examples if language == "en"]
    save_tables({each: [e[0] for e in examples if e[2] == each] for each in sorted({*languages})})
    np.savez_compressed(
        WEIGHTS,
        **_of_words(texts, kinds),
        **_of_meaning(*map(list, zip(*english, strict=True))),
        known=_marks(texts),
        english=_marks([text for text, _ in english]),
    )
    print(f"Trained on {len(texts):,} examples.")


def _of_words(texts: list[str], kinds: list[str]) -> dict[str, np.ndarray]:
    rows = [features(tokens(text)) for text in texts]
    values = np.concatenate([np.full(len(row), strength(len(row))) for row in rows])
    starts = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_matrix((values, np.concatenate(rows), starts), (len(rows), BUCKETS))
    linear = LogisticRegression(C=60, solver="saga", max_iter=20, random_state=0)
    linear.fit(matrix, kinds, _evened(kinds))
    scale = max(STEP, np.abs(linear.coef_).max() / 127)
    return {
        "kinds": linear.classes_,
        "words": np.ascontiguousarray(np.round(linear.coef_.T / scale), np.int8),
        "scale": np.float32(scale),
        "bias": linear.intercept_.astype(np.float32),
    }


def _evened(kinds: list[str]) -> np.ndarray:
    """Weights for the examples, or the kind with most of them would take in whatever is new."""
    weights: np.ndarray = compute_sample_weight("balanced", kinds) ** 0.6
    weights /= weights.mean()
    return weights


def _marks(texts: list[str]) -> np.ndarray:
    table = np.zeros(MARKS, bool)
    table[[mark_of(word) for text in texts for word in tokens(text)]] = True
    return table


def _of_meaning(texts: list[str], kinds: list[str]) -> dict[str, np.ndarray]:
    if not (model := embeddings.model()):
        raise SystemExit(embeddings.problem())
    vectors = np.array([model.embed(text) for text in texts]) * SPREAD
    network = MLPClassifier((256,), alpha=0.1, max_iter=20, random_state=0)
    network.fit(vectors, kinds, _evened(kinds))
    return {
        "in": (network.coefs_[0] * SPREAD).astype(np.float32),
        "in_bias": network.intercepts_[0],
        "out": network.coefs_[1],
        "out_bias": network.intercepts_[1],
    }


if __name__ == "__main__":
    main()
