import gzip
import os

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection, migrations, models
from django.db.migrations.loader import MigrationLoader

from memoryadmin.audit.models import Entry
from memoryadmin.database import transfer
from memoryadmin.database.config import database_config
from memoryadmin.database.models import Total
from memoryadmin.database.rollups import compact
from memoryadmin.ledger.models import Event
from memoryadmin.operations.recovery.contents import is_carried
from memoryadmin.privacy.models import Options
from tests.costs.calls import usage
from tests.outcomes.scenes import rate
from tests.recovery.databases import new_postgresql_url, on_a_new_database
from tests.spans import Run

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(project, exporter, worker, monkeypatch):
    monkeypatch.setattr(transfer, "ROWS_A_BATCH", 2)
    for name in ("ann", "bob", "zoë"):
        exporter.export(Run(name).writes("k", "Likes tea\t\\N 🍵\n").calls("refund", {}, "Done"))
    exporter.export(rated := Run("ann").chats(("user", "Hi"), attributes=usage(100, 10)))
    rate(exporter, rated, score=0.1, scale={"worst": 0, "best": 1}, comment="Slow")
    worker.sweeps()
    Event.objects.update(score=float("inf"))
    Options.objects.create(project=project, logo=bytes(range(256)))


def rows():
    found = {
        model._meta.label: list(model._base_manager.order_by("pk").values_list())
        for model in apps.get_models()
        if is_carried(model) and model._meta.app_label != "audit"
    }
    compact()
    totals = Total.objects.exclude(count=0).exclude(name__in=[r.name for r in Entry.rolled_up])
    return found, sorted(totals.values_list("name", "day", "label", "count", "size"))


def test_a_backup_is_of_one_moment_and_restores_whole(
    shop, exporter, api, run, backup, tmp_path, monkeypatch
):
    before, read_table = rows(), transfer.read_table

    def read_while_spans_arrive(source, model):
        if model._meta.db_table in ("ledger_trace", "ledger_event"):
            exporter.export(Run("dee").writes(model.__name__, "Came meanwhile"))
        return read_table(source, model)

    monkeypatch.setattr(transfer, "read_table", read_while_spans_arrive)
    run("backup", backup)
    assert len(api.list("memories", subject="dee")) == 2
    assert backup.stat().st_mode & 0o077 == 0

    with on_a_new_database(tmp_path / "new"):
        run("restore", backup)
        assert rows() == before
        exporter.export(Run("eve").writes("k", "Likes tea too"))
        assert len(api.list("memories", q="tea")) == 4


def test_an_older_backup_is_loaded_as_it_was_and_then_migrated(
    shop, run, backup, tmp_path, monkeypatch
):
    run("backup", backup)
    load_disk = MigrationLoader.load_disk

    def with_a_later_release(loader):
        load_disk(loader)
        later = migrations.Migration("9999_later", "ledger")
        later.dependencies = [max(key for key in loader.disk_migrations if key[0] == "ledger")]
        later.operations = [
            migrations.AddField("subject", "shout", models.TextField(null=True)),
            migrations.RunSQL("UPDATE ledger_subject SET shout = upper(external_id)"),
        ]
        loader.disk_migrations["ledger", later.name] = later

    monkeypatch.setattr(MigrationLoader, "load_disk", with_a_later_release)
    with on_a_new_database(tmp_path / "new"):
        run("restore", backup)
        with connection.cursor() as cursor:
            cursor.execute("SELECT shout FROM ledger_subject WHERE external_id = 'ann'")
            assert cursor.fetchall() == [("ANN",)]


def test_each_refusal_names_its_cause_and_loses_nothing(
    shop, api, run, backup, journal, settings, tmp_path
):
    run("backup", backup)
    backed_up = rows()
    api.post("opt-outs", {"subject": "ann", "opted_out": True})
    whole, before = backup.read_bytes(), rows()
    text, middle = gzip.decompress(whole), len(whole) // 2

    def refused(cause, *arguments):
        with pytest.raises(CommandError, match=cause):
            run(*arguments)

    refused("exists already", "backup", backup)
    refused("no directory", "backup", tmp_path / "nowhere" / "file")
    refused("is not empty", "restore", backup)
    assert (backup.read_bytes(), rows()) == (whole, before)

    bad_files = [
        ("not a backup", b""),
        ("not a backup", b"SQLite format 3\0"),
        ("not a backup", gzip.compress(b"[1]\n")),
        ("cut short", whole[:middle]),
        ("cut short", whole[:-3]),
        ("cut short", gzip.compress(text[: text.rindex(b"null\n")])),
        ("is damaged", whole[:-8] + bytes(4) + whole[-4:]),
        ("newer format", gzip.compress(text.replace(b'"version":1', b'"version":2', 1))),
        ("later release", gzip.compress(text.replace(b"0001_initial", b"0999_future", 1))),
    ]
    with on_a_new_database(tmp_path / "new"):
        refused("database is empty", "backup", tmp_path / "other")
        refused("No such file", "restore", tmp_path / "bad")
        for cause, data in bad_files:
            (tmp_path / "bad").write_bytes(data)
            refused(cause, "restore", tmp_path / "bad")

        secret, settings.SECRET_KEY = settings.SECRET_KEY, "another"
        refused("another secret", "restore", backup)
        settings.SECRET_KEY, settings.JOURNAL = secret, tmp_path
        refused("not this backup's journal", "restore", backup)
        settings.JOURNAL = journal
        [entry] = journal.rglob("*.json")
        entry.write_text(entry.read_text().replace("buried", "lifted"))
        refused("entry .* is damaged", "restore", backup)
        assert connection.introspection.table_names() == []
        assert not list(tmp_path.rglob("*.draft*"))

        assert "was not applied" in run("restore", backup, "--without-journal")
        assert rows() == backed_up


@pytest.mark.skipif("DATABASE_URL" not in os.environ, reason="It needs PostgreSQL.")
def test_an_embedded_installation_moves_to_postgresql(shop, api, exporter, run, backup, tmp_path):
    before = rows()
    run("backup", backup)
    with new_postgresql_url() as url:
        with transfer.using(database_config(None, tmp_path)):
            run("restore", backup)
            connection.close()
            source = (tmp_path / "memoryadmin.sqlite3").read_bytes()

            assert "The audit chain verifies" in run("copy_to_postgresql", url)
            with pytest.raises(CommandError, match="is not empty"):
                run("copy_to_postgresql", url)
            with pytest.raises(CommandError, match="does not exist"):
                run("copy_to_postgresql", f"{url}_missing")
        assert (tmp_path / "memoryadmin.sqlite3").read_bytes() == source

        with transfer.using(database_config(url, tmp_path)):
            assert rows() == before
            exporter.export(Run("eve").writes("k", "Likes tea too"))
            assert len(api.list("memories", q="tea")) == 4
