import os
from pathlib import Path

import pytest

from tests.running import CHECKOUT
from tests.systems.examples.story import Example, Story
from tests.systems.kit import needs

needs("lancedb")

import lancedb

PYTHON = os.environ.get("CREWAI_PYTHON", str(CHECKOUT / ".venv-systems/crewai/bin/python"))
if not Path(PYTHON).exists():
    pytest.skip("CrewAI is tested by `make test-systems`", allow_module_level=True)


def records(folder):
    if not (folder / "memory/memories.lance/_versions").exists():
        return []
    rows = lancedb.connect(folder / "memory").open_table("memories").to_arrow().to_pylist()
    return [(row["scope"].split("/")[2], row["content"]) for row in rows if row["content"]]


@pytest.fixture
def story(server, tmp_path):
    environment = {"CREWAI_STORAGE_DIR": str(tmp_path / "agent"), "HOME": str(tmp_path)}
    return Story(Example("crewai_crew", "CrewAI", records, PYTHON, environment), server, tmp_path)


def test_governed(story):
    story.governed()


def test_observed(story):
    story.observed()
