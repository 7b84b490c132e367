import json
import sqlite3
from contextlib import closing

from tests.systems.examples.story import Example, Story
from tests.systems.kit import needs

needs("agno")


def records(folder):
    with closing(sqlite3.connect(folder / "agno.db")) as db:
        rows = db.execute("SELECT user_id, memory FROM agno_memories").fetchall()
    return [(user, json.loads(text)) for user, text in rows]


EXAMPLE = Example("agno_memories", "Agno", records, environment={"AGNO_TELEMETRY": "false"})


def test_governed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).governed()


def test_observed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).observed()
