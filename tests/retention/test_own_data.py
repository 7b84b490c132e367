from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from django.db import connection

from memoryadmin.accounts.actors import Actor
from memoryadmin.database.purge import allow_shrinking
from memoryadmin.ledger.models import Span
from memoryadmin.ledger.twins import merge_stores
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


def has_spans(run):
    return Span.objects.filter(trace__otel_id=run.trace_id.hex()).exists()


def test_a_persons_hold_keeps_her_thread_and_the_shared_note_that_she_wrote(exporter, api, after):
    shared = {"memoryadmin.scope": "global", "gen_ai.memory.record.id": "k"}
    written = Run(days_ago=9, thread="t").writes("k", "Parcels arrive late", shared)
    resumed, other = Run(None, thread="t"), Run(None, thread="other")
    exporter.export(written, resumed, other, Run("bob").memory("delete_memory", attributes=shared))
    api.post("holds", {"matter": "Case 7", "subject": "ann"})
    after(366)
    assert (has_spans(resumed), has_spans(other), api.memory()["state"]) == (True, False, "deleted")


def test_a_stores_hold_keeps_a_merged_stores_runs_and_no_others(project, exporter, api, after):
    merged, shared = Run(store="old").writes("a", "Likes tea"), Run("bob")
    shared.span("turn", {"user.id": "cy"})
    exporter.export(merged, shared, Run().writes("b", "Likes jazz"))
    old, notes = (project.stores.get(name=name) for name in ("old", "notes"))
    merge_stores(old, notes, actor=Actor.server(project))
    api.post("holds", {"matter": "Case 7", "store": "notes"})
    after(31)
    assert (has_spans(merged), has_spans(shared)) == (True, False)
