"""Governs one of Agno's database objects in place: Agno tells what a database can do by class."""

import inspect
import uuid
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import wrapt
from agno.db.base import AsyncBaseDb

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.agno import MEMORIES
from memoryadmin_sdk.adapters.agno.memories import Memories, options_in, value_in
from memoryadmin_sdk.adapters.agno.runs import GOVERNED, IS_CLEARING, IS_UPDATING, watch_runs
from memoryadmin_sdk.adapters.agno.sessions import Sessions, said_during
from memoryadmin_sdk.adapters.agno.tables import NO_USER, Tables, moment
from memoryadmin_sdk.adapters.intercepting import Method, Pace, Steps, of_everyone
from memoryadmin_sdk.erasures import Erased
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.verdicts import Verdict, announce

_ERASED = "The person whom this session served was erased after it began."
_RESTRICTED = "The use of this person's data is restricted."
_CLASSES = {
    "agno.db.sqlite.sqlite": "SqliteDb",
    "agno.db.sqlite.async_sqlite": "AsyncSqliteDb",
    "agno.db.postgres.postgres": "PostgresDb",
    "agno.db.postgres.async_postgres": "AsyncPostgresDb",
}
_GOVERNORS: WeakValueDictionary[tuple[Any, ...], Governor[Any]] = WeakValueDictionary()  # by table


def governed(db: Any, setup: Setup, sessions: str) -> Any:
    tables, ownership = Tables.behind(db), of_everyone(setup.ownership, MEMORIES.title)
    memories = Memories(tables, setup.name, ownership)
    memories.filters_reads = True
    place = _table_of(db, "memory")
    _GOVERNORS[place] = setup.governor(place, lambda: memories)
    place = _table_of(db, "session")
    _GOVERNORS[place] = replace(setup, name=sessions).governor(
        place, lambda: Sessions(tables, sessions, ownership)
    )
    _hook(db)
    _watch_handles()
    watch_runs()
    return db


def _table_of(db: Any, kind: str) -> tuple[Any, ...]:
    """The same whatever the driver, and however a file's path is spelt."""
    url, table = db.db_engine.url, getattr(db, f"{kind}_table_name")
    if url.get_backend_name() == "sqlite":
        return Path(url.database or "").resolve(), table
    return url.set(drivername="postgresql").render_as_string(), db.db_schema, table


def _hook(db: Any) -> None:
    for kind, hooks_for in (("memory", _MemoryHooks), ("session", _SessionHooks)):
        if governor := _GOVERNORS.get(_table_of(db, kind)):
            hooks = hooks_for(db, governor)
            for name in vars(hooks_for):
                # The class's method, should `db` be governed already.
                if not name.startswith("_") and (method := getattr(type(db), name, None)):
                    setattr(db, name, hooks.pace.hooked(getattr(hooks, name), method.__get__(db)))


@cache
def _watch_handles() -> None:
    """Agno opens the database again by itself, as `Agent.load` does."""

    def opening(init: Method, db: Any, args: Any, kwargs: Any) -> None:
        init(*args, **kwargs)
        _hook(db)

    for module, name in _CLASSES.items():  # each needs its own driver, so none is imported here
        watch = partial(wrapt.wrap_function_wrapper, name=f"{name}.__init__", wrapper=opening)
        wrapt.register_post_import_hook(watch, module)


class _Hooks:
    """Each public method of a subclass stands before the database's method of that name."""

    def __init__(self, db: Any) -> None:
        self._db, self._has_tables = db, False
        self.pace = Pace(isinstance(db, AsyncBaseDb))

    def _creating_tables(self) -> Steps:
        """An approved write needs its table, and an erasure proves nothing without one."""
        if not self._has_tables:
            for kind in ("memories", "sessions"):
                yield self._db._get_table(kind, create_table_if_not_found=True)
            self._has_tables = True


class _MemoryHooks(_Hooks):
    def __init__(self, db: Any, memories: Governor[Memories]) -> None:
        super().__init__(db)
        self._memories = memories
        GOVERNED.add(db)

    def upsert_user_memory(self, method: Method, /, memory: Any, *args: Any, **given: Any) -> Steps:
        return (yield from self._saving(memory, lambda: method(memory, *args, **given)))

    def upsert_memories(self, method: Method, /, memories: Any, *args: Any, **given: Any) -> Steps:
        saved: list[Any] = []
        for memory in memories:
            saved += (yield from self._saving(memory, method, [memory], *args, **given)) or ()
        return saved

    def get_user_memory(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        found = yield method(*args, **given)
        return found and next(iter(self._shown([found], _record(found).address)), None)

    def get_user_memories(
        self, method: Method, /, user_id: str | None = None, *args: Any, **given: Any
    ) -> Steps:
        found = yield method(user_id, *args, **given)
        if IS_CLEARING.get():
            return found
        if isinstance(found, tuple):  # a page of rows and their count, for AgentOS's screens
            return self._unrestricted(found[0]), found[1]
        return self._shown(found, _address(user_id))

    def delete_user_memory(
        self, method: Method, /, memory_id: str, user_id: str | None = None
    ) -> Steps:
        return (yield from self._deleting([memory_id], user_id, lambda: method(memory_id, user_id)))

    def delete_user_memories(
        self, method: Method, /, memory_ids: list[str], user_id: str | None = None
    ) -> Steps:
        return (yield from self._deleting(memory_ids, user_id, lambda: method(memory_ids, user_id)))

    def clear_memories(self, method: Method, /) -> Steps:
        store = self._memories.adapter
        ids = yield self.pace.aside(
            lambda: [each.id for address in store.addresses() for each in store.records(address)]
        )
        return (yield from self._deleting(ids, None, method))

    def get_learning(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        asked = inspect.signature(method).bind(*args, **given).arguments  # its answer names no user
        return None if self._hides(asked) else (yield method(*args, **given))

    def get_learning_by_id(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        found = yield method(*args, **given)
        return None if found and self._hides(found) else found

    def get_learnings(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        return self._unrestricted((yield method(*args, **given)))

    search_learnings = get_learnings

    def list_learnings(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        page, count = yield method(*args, **given)
        return self._unrestricted(page), count

    def upsert_learning(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        row = inspect.signature(method).bind(*args, **given).arguments
        if not self._hides(row):
            return (yield method(*args, **given))
        store = self._memories.adapter.name
        verdict = Verdict("block", store, _address_in(row), row["id"], [_RESTRICTED])
        announce(verdict, self._memories.gate.on_verdict)
        return None

    def _saving(self, memory: Any, save: Method, /, *args: Any, **given: Any) -> Steps:
        yield from self._creating_tables()
        memory.memory_id = memory.memory_id or str(uuid.uuid4())
        old = yield self.pace.aside(self._memories.adapter.with_id, memory.memory_id)
        write = yield self.pace.aside(
            self._memories.propose,
            (old or _record(memory)).address,  # an update never changes a row's user_id
            value_in(vars(memory)),
            record_id=memory.memory_id,
            replaces=old and old.value,
            options=options_in(vars(memory)),
        )
        if not write:
            return None
        with self._memories.writing(write):
            return (yield save(*args, **given))

    def _deleting(self, ids: list[str], user_id: str | None, delete: Method) -> Steps:
        found = yield self.pace.aside(lambda: [*map(self._memories.adapter.with_id, ids)])
        with ExitStack() as spans:
            for record in found:
                if record and (user_id is None or _address(user_id) == record.address):
                    spans.enter_context(self._memories.deleting(record.address, record.id))
            return (yield delete())

    def _hides(self, row: Any) -> bool:
        return self._memories.hides(_address_in(row))

    def _unrestricted(self, rows: Iterable[Any]) -> list[Any]:
        return [row for row in rows if not self._hides(row)]

    def _shown(self, memories: Iterable[Any], address: str) -> list[Any]:
        shown = self._unrestricted(memories)
        if not IS_UPDATING.get():
            with self._memories.searching(address) as hits:
                hits += map(_record, shown)
        return shown


class _SessionHooks(_Hooks):
    def __init__(self, db: Any, sessions: Governor[Sessions]) -> None:
        super().__init__(db)
        self._sessions = sessions
        self._refused: set[str] = set()

    def upsert_session(self, method: Method, /, session: Any, *args: Any, **given: Any) -> Steps:
        if not (yield from self._admitted([session])):
            raise Erased(_ERASED)
        return (yield method(session, *args, **given))

    def upsert_sessions(self, method: Method, /, sessions: Any, *args: Any, **given: Any) -> Steps:
        return (yield method((yield from self._admitted(sessions)), *args, **given))

    def upsert_run(
        self,
        method: Method,
        /,
        run: Any,
        session_id: str,
        user_id: str | None = None,
        *args: Any,
        **given: Any,
    ) -> Steps:
        if session_id in self._refused:  # the database's own refusal would log the run's text
            raise Erased(_ERASED)
        fields = run if isinstance(run, dict) else run.to_dict()
        owner = self._sessions.adapter.ownership.of(_address(user_id or fields.get("user_id")))
        with self._sessions.threading("append_session", session_id, owner, said_during(fields)):
            return (yield method(run, session_id, user_id, *args, **given))

    def _admitted(self, sessions: Iterable[Any]) -> Steps:
        yield from self._creating_tables()
        admitted = []
        for session in sessions:
            if (yield self.pace.aside(self._was_erased, session)):
                self._refused.add(session.session_id)
            else:
                self._refused.discard(session.session_id)
                admitted.append(session)
        return admitted

    def _was_erased(self, session: Any) -> bool:
        """A run under way, or an agent with `cache_session`, would save the session again."""
        store = self._sessions.adapter
        owner = store.ownership.of(_address(session.user_id))
        if not (owner.subject and session.created_at) or store.exists(session.session_id):
            return False
        return self._sessions.erased_since(owner, moment(session.created_at + 1))  # whole seconds


def _fields(row: Any) -> Any:
    return row if hasattr(row, "keys") else vars(row)


def _address(user_id: Any) -> str:
    """Agno takes a number for a user_id, and stores it as text."""
    return NO_USER if user_id in (None, "") else str(user_id)


def _address_in(row: Any) -> str:
    return _address(_fields(row).get("user_id"))


def _record(memory: Any) -> Record:
    row = _fields(memory)
    return Record(_address_in(row), row["memory_id"], value_in(row))
