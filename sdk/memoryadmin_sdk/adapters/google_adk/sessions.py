"""A session service: its sessions are watched, and its `user:` state passes the gate."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from typing import Any

import wrapt
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, InMemorySessionService, Session

from memoryadmin_sdk.adapter import Copy, Lifespan, ThreadAdapter, Wanted
from memoryadmin_sdk.adapters.databases import opened
from memoryadmin_sdk.adapters.google_adk import SESSIONS
from memoryadmin_sdk.adapters.google_adk.contents import said_in
from memoryadmin_sdk.adapters.google_adk.database import database_of
from memoryadmin_sdk.adapters.google_adk.state import StateAdapter, records_of
from memoryadmin_sdk.adapters.google_adk.storage import (
    Dictionaries,
    State,
    Storage,
    Tables,
    as_json,
)
from memoryadmin_sdk.adapters.google_adk.users import ByUser, User, parts_of
from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.conversation import MAX_ITEMS, Said
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Ownership
from memoryadmin_sdk.tool_answers import NOTICE, notice_of
from memoryadmin_sdk.verdicts import Verdict, verdicts
from memoryadmin_sdk.waiting import Loop

PREFIX = "user:"


def wrap(service: BaseSessionService, setup: Setup) -> "GovernedSessions":
    return GovernedSessions(bare(service), setup)


def connect(settings: dict[str, str], name: str) -> "SessionAdapter":
    database = opened(settings, "sessions")
    return SessionAdapter(Tables(database), name, Ownership())


def _user_state(state: State) -> State:
    return {k.removeprefix(PREFIX): as_json(v) for k, v in state.items() if k.startswith(PREFIX)}


def _correct_tool_results(events: list[Event], seen: list[Verdict]) -> None:
    """A tool's result and its change of state are one event, which the model has yet to read."""
    for event in events:
        its_own = [v for v in seen if PREFIX + v.record_id in event.actions.state_delta]
        if notice := notice_of(its_own):
            for result in event.get_function_responses():
                result.response = (result.response or {}) | {NOTICE: notice}


def _without(state: State, keys: Any) -> State:
    prefixed = {PREFIX + key for key in keys}
    return {key: value for key, value in state.items() if key not in prefixed}


class SessionAdapter(ByUser, ThreadAdapter):
    system = SESSIONS

    def __init__(self, storage: Storage, name: str, ownership: Ownership) -> None:
        super().__init__(name, ownership)
        self._storage = storage

    def default_copy(self) -> Copy:
        return self._storage.copy

    def addresses(self) -> list[str]:
        return self._storage.threads()

    def addresses_of(self, person: Wanted) -> list[str]:
        return self._storage.threads(**self.narrowing(person))

    def lifespan(self, thread: str) -> Lifespan | None:
        return self._storage.lifespan(User.at(thread), parts_of(thread)[-1])

    def transcript(self, thread: str) -> list[Said]:
        return said_in(self._storage.contents(User.at(thread), parts_of(thread)[-1]))

    def delete_thread(self, thread: str) -> None:
        self._storage.delete_session(User.at(thread), parts_of(thread)[-1])

    def probe(self, person: Wanted) -> None:
        for table in ("sessions", "events"):
            self._storage.probe(table)

    def purge(self) -> str:
        return self._storage.purge()

    def close(self) -> None:
        self._storage.close()


class GovernedSessions(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, service: BaseSessionService, setup: Setup) -> None:
        super().__init__(service)
        self._self_loop = Loop()
        storage: Storage = (
            Dictionaries(service)
            if isinstance(service, InMemorySessionService)
            else Tables(database_of(service, self._self_loop))
        )
        sessions = SessionAdapter(storage, setup.name, setup.ownership)
        state = StateAdapter(storage, f"{setup.name}/state", setup.ownership)
        self._self_sessions = setup.governor(id(service), lambda: sessions, anew=True)
        self._self_state = setup.governor((id(service), "state"), lambda: state, anew=True)

    async def __aenter__(self) -> "GovernedSessions":
        await self.__wrapped__.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self.__wrapped__.__aexit__(*error)

    async def create_session(
        self, *, app_name: str, user_id: str, state: State | None = None, **more: Any
    ) -> Session:
        user = User(app_name, user_id)
        async with self._changing(user, state or {}, []) as withheld:
            session: Session = await self.__wrapped__.create_session(
                **user._asdict(), state=state and _without(state, withheld), **more
            )
        return self._loaded(session)

    async def get_session(self, **which: Any) -> Session | None:
        self._self_loop.note()
        session = await self.__wrapped__.get_session(**which)
        return self._loaded(session) if session else None

    async def list_sessions(self, **which: Any) -> Any:
        listed = await self.__wrapped__.list_sessions(**which)
        for session in listed.sessions:
            if self._self_state.hides(User(session.app_name, session.user_id).address):
                session.state = _without(session.state, _user_state(session.state))
        return listed

    async def get_user_state(self, *, app_name: str, user_id: str) -> State:
        state: State = await self.__wrapped__.get_user_state(app_name=app_name, user_id=user_id)
        return state if self._may_use(User(app_name, user_id), as_json(state)) else {}

    async def append_event(self, session: Session, event: Event) -> Event:
        async with self._appending(session, [event]):
            appended: Event = await self.__wrapped__.append_event(session, event)
        return appended

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        async with self._appending(session, events):
            appended: list[Event] = await self.__wrapped__.append_events(session, events)
        return appended

    def _loaded(self, session: Session) -> Session:
        state = _user_state(session.state)
        if not self._may_use(User(session.app_name, session.user_id), state):
            session.state = _without(session.state, state)
        return session

    def _may_use(self, user: User, state: State) -> bool:
        """If so, the use is reported."""
        if self._self_state.hides(user.address):
            return False
        if records := records_of(user.address, state):
            with self._self_state.searching(user.address) as hits:
                hits += records
        return True

    @asynccontextmanager
    async def _appending(self, session: Session, events: list[Event]) -> AsyncIterator[None]:
        if not (events := [event for event in events if not event.partial]):
            yield
            return
        user = User(session.app_name, session.user_id)
        delta = {key: v for event in events for key, v in event.actions.state_delta.items()}
        shown = [*session.events[-MAX_ITEMS:], *events]
        async with AsyncExitStack() as changing:
            with verdicts() as seen:
                withheld = await changing.enter_async_context(self._changing(user, delta, shown))
            if withheld:
                _correct_tool_results(events, seen)
                self._take_back(session, events, withheld)
            said = said_in(event.content for event in events)
            thread = user.thread(session.id)
            with self._self_sessions.threading("append_session", thread, said=said) as span:
                yield
                span["memoryadmin.session.items"] = len(session.events)

    def _take_back(self, session: Session, events: list[Event], withheld: State) -> None:
        """A tool's write is in the live session already, where the next prompt would show it."""
        for event in events:
            event.actions.state_delta = _without(event.actions.state_delta, withheld)
        is_hidden = self._self_state.hides(User(session.app_name, session.user_id).address)
        for key, stored in withheld.items():
            session.state.pop(PREFIX + key, None)
            if stored is not None and not is_hidden:
                session.state[PREFIX + key] = stored

    @asynccontextmanager
    async def _changing(
        self, user: User, delta: State, shown: Sequence[Event]
    ) -> AsyncIterator[State]:
        """Yields the keys that the block must leave alone, with the values that they keep."""
        self._self_loop.note()
        governor, changes, withheld = self._self_state, _user_state(delta), {}
        stored = await self.__wrapped__.get_user_state(**user._asdict()) if changes else {}
        with ExitStack() as spans:
            for key, value in changes.items():
                old = as_json(stored.get(key))
                if value is None:
                    spans.enter_context(governor.deleting(user.address, key))
                elif hash_of(value) == hash_of(old):
                    governor.gate.forget(user.address, key)
                elif write := await governor.apropose(
                    user.address,
                    value,
                    record_id=key,
                    replaces=old,
                    said=said_in(event.content for event in shown),
                ):
                    spans.enter_context(governor.writing(write))
                else:
                    withheld[key] = stored.get(key)
            yield withheld
