import sqlite3
import uuid
from contextlib import closing, contextmanager
from unittest.mock import patch

import psycopg
import pytest
import sqlalchemy as sql

from memoryadmin_sdk import govern
from memoryadmin_sdk.__main__ import main
from memoryadmin_sdk.adapters.databases import conninfo_for
from memoryadmin_sdk.adapters.sql.table import MemoryTable
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import HOLD
from memoryadmin_sdk.server import Unavailable
from tests.cast import PLANTED
from tests.systems.databases import (
    pgvector_database,
    postgresql_rows,
    scratch_database,
    sqlite_rows,
    without_table,
)
from tests.systems.kit import each_case, keeps_contract
from tests.systems.scenes import approve_last, erase, trial_in

TABLES = {
    "sqlite": """CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id TEXT COLLATE NOCASE,
        content TEXT, embedding BLOB, at TEXT DEFAULT CURRENT_TIMESTAMP)""",
    "postgresql": """CREATE TABLE notes (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        user_id text, content text, embedding jsonb, at timestamptz DEFAULT now(),
        size int GENERATED ALWAYS AS (length(content)) STORED)""",
    "pgvector": """CREATE EXTENSION vector; CREATE TABLE notes (id uuid PRIMARY KEY, user_id text,
        content text, embedding vector(2), at timestamp DEFAULT now())""",
}
COLUMNS = {"vector": "embedding", "written_at": "at"}

each_database = pytest.mark.parametrize("database", TABLES)


def embed(text):
    return [len(text), 0.5]


@contextmanager
def created(database, directory):
    """An engine, the settings that connect to the same table, and a dump."""
    if database == "sqlite":
        with closing(sqlite3.connect(path := directory / "notes.db")) as db:
            db.execute(TABLES[database])
        engine = sql.create_engine(f"sqlite:///{path}")
        yield engine, {"path": str(path), "table": "notes", **COLUMNS}, lambda: sqlite_rows(path)
        return
    with (pgvector_database if database == "pgvector" else scratch_database)() as url:
        engine = sql.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        with engine.begin() as db:
            db.exec_driver_sql(TABLES[database])
        yield engine, {"url": url, "table": "notes", **COLUMNS}, lambda: postgresql_rows(url)
        engine.dispose()


def run(engine, statement):
    with engine.begin() as db:
        result = db.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


@each_database
@each_case
def test_a_governed_table_keeps_the_contract(case, database, tmp_path, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.adapters.sql.rows.PAGE", 20)

    @contextmanager
    def rig(connection):
        with created(database, tmp_path) as (engine, settings, dump):
            bare = MemoryTable(engine, "notes", embed=embed, **COLUMNS)
            table = govern(bare, name="notes", connection=connection)
            yield Rig(
                save=table.add,
                seed=bare.add,
                recall=table.of,
                dump=dump,
                outage=lambda: without_table("notes", settings.get("path"), settings.get("url")),
            )

    keeps_contract(case, rig)


@each_database
def test_one_command_runs_the_contract_and_leaves_other_rows(database, tmp_path, capsys):
    with created(database, tmp_path) as (engine, settings, dump):
        MemoryTable(engine, "notes").add("ann", "Likes tea")
        before = dump()
        given = [f"{name}={value}" for name, value in settings.items()]
        assert main(["contract", "sql", *given, "--patience", "0"]) == 0, capsys.readouterr().out
        assert "passed  erasing spares bystanders" in capsys.readouterr().out
        assert dump() == before


@each_database
def test_a_restore_brings_back_every_column(database, tmp_path, connection, api, worker):
    with created(database, tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes", **COLUMNS), name="notes", connection=connection)
        vector = b"\x00\xff" if database == "sqlite" else [0.25, 1]
        table.add("ann", "Likes tea", embedding=vector, at="2026-01-02 03:04:05")
        everything = sql.text("SELECT user_id, content, embedding, at FROM notes")
        before = table._rows.fetch(everything)
        connection.attend()
        worker.sweeps()
        uid = api.memory(q="tea")["id"]

        api.post("repairs", {"action": "quarantine", "memories": [uid]})
        worker.sweeps()
        connection.attend()
        assert table.of("ann") == []
        api.post(f"memories/{uid}/restore")
        connection.attend()

        assert table._rows.fetch(everything) == before
        [row], memory = table.of("ann"), api.get(f"memories/{uid}")
        assert (memory["state"], memory["record_id"]) == ("active", str(row["id"]))
        assert len(api.list("memories")) == 1


def test_a_write_keeps_its_source_and_its_link_when_the_store_names_it(
    tmp_path, connection, api, worker
):
    from memoryadmin_sdk import serving

    with created("sqlite", tmp_path) as (engine, _, _):
        bare = MemoryTable(engine, "notes", embed=embed, **COLUMNS)
        table = govern(bare, name="notes", connection=connection)
        with serving("ann") as conversation:
            conversation.add("user", "I like green tea.")
            conversation.add("tool", PLANTED, name="read_ticket")
            record_id = table.add("ann", "Likes green tea")
            assert table.add("ann", PLANTED, embedding=[9, 9]) is None
        connection.attend()
        worker.sweeps()
        [held] = api.list("promotions", state="pending")
        api.post(f"promotions/{held['id']}/approve", {"content": "Had a refund"})
        connection.attend()

        tea = api.memory(q="tea")
        assert (tea["record_id"], tea["source"]["type"]) == (record_id, "user_message")
        [edited] = bare.search(sql.text("SELECT * FROM notes WHERE content = 'Had a refund'"))
        assert edited["embedding"] == "[12, 0.5]"
        assert api.get(f"memories/{held['memory']}")["record_id"] == str(edited["id"])
        assert len(api.list("memories")) == 2


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"table": "nope"}, "no table “nope”"),
        ({"text": 'x"; DROP TABLE notes'}, "It has id, user_id, content"),
        ({"path": "missing.db"}, "no file at missing.db"),
        ({"colour": "red"}, "“colour” is not a setting"),
    ],
)
def test_a_wrong_setting_is_named(change, said, tmp_path):
    with created("sqlite", tmp_path) as (_, settings, _), pytest.raises(ValueError, match=said):
        connect("sql", settings | change, name="notes")


def test_a_row_with_an_empty_tenant_is_the_persons_who_has_none(tmp_path, trial):
    engine = sql.create_engine(f"sqlite:///{tmp_path / 'notes.db'}")
    with engine.begin() as db:
        db.exec_driver_sql("CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id, content, org)")
        for number, org in enumerate([None, "", "acme"]):
            db.exec_driver_sql("INSERT INTO notes VALUES (?, 'ann', 'Tea', ?)", (number, org))
    govern(MemoryTable(engine, "notes", tenant="org"), name="notes", connection=trial.connection)
    assert trial.order("erase", **trial.about("ann"))["found"] == 2
    engine.dispose()
    assert sqlite_rows(tmp_path / "notes.db") == [[(2, "ann", "Tea", "acme")]]


SNOWFLAKE = 1234567890123456789
OWNERS = {  # the column's type, the person, and a bystander
    "sqlite": [("bigint", SNOWFLAKE, SNOWFLAKE + 1), ("", 42, "042"), ("int", "ann", 0)],
    "postgresql": [
        ("bigint", SNOWFLAKE, SNOWFLAKE + 1),
        ("numeric(20)", 2**64 - 1, 2**64 - 2),
        ("uuid", str(uuid.UUID(int=0xA)).upper(), str(uuid.UUID(int=0xB))),
        ("char(8)", "ann", "Ann"),
    ],
}


@pytest.mark.parametrize("database", OWNERS)
def test_an_erasure_finds_an_id_in_a_column_of_any_type(database, tmp_path):
    with created(database, tmp_path) as (engine, _, _):
        for kind, person, other in OWNERS[database]:
            run(engine, "DROP TABLE notes")
            run(engine, f"CREATE TABLE notes (id bigint PRIMARY KEY, user_id {kind}, content text)")
            run(engine, f"INSERT INTO notes VALUES ({SNOWFLAKE}, {person!r}, 'Tea')")
            run(engine, f"INSERT INTO notes VALUES (1, {other!r}, 'Bees')")
            with trial_in(tmp_path / f"of {kind}") as (trial, connection):
                table = govern(MemoryTable(engine, "notes"), name="notes", connection=connection)
                table.update(SNOWFLAKE, "Mint")
                assert [row["content"] for row in table.of(person)] == ["Mint"], kind
                assert erase(trial, str(2**63))["found"] == 0, kind
                assert erase(trial, str(person))["found"] == 1, kind
            assert run(engine, "SELECT content FROM notes") == [("Bees",)], kind


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_an_approved_row_lands_once_beside_others_with_its_text(database, tmp_path, trial):
    rows = [{"agent": "sales"}, {"agent": "support"}, {"meta": {"a": 1}}, {"rank": 0.126}, {}]
    with created(database, tmp_path) as (engine, _, _):
        for column in ("agent text DEFAULT '100%%'", "meta json", "rank numeric(3, 2)"):
            run(engine, f"ALTER TABLE notes ADD {column}")
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        for count, columns in enumerate(rows, 1):
            table.add("ann", HOLD, **columns)
            assert approve_last(trial) == approve_last(trial)
            assert len(table.of("ann")) == count, columns


def test_a_second_try_knows_a_row_that_a_trigger_has_filled(tmp_path, trial):
    with created("sqlite", tmp_path) as (engine, _, _):
        fill = "UPDATE notes SET embedding = 1 WHERE id = NEW.id"
        run(engine, f"CREATE TRIGGER fill AFTER INSERT ON notes BEGIN {fill}; END")
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        table.add("ann", HOLD)
        assert approve_last(trial) == approve_last(trial)
        assert len(table.of("ann")) == 1


@pytest.mark.parametrize(("database", "day"), [("sqlite", 1), ("sqlite", 2), ("postgresql", 2)])
def test_a_restored_row_lands_once_beside_another_with_its_text(database, day, tmp_path, trial):
    with created(database, tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        table.add("ann", "Tea", at="2026-01-01")
        record_id = table.add("ann", "Tea", at=f"2026-01-0{day}")
        before = run(engine, "SELECT at FROM notes ORDER BY id")
        order = {"address": '["ann"]', "record_id": record_id, "content": "Tea"}
        kept = trial.order("quarantine", "read", **order)
        trial.order("quarantine", **order, base_hash="kept")
        for _ in range(2):
            trial.order("write", **order, value=kept, base_hash="")
        assert run(engine, "SELECT at FROM notes ORDER BY id") == before


def test_an_update_to_another_owner_is_judged_as_theirs(tmp_path, trial):
    with created("sqlite", tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        record_id = table.add("ann", "Tea")
        table.update(record_id, "Mint", user_id="bob")
        assert trial.desk.questions[-1]["subject"] == "bob"
        assert "delete_memory" in str(trial.spans())

        table.update(record_id, HOLD, user_id="cy")
        assert run(engine, "SELECT id, user_id, content FROM notes") == [(1, "bob", "Mint")]
        run(engine, "UPDATE notes SET content = 'Figs'")
        assert approve_last(trial)["outcome"] == "overtaken"

        table.update(record_id, HOLD, user_id="cy")
        assert approve_last(trial) == approve_last(trial)
        assert run(engine, "SELECT id, user_id, content FROM notes") == [(1, "cy", HOLD)]


def test_the_manuals_example(passes_the_four_checks):
    passes_the_four_checks("sql.md")


def test_this_machines_password_goes_to_no_host_that_a_member_names(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "the worker's own")
    with scratch_database() as url, psycopg.connect(conninfo_for(url)) as db:
        assert db.info.password == ""


@pytest.fixture
def numbered(tmp_path, trial):
    engine = sql.create_engine(f"sqlite:///{tmp_path}/notes.db")
    run(
        engine, "CREATE TABLE notes (id integer PRIMARY KEY, user_id int, content text, pinned int)"
    )
    run(engine, "INSERT INTO notes VALUES (1, 7, 'Tea', 0)")
    return govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)


@pytest.mark.parametrize("restricted", ["7", "007"])
def test_a_restriction_holds_for_either_spelling_of_an_id(numbered, trial, restricted):
    assert numbered.of("007")
    trial.desk.restricted = {"version": "1", "people": [mark_of("", "", restricted)]}
    trial.order("restrict")
    assert numbered.of("007") == []


def test_a_waiting_update_that_keeps_the_text_changes_the_other_columns(numbered, trial):
    with patch.object(trial.desk, "call", side_effect=Unavailable("It is away.")):
        numbered.update(1, "Tea", pinned=1)
    trial.connection.attend()
    assert [row["pinned"] for row in numbered.of("7")] == [1]
