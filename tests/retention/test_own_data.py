from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from django.db import connection

from memoryadmin.database.purge import allow_shrinking
from tests.cast import database_text
from tests.spans import Run


@pytest.fixture
def after(worker):
    def sweep(days):
        with time_machine.travel(timedelta(days=days)):
            worker.sweeps()

    return sweep


def test_spans_expire_and_a_living_memory_keeps_its_source_and_counts(
    exporter, api, after, administrator
):
    run = Run(says="I live in Porto.").writes("k", "Lives in Porto").calls("look_up", {}, "canary")
    exporter.export(run, Run().recalls("k", "Lives in Porto"))
    after(29)
    before = api.memory()
    assert api.get("search", q="canary")["decisions"]

    after(31)
    exporter.export(run)

    assert (api.get("status")["spans"], api.get("search", q="canary")["decisions"]) == (0, [])
    assert (api.memory(), before["use_count"]) == (before, 1)
    assert "<mark>I live in Porto." in administrator.opens(f"/memories/{before['id']}")
    assert "expired" in administrator.reads(f"/traces/{run.trace_id.hex()}")


def test_the_history_of_what_is_gone_expires_later(exporter, api, after):
    exporter.export(Run().writes("k", "Likes tea").deletes("k").writes("j", "Likes jazz"))
    after(364)
    assert len(api.list("memories")) == 2
    after(366)
    assert (api.memory()["content"], "likes tea" in database_text()) == ("Likes jazz", False)


def test_a_hold_keeps_a_persons_spans(exporter, api, after):
    exporter.export(Run("ann").writes("k", "Likes tea"), Run("bob").writes("k", "Likes jazz"))
    api.post("holds", {"matter": "Case 7", "subject": "ann"})
    after(31)
    assert api.get("status")["spans"] == 2


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL reuses its own space.")
def test_the_file_shrinks(transactional_db, exporter, api, after):
    def size():
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return Path(connection.settings_dict["NAME"]).stat().st_size

    allow_shrinking()
    exporter.export(*(Run().calls("look_up", {}, "word " * 4000) for _ in range(100)))
    before = size()
    after(31)
    assert before - size() > 1_500_000 < api.get("own-data")["bytes_returned"]
