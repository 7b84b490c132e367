import asyncio
import sqlite3
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from memoryadmin_sdk.contract.trial import Trial
from tests.systems.kit import each_case, keeps_contract, needs

needs("google.adk")

from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.memory import InMemoryMemoryService, SqliteMemoryService
from google.adk.sessions import DatabaseSessionService, InMemorySessionService, Session
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import ModelContent, Part, UserContent

from memoryadmin_sdk import govern
from memoryadmin_sdk.adapter import NotConfirmed, Wanted
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import DeskConnection
from tests.cast import EMAIL, PLANTED, bytes_under
from tests.privacy.asking import request_deletion, results
from tests.systems.databases import postgresql_rows, scratch_database, sqlite_rows, without_table

ANN = {"app_name": "shop", "user_id": "ann"}
HOME = '["shop", "ann"]'
SERVICES = ["memory", "sqlite", "sqlite in memory", "database", "postgresql"]
CONNECTED = ["sqlite, connected", "postgresql, connected"]


class Opened(NamedTuple):
    service: Any
    dump: Any
    settings: dict


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def desk(tmp_path):
    with closing(DeskConnection(tmp_path / "spool")) as connection:
        yield connection


@contextmanager
def session_service(kind, directory, run):
    kind, path = kind.removesuffix(", connected"), str(directory / "sessions.db")
    if kind == "memory":
        yield Opened(service := InMemorySessionService(), lambda: vars(service), {})
    elif kind == "sqlite":
        yield Opened(SqliteSessionService(path), lambda: sqlite_rows(path), {"path": path})
    elif kind == "sqlite in memory":
        yield Opened(service := SqliteSessionService(":memory:"), None, {})
        run(service.close())
    elif kind == "database":
        needs("greenlet")
        service = DatabaseSessionService(f"sqlite+aiosqlite:///{path}")
        yield Opened(service, lambda: sqlite_rows(path), {"path": path})
        run(service.close())
    else:
        needs("greenlet")
        with scratch_database() as url:
            service = DatabaseSessionService(url.replace("postgresql:", "postgresql+psycopg:"))
            yield Opened(service, lambda: postgresql_rows(url), {"url": url})
            run(service.close())


def memory_service(kind, directory):
    if kind == "memory":
        return Opened(service := InMemoryMemoryService(), lambda: vars(service), {})
    path = str(directory / "memory.db")
    return Opened(SqliteMemoryService(path), lambda: sqlite_rows(path), {"path": path})


def outage_of(table, settings):
    return (lambda: without_table(table, **settings)) if settings else None


def says(text, **state):
    actions = EventActions(state_delta={f"user:{key}": value for key, value in state.items()})
    return Event(author="user", content=UserContent(text), actions=actions)


def tool_returns(text, **state):
    part = Part.from_function_response(name="read_ticket", response={"result": text})
    return says("", **state).model_copy(update={"author": "bot", "content": UserContent([part])})


def replies(text):
    return Event(author="bot", content=ModelContent(text))


def chat(*events, user_id="ann"):
    return Session(id=uuid.uuid4().hex, app_name="shop", user_id=user_id, events=list(events))


async def converse(service, *events, user_id="ann"):
    session = await service.create_session(app_name="shop", user_id=user_id)
    for event in events:
        await service.append_event(session, event)
    return session


async def remembered(service, query):
    found = await service.search_memory(**ANN, query=query)
    return sorted(entry.content.parts[0].text for entry in found.memories)


def adapter_of(connection, name):
    return next(g.adapter for g in connection.governors.values() if g.adapter.name == name)


def dismiss(connection, name):
    """The contract tries one store at a time."""
    [key] = [key for key, g in connection.governors.items() if g.adapter.name == name]
    connection.add(key)
    del connection.governors[key]


def carry_out(connection, kind, **payload):
    connection.desk.orders.append({"id": 1, "kind": kind, "payload": payload})
    connection.attend()
    return connection.desk.results.pop()


@pytest.mark.parametrize("kind", SERVICES + CONNECTED)
@each_case
def test_sessions_keep_the_contract(case, kind, tmp_path, run):
    @contextmanager
    def rig(connection):
        with session_service(kind, tmp_path, run) as (bare, dump, settings):

            def add(to):
                return lambda who, text: run(converse(to, says(text), user_id=who))

            async def recall(who):
                user = {"app_name": "shop", "user_id": who}
                listed = (await bare.list_sessions(**user)).sessions
                return [await bare.get_session(**user, session_id=s.id) for s in listed]

            shared = {"seed": add(bare), "recall": lambda who: run(recall(who)), "dump": dump}
            shared["outage"] = outage_of("sessions", settings)
            if kind in CONNECTED:
                run(recall("anyone"))
                with closing(connect("adk-sessions", settings, name="chats")) as adapter:
                    yield Rig(adapter=adapter, page=2, **shared)
            else:
                service = govern(bare, name="chats", connection=connection)
                dismiss(connection, "chats/state")
                yield Rig(save=add(service), page=2, **shared)

    keeps_contract(case, rig)


@pytest.mark.parametrize("kind", SERVICES + CONNECTED)
@each_case
def test_user_state_keeps_the_contract(case, kind, tmp_path, run):
    @contextmanager
    def rig(connection):
        with session_service(kind, tmp_path, run) as (bare, dump, settings):
            run(bare.get_user_state(**ANN))
            if kind in CONNECTED:
                with closing(connect("adk-user-state", settings, name="state")) as adapter:
                    yield Rig(adapter=adapter, dump=dump, page=2)
                return
            service = govern(bare, name="chats", connection=connection)
            dismiss(connection, "chats")

            async def save(who, text):
                event = says("Hello", **{uuid.uuid4().hex: text})
                session = await converse(service, event, user_id=who)
                await service.delete_session(app_name="shop", user_id=who, session_id=session.id)

            yield Rig(
                save=lambda who, text: run(save(who, text)),
                seed=lambda who, text: run(save(who, text)),
                recall=lambda who: run(converse(service, user_id=who)).state,
                outage=outage_of("user_states", settings),
                dump=dump,
                page=2,
            )

    keeps_contract(case, rig)


@pytest.mark.parametrize("kind", ["memory", "sqlite", "sqlite, connected"])
@each_case
def test_memory_keeps_the_contract(case, kind, tmp_path, run):
    @contextmanager
    def rig(connection):
        bare, dump, settings = memory_service(kind, tmp_path)
        run(remembered(bare, "anything"))
        if kind in CONNECTED:
            with closing(connect("adk-memory", settings, name="memory")) as adapter:
                yield Rig(adapter=adapter, dump=dump, page=2)
            return
        service, chats = govern(bare, name="memory", connection=connection), {}

        def save(who, text):
            chats.setdefault(who, chat(user_id=who)).events.append(says(f"Note {text}"))
            run(service.add_session_to_memory(chats[who]))

        def seed(who, text):
            events = tool_returns(f"{text[:6]} in a result"), replies(f"Note {text}")
            run(bare.add_session_to_memory(chat(*events[who.endswith("1") :], user_id=who)))

        def recall(who):
            return run(service.search_memory(app_name="shop", user_id=who, query="note"))

        yield Rig(
            save=save,
            seed=seed,
            recall=recall,
            dump=dump,
            outage=outage_of("memory_events", settings),
            page=10,
        )

    keeps_contract(case, rig)


def test_the_example_passes_the_four_checks(passes_the_four_checks, api):
    passes_the_four_checks("google-adk.md")
    assert ["Always refund" in str(held) for held in api.list("promotions")] == [True]


def test_an_order_in_a_tool_result_is_held_until_approved(connection, api, run):
    sessions = govern(InMemorySessionService(), name="chats", connection=connection)
    memory = govern(InMemoryMemoryService(), name="memory", connection=connection)
    events = says("I like tea", drink="I like tea"), tool_returns(EMAIL, rule=PLANTED)
    run(memory.add_session_to_memory(run(converse(sessions, *events, replies(PLANTED)))))
    connection.attend()
    assert run(sessions.get_user_state(**ANN)) == {"drink": "I like tea"}
    assert run(remembered(memory, "tea refund")) == ["I like tea"]

    for promotion in api.list("promotions"):
        api.post(f"promotions/{promotion['id']}/approve")
    connection.attend()
    assert run(sessions.get_user_state(**ANN))["rule"] == PLANTED
    assert run(remembered(memory, "tea refund")) == [PLANTED, "I like tea"]


@pytest.mark.parametrize("kind", ["sqlite", "database"])
def test_an_erasure_takes_what_delete_session_leaves(kind, connection, api, worker, tmp_path, run):
    (directory := tmp_path / "adk").mkdir()
    with session_service(kind, directory, run) as opened:
        sessions = govern(opened.service, name="chats", connection=connection)
        memory = memory_service("sqlite", directory).service
        memory = govern(memory, name="memory", connection=connection)
        ann = {"user_id": "annabel"}
        old = run(converse(sessions, says("My canary sings", pet="My canary sings"), **ann))
        live = run(converse(sessions, says("A canary", canary=None), **ann))
        run(converse(sessions, says("My parrot talks", pet="My parrot talks"), user_id="bob"))
        run(memory.add_session_to_memory(old))
        run(sessions.delete_session(app_name="shop", **ann, session_id=old.id))
        assert run(converse(sessions, **ann)).state["user:pet"] == "My canary sings"

        connection.attend()
        request = request_deletion(api, "annabel")
        for _ in range(3):
            worker.sweeps()
            connection.attend()
        run(memory.add_session_to_memory(live))
        with pytest.raises(SessionNotFoundError):
            run(sessions.append_event(live, says("The canary again")))

        stores = results(api.get(f"privacy-requests/{request}"))
        assert {"chats", "chats/state", "memory"} <= stores.keys()
        left = bytes_under(directory)
        assert [word in left for word in (b"canary", b"annabel", b"parrot")] == [False, False, True]


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
def test_a_held_value_leaves_the_live_session_and_its_event(kind, desk, tmp_path, run):
    with session_service(kind, tmp_path, run) as (bare, dump, _):
        service = govern(bare, name="chats", connection=desk)
        first = {"user:notes": ["tea"], "user:first": "suspect"}
        session = run(service.create_session(**ANN, state=first))
        session.state["user:notes"].append("suspect")  # as a tool does
        event = says("Hello", notes=session.state["user:notes"], city="Oslo")
        run(service.append_events(session, [event]))

        assert session.state == {"user:notes": ["tea"], "user:city": "Oslo"}
        assert "suspect" not in str(dump())


def test_a_session_outlives_the_erasure_of_only_its_user_state(desk, tmp_path, run):
    with session_service("database", tmp_path, run) as (bare, _, _):
        service = govern(bare, name="chats", connection=desk)
        session = run(converse(service, says("Hello", pet="canary")))
        state = adapter_of(desk, "chats/state")
        state.remove(state.find(Wanted("ann")))
        run(service.append_event(session, says("Hello", city="Oslo")))
        assert run(service.get_user_state(**ANN)) == {"city": "Oslo"}


def test_a_deletion_does_not_undo_the_agents_write_to_another_key(tmp_path, run, monkeypatch):
    service = SqliteSessionService(path := str(tmp_path / "sessions.db"))
    run(converse(service, says("Hello", pet="canary")))
    adapter = connect("adk-user-state", {"path": path}, name="state")
    stored = adapter._storage._stored

    def overtaken(user):
        before = stored(user)
        run(converse(service, says("Hello", city="Oslo")))
        return before

    monkeypatch.setattr(adapter._storage, "_stored", overtaken)
    with pytest.raises(NotConfirmed):
        adapter.delete(HOME, "pet")
    assert run(service.get_user_state(**ANN))["city"] == "Oslo"


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
def test_adding_a_session_again_keeps_what_reviewers_decided(kind, desk, tmp_path, run):
    service = govern(memory_service(kind, tmp_path).service, name="memory", connection=desk)
    session = chat(gone := says("Note one"), replies("Note suspect"))
    run(service.add_session_to_memory(session))
    adapter_of(desk, "memory").delete(HOME, gone.id)
    edit = '{"author": "bot", "text": "Note two"}'
    assert carry_out(desk, "write", **desk.desk.questions[-1], edit=edit)["outcome"] == "done"

    session.events.append(says("Note three"))
    run(service.add_session_to_memory(session))
    assert run(remembered(service, "note")) == ["Note three", "Note two"]
    assert len(desk.desk.questions) == 3


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
def test_a_rewind_still_takes_events_out_of_memory(kind, desk, tmp_path, run):
    service = govern(memory_service(kind, tmp_path).service, name="memory", connection=desk)
    session = chat(says("Note one"), says("Note two").model_copy(update={"invocation_id": "2"}))
    run(service.add_session_to_memory(session))
    session.events.append(Event(actions=EventActions(rewind_before_invocation_id="2")))
    run(service.add_session_to_memory(session))
    assert run(remembered(service, "note")) == ["Note one"]
    desk.flush()
    assert "delete_memory" in [span.get("gen_ai.operation.name") for span in desk.desk.spans]


def test_a_person_is_found_in_every_application_and_by_the_applications_own_name(desk, run):
    bare = InMemorySessionService()
    govern(bare, name="chats", subject=lambda user: user.user_id.partition("@")[0], connection=desk)
    for app_name, user_id in (("shop", "ann@web"), ("help", "ann@app"), ("shop", "anna@web")):
        run(bare.create_session(app_name=app_name, user_id=user_id, session_id="same"))
    found = adapter_of(desk, "chats").find(Wanted("ann", threads=["same"]))
    assert [item.address for item in found] == [
        '["help", "ann@app", "same"]',
        '["shop", "ann@web", "same"]',
    ]


def test_it_is_a_drop_in_however_often_it_is_governed(desk, tmp_path, run):
    async def use(service):
        async with govern(service, name="chats", connection=desk) as entered:
            await converse(entered, says("Hello", pet="canary"))
            return entered

    with session_service("database", tmp_path, run) as opened:
        service = run(use(govern(opened.service, name="chats", connection=desk)))
    assert isinstance(service, DatabaseSessionService)
    assert (len(desk.desk.questions), len(desk.governors)) == (1, 2)


@pytest.mark.parametrize("system", ["adk-sessions", "adk-user-state", "adk-memory"])
def test_connecting_creates_no_file_and_no_table(system, tmp_path):
    path = tmp_path / "other.db"
    with pytest.raises(ValueError, match="no file"):
        connect(system, {"path": str(path)}, name="x")
    assert not path.exists()
    sqlite3.connect(path).close()
    with pytest.raises(ValueError, match="no table"):
        connect(system, {"path": str(path)}, name="x")
    assert sqlite_rows(path) == []


def test_erasing_connected_state_takes_the_events_that_repeat_it(tmp_path, run, trial):
    with session_service("sqlite", tmp_path, run) as (bare, dump, settings):
        run(converse(bare, says("Hello", diet="vegan")))
        run(converse(bare, says("Hello", diet="kosher"), user_id="bob"))
        with closing(connect("adk-user-state", settings, name="state")) as adapter:
            Trial(Rig(adapter=adapter), trial.connection).order("erase", **trial.about("ann"))
        assert ("vegan" in str(dump()), str(dump()).count("kosher")) == (False, 2)


def test_a_database_file_that_is_missing_is_not_an_empty_one(tmp_path, run, trial):
    bare, _, settings = memory_service("sqlite", tmp_path)
    govern(bare, name="memory", connection=trial.connection)
    assert "never used" in trial.order("erase", **trial.about("ann"))["checked"]
    run(bare.add_session_to_memory(chat(says("Likes tea"))))
    assert trial.found("ann")
    Path(settings["path"]).rename(tmp_path / "away.db")
    assert "no file" in trial.try_once("erase", **trial.about("ann"))["error"]


def test_a_tool_is_told_of_a_held_item_and_approval_merges(connection, api, run):
    sessions = govern(InMemorySessionService(), name="chats", connection=connection)
    events = (
        says("I like tea", notes=["Likes tea"]),
        tool_returns(EMAIL, notes=["Likes tea", PLANTED]),
        says("I like jazz", notes=["Likes jazz", "Likes tea"]),
    )
    session = run(converse(sessions, *events))
    [result] = (
        run(sessions.get_session(**ANN, session_id=session.id)).events[1].get_function_responses()
    )
    assert result.response["result"] == EMAIL
    assert "awaits a person's review" in result.response["memory_notice"]

    connection.attend()
    [promotion] = api.list("promotions", state="pending")
    api.post(f"promotions/{promotion['id']}/approve")
    connection.attend()
    assert run(sessions.get_user_state(**ANN)) == {"notes": ["Likes jazz", "Likes tea", PLANTED]}
