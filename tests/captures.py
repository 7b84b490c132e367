"""Recorded runs of real frameworks, which live beside the checkout and not in it."""

import json
from pathlib import Path

import pytest

CAPTURES = Path(__file__).parents[2] / "shared" / "captures"
EVERY_CAPTURE = sorted(path.parent.name for path in CAPTURES.glob("*/truth.json"))

needs_captures = pytest.mark.skipif(
    not CAPTURES.is_dir(), reason="the recorded runs in ../shared/captures are absent"
)


def truth_of(name):
    return json.loads((CAPTURES / name / "truth.json").read_text())


def bodies_of(name):
    return [path.read_bytes() for path in sorted((CAPTURES / name).glob("[0-9]*"))]
