import asyncio
import sqlite3
from contextlib import closing, contextmanager

import pytest

from memoryadmin_sdk import govern
from memoryadmin_sdk.contract import Rig
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import done, erased_by_request

needs("agents")

from agents import SQLiteSession
from agents.extensions.memory import AdvancedSQLiteSession, SQLAlchemySession

KINDS = {
    "sqlite": lambda thread, path: SQLiteSession(thread, path),
    "advanced": lambda t, path: AdvancedSQLiteSession(
        session_id=t, db_path=path, create_tables=True
    ),
    "sqlalchemy": lambda t, path: SQLAlchemySession.from_url(
        t, url=f"sqlite+aiosqlite:///{path}", create_tables=True
    ),
}


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


@each_case
@pytest.mark.parametrize("kind", KINDS)
def test_contract(case, kind, tmp_path):
    path = tmp_path / "chats.db"

    @contextmanager
    def rig(connection):
        def session(who):
            return govern(
                KINDS[kind](f"{who}/1", path), name="chats", subject=who, connection=connection
            )

        yield Rig(
            save=lambda who, text: done(
                session(who).add_items([{"role": "user", "content": text}])
            ),
            recall=lambda who: done(session(who).get_items()),
            dump=lambda: dump(path),
            page=2,
        )

    keeps_contract(case, rig)


def test_server(connection, api, worker, tmp_path):
    session = govern(
        SQLiteSession("t1", tmp_path / "c.db"), name="chats", subject="u1", connection=connection
    )
    asyncio.run(session.add_items([{"role": "user", "content": "canary"}]))
    connection.attend()
    assert erased_by_request("u1", api, worker, connection)["state"] == "completed"
    assert not any(b"canary" in f.read_bytes() for f in tmp_path.glob("c.db*"))
