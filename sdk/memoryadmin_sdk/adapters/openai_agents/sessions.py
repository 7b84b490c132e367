"""Finds where a session is stored. All sessions in one database share an adapter."""

import sys
from collections.abc import Hashable
from typing import Any

from memoryadmin_sdk.adapters.databases import Database, SqliteFile, database_behind, opened
from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.adapters.openai_agents import OwnSession
from memoryadmin_sdk.adapters.openai_agents.protocol import ProtocolAdapter, Reopen
from memoryadmin_sdk.adapters.openai_agents.tables import InMemoryAdapter, Tables, TablesAdapter
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Ownership
from memoryadmin_sdk.register import Register
from memoryadmin_sdk.waiting import Loop

_ENGINE_LOOPS: dict[Hashable, Loop] = {}


def wrap(session: Any, setup: Setup, *, reopen: Reopen | None = None) -> Any:
    """`reopen(session_id)` makes a session again, for a kind that is not kept in SQL tables."""
    # Imported here, so that a server can `connect` without the framework.
    from memoryadmin_sdk.adapters.openai_agents.governed import governed

    layers = _layers(session)
    if not issubclass(type(layers[-1]), OwnSession):
        raise TypeError(f"{type(layers[-1]).__name__} is not a session that you store yourself.")
    governor, loop = _governor(layers[-1], setup, reopen)
    # An earlier process may have noted owners, whether or not this session names one.
    governor.adapter.register = Register(setup.connection.spool, setup.name)
    return governed(layers, governor, setup.ownership.of(layers[-1].session_id), loop)


def connect(settings: dict[str, str], name: str) -> TablesAdapter:
    sessions, messages = settings["sessions_table"], settings["messages_table"]
    database = opened(settings, messages)
    try:
        tables = Tables(database, sessions, messages)
        if not database.has(sessions):
            raise ValueError(f"The database has no table “{sessions}”.")
    except ValueError:
        database.close()
        raise
    return TablesAdapter(tables, name, Ownership())


def _layers(session: Any) -> list[Any]:
    """From the outside in: a session that compacts or encrypts leaves the storing to another."""
    session = bare(session)
    inner = getattr(session, "underlying_session", None)
    return [session] if inner is None else [session, *_layers(inner)]


def _is_a(session: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(f"agents.{module}"), name, None)
    return kind is not None and isinstance(session, kind)


def _governor(session: Any, setup: Setup, reopen: Reopen | None) -> tuple[Governor[Any], Loop]:
    name, ownership = setup.name, setup.ownership.of_all_handles()

    def of_tables(place: Hashable, database: Database, *names: str) -> Governor[Any]:
        tables = Tables(database, *names)
        return setup.governor((place, *names), lambda: TablesAdapter(tables, name, ownership))

    if _is_a(session, "extensions.memory.sqlalchemy_session", "SQLAlchemySession"):
        loop = _ENGINE_LOOPS.setdefault(url := str(session.engine.url), Loop())
        database = database_behind(session.engine, loop)
        place = url if database.copy.name == "shared" else database.copy
        return of_tables(place, database, session._sessions.name, session._messages.name), loop
    is_sync = _is_a(session, "memory.sqlite_session", "SQLiteSession")
    if is_sync or _is_a(session, "extensions.memory.async_sqlite_session", "AsyncSQLiteSession"):
        if str(session.db_path) != ":memory:":
            file = SqliteFile(str(session.db_path))
            names = session.sessions_table, session.messages_table
            return of_tables(file.copy, file, *names), Loop()
        if is_sync:
            in_memory = setup.governor("memory", lambda: InMemoryAdapter(name, ownership))
            in_memory.adapter.add(session)
            return in_memory, Loop()
    other = setup.governor("protocol", lambda: ProtocolAdapter(name, ownership))
    other.adapter.add(session, reopen)
    return other, other.adapter.loop
