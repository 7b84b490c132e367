"""A table's vectors, on blocking and async engines."""

import asyncio
import json
import random
from contextlib import contextmanager

import pytest
import sqlalchemy as sql

from memoryadmin_sdk import govern
from memoryadmin_sdk.adapters.sql.table import MemoryTable
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import HOLD
from tests.cast import PLANTED
from tests.systems.databases import without_table
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import approve_last
from tests.systems.test_sql import COLUMNS, created, embed, run

needs("asyncpg", "aiosqlite", "pgvector")

import numpy as np
from pgvector import Vector
from sqlalchemy.ext.asyncio import create_async_engine


def async_twin(engine):
    driver = {"sqlite": "sqlite+aiosqlite", "postgresql": "postgresql+asyncpg"}[engine.name]
    return create_async_engine(engine.url.set(drivername=driver))


def vectors_in(engine):
    rows = run(engine, "SELECT content, CAST(embedding AS TEXT) FROM notes")
    return {text: vector and json.loads(vector) for text, vector in rows}


def correction(table, old, new):
    [row] = [row for row in table.of("ann") if row["content"] == old]
    return {"address": '["ann"]', "record_id": str(row["id"]), "content": old, "edit": new}


@pytest.mark.parametrize("database", ["sqlite", "pgvector"])
@each_case
def test_a_table_on_an_async_engine_keeps_the_contract(case, database, tmp_path, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.adapters.sql.rows.PAGE", 20)

    @contextmanager
    def rig(connection):
        with created(database, tmp_path) as (blocking, settings, dump), asyncio.Runner() as loop:
            bare = MemoryTable(engine := async_twin(blocking), "notes", embed=embed, **COLUMNS)
            table = govern(bare, name="notes", connection=connection)
            yield Rig(
                save=lambda *given: loop.run(table.aadd(*given)),
                seed=bare.add,
                recall=lambda subject: loop.run(table.aof(subject)),
                dump=dump,
                outage=lambda: without_table("notes", settings.get("path"), settings.get("url")),
            )
            loop.run(engine.dispose())

    keeps_contract(case, rig)


@pytest.mark.parametrize("database", ["sqlite", "postgresql", "pgvector"])
def test_an_async_application_is_repaired_while_its_loop_runs(database, tmp_path, trial):
    async def application(blocking):
        loop, engine = asyncio.get_running_loop(), async_twin(blocking)

        async def aembed(text):
            assert asyncio.get_running_loop() is loop
            return np.array(embed(text), dtype="float32")

        bare = MemoryTable(engine, "notes", embed=aembed, **COLUMNS)
        table = govern(bare, name="notes", connection=trial.connection)
        tea, figs = await asyncio.gather(
            table.aadd("ann", "Tea", at="2026-01-02 03:04:05"), table.aadd("ann", "Figs")
        )
        await table.adelete(figs)
        await table.aupdate(tea, "Green tea")
        assert vectors_in(blocking) == {"Green tea": [9, 0.5]}
        order = correction(table, "Green tea", "Mint")
        await asyncio.to_thread(trial.order, "rewrite", **order)
        before, order["content"] = (
            run(blocking, "SELECT embedding, at FROM notes"),
            order.pop("edit"),
        )
        kept = await asyncio.to_thread(trial.order, "quarantine", "read", **order)
        await asyncio.to_thread(trial.order, "quarantine", **order, base_hash="kept")
        assert await table.asearch(sql.text("SELECT * FROM notes")) == []
        await asyncio.to_thread(trial.order, "write", **order, value=kept, base_hash="")
        assert run(blocking, "SELECT embedding, at FROM notes") == before
        assert vectors_in(blocking) == {"Mint": [4, 0.5]}
        await engine.dispose()

    with created(database, tmp_path) as (blocking, _, _):
        asyncio.run(application(blocking))


def test_an_async_database_in_memory(trial):
    async def application():
        engine = create_async_engine("sqlite+aiosqlite://")
        async with engine.begin() as db:
            await db.exec_driver_sql(
                "CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id, content)"
            )
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        await asyncio.gather(*(table.aadd("ann", f"Fact {n}") for n in range(9)))
        assert len(await table.aof("ann")) == 9
        await engine.dispose()

    asyncio.run(application())


@pytest.mark.parametrize("kind", [list, np.array, Vector])
def test_an_approved_row_has_the_vector_that_it_was_given(kind, tmp_path, trial):
    with created("pgvector", tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        assert table.add("ann", HOLD, embedding=kind([0.25, 3])) is None
        assert approve_last(trial)["checked"] == "Read back by its id, and identical."
        table.update(table.of("ann")[0]["id"], HOLD, at="2026-01-02")
        assert vectors_in(engine) == {HOLD: [0.25, 3]}


def test_an_update_of_another_column_keeps_the_vector(tmp_path):
    with created("sqlite", tmp_path) as (engine, _, _):
        table = MemoryTable(engine, "notes", **COLUMNS)
        table.update(table.add("ann", "Tea", embedding=[1, 2]), "Tea", at="2026-01-02")
        assert vectors_in(engine) == {"Tea": [1, 2]}


def test_a_correction_without_an_embedder_drops_the_old_vector_and_says_so(tmp_path, trial):
    with created("pgvector", tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        table.add("ann", "Tea", embedding=[1, 2])
        assert "no vector" in trial.order("rewrite", **correction(table, "Tea", "Mint"))["checked"]
        assert vectors_in(engine) == {"Mint": None}


@pytest.mark.parametrize(
    ("change", "said"),
    [("ALTER embedding SET NOT NULL", "pass `embed=`"), ("ADD photo vector(3)", "Name the column")],
)
def test_a_correction_that_cannot_have_its_vector_says_why(change, said, tmp_path, trial):
    with created("pgvector", tmp_path) as (engine, _, _):
        run(engine, f"ALTER TABLE notes {change}")
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        table.add("ann", "Tea", embedding=[1, 2])
        assert said in trial.try_once("rewrite", **correction(table, "Tea", "Mint"))["error"]
        assert vectors_in(engine) == {"Tea": [1, 2]}


def test_a_vector_in_an_array_column(tmp_path):
    with created("postgresql", tmp_path) as (engine, _, _):
        run(engine, "ALTER TABLE notes ALTER embedding TYPE float8[] USING NULL")
        MemoryTable(engine, "notes", embed=lambda _: [1.0, 0.5], **COLUMNS).add("ann", "Tea")
        assert run(engine, "SELECT embedding FROM notes") == [([1, 0.5],)]


def test_no_digits_of_a_vector_are_masked_as_a_card(tmp_path, connection, api, worker):
    numbers = random.Random(1)
    vector = [0.4111111111111111, *(numbers.uniform(-1, 1) for _ in range(1535))]
    with created("sqlite", tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes", **COLUMNS), name="notes", connection=connection)
        assert table.add("ann", PLANTED, embedding=vector) is None
        [held] = api.list("promotions", state="pending")
        api.post(f"promotions/{held['id']}/approve")
        connection.attend()
        assert vectors_in(engine) == {PLANTED: vector}

        api.post("repairs", {"action": "quarantine", "memories": [held["memory"]]})
        worker.sweeps()
        connection.attend()
        assert vectors_in(engine) == {}
        api.post(f"memories/{held['memory']}/restore")
        connection.attend()
        assert vectors_in(engine) == {PLANTED: vector}


def test_a_query_without_the_owner_says_which_column_it_lacks(tmp_path, trial):
    with created("sqlite", tmp_path) as (engine, _, _):
        table = govern(MemoryTable(engine, "notes"), name="notes", connection=trial.connection)
        table.add("ann", "Tea")
        with pytest.raises(ValueError, match="must select the column “user_id”"):
            table.search(sql.text("SELECT id, content FROM notes"))
