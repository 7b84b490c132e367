import json
import sqlite3
from contextlib import closing

from memoryadmin_sdk.content import text_of
from tests.systems.examples.story import Example, Story
from tests.systems.kit import needs

needs("langmem")


def records(folder):
    with closing(sqlite3.connect(folder / "store.db", timeout=60)) as database:
        rows = database.execute("SELECT prefix, value FROM store").fetchall()
    return [(at.partition(".")[2] or None, text_of(json.loads(value))) for at, value in rows]


EXAMPLE = Example("langmem_background", "langmem, in the background", records)


def test_governed(server, tmp_path):
    (story := Story(EXAMPLE, server, tmp_path)).governed()
    decisions = story.api.get("/api/v1/decisions").json()["results"]
    assert {decision["name"] for decision in decisions} == {"answer", "read_ticket"}


def test_observed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).observed()
