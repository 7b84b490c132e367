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


def replay(name, exporter, worker):
    headers = dict(truth_of(name)["http"]["headers"])
    headers.pop("content-length", None)
    content_type = headers.pop("content-type")
    for body in bodies_of(name):
        response = exporter.client.post("/v1/traces", body, content_type, headers=headers)
        assert response.status_code == 200
    worker.sweeps()
