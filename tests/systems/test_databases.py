import asyncio

import pytest

from tests.systems.kit import needs

needs("asyncpg", "greenlet", "sqlalchemy")

from sqlalchemy import text
from sqlalchemy.exc import ProgrammingError
from sqlalchemy.ext.asyncio import create_async_engine

from memoryadmin_sdk.adapters.databases import database_behind
from memoryadmin_sdk.waiting import Loop
from tests.systems.databases import scratch_database


@pytest.fixture
def application():
    """Its loop runs only during each `run`."""
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def engine(application):
    """With a connection in its pool, which is tied to the application's loop."""
    with scratch_database() as url:
        engine = create_async_engine(url.replace("postgresql:", "postgresql+asyncpg:"))
        application.run(execute(engine, "CREATE TABLE notes AS SELECT 'ann' AS who"))
        yield engine
        application.run(engine.dispose())


async def execute(engine, statement):
    async with engine.begin() as db:
        return await db.execute(text(statement))


def test_an_engine_is_reached_while_the_applications_loop_is_stopped(application, engine):
    database = database_behind(engine, Loop())
    assert database.select("who", "notes") == [("ann",)]
    database.delete("notes", who="ann")
    assert application.run(execute(engine, "SELECT who FROM notes")).all() == []


def test_a_failed_statement_leaves_no_connection_tied_to_its_loop(application, engine):
    database = database_behind(engine, loop := Loop())
    with pytest.raises(ProgrammingError):
        database.run("SELECT * FROM missing")

    async def while_it_runs():
        loop.note()
        return await asyncio.to_thread(database.select, "who", "notes")

    assert application.run(while_it_runs()) == [("ann",)]
