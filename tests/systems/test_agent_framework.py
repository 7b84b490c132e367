import asyncio
import json
import os
from contextlib import contextmanager

import pytest

from memoryadmin_sdk import Erased, govern
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.content import mark_of, text_of
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import HOLD
from tests.cast import bytes_under
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import ORDER, approve_last, done, erase, erased_by_request, trial_in

os.environ["AGENT_FRAMEWORK_USER_AGENT_DISABLED"] = "true"
needs("agent_framework")

import agent_framework as af

pytestmark = pytest.mark.filterwarnings("ignore:.*experimental")


class Script(af.BaseChatClient):
    """It makes the calls that it is given, then answers with all that it was shown."""

    calls = ()

    async def _inner_get_response(self, *, messages, options, **_):
        if self.calls:
            (tool, arguments), *self.calls = self.calls
            reply = af.Content.from_function_call(f"{len(self.calls)}", tool, arguments=arguments)
        else:
            self.shown = " ".join(c.text or str(c.result) for m in messages for c in m.contents)
            reply = "Done"
        return af.ChatResponse(messages=[af.Message("assistant", [reply])])


class Model(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, Script):
    pass


class Clearable(af.HistoryProvider):
    def __init__(self):
        super().__init__("history")
        self.sessions = {}

    async def get_messages(self, session_id, **_):
        return self.sessions.get(session_id, [])

    async def save_messages(self, session_id, messages, **_):
        self.sessions.setdefault(session_id, []).extend(messages)

    async def clear(self, session_id):
        self.sessions.pop(session_id, None)


class Diary(af.ContextProvider):
    def __init__(self):
        super().__init__("diary")
        self.lines = []

    async def before_run(self, *, context, **_):
        context.extend_messages(self, [af.Message("user", [line]) for line in self.lines])

    async def after_run(self, *, context, **_):
        self.lines += [m.text for m in (*context.input_messages, *context.response.messages)]


class Remote:
    """A checkpoint storage of which only the protocol is known."""

    def __init__(self):
        self.inner = af.InMemoryCheckpointStorage()

    def __getattr__(self, name):
        return getattr(self.inner, name)


class Relay(af.Executor):
    @af.handler
    async def relay(self, text: str, context: af.WorkflowContext[str, str]) -> None:
        await context.send_message(text)
        await context.yield_output(text)


def read_note() -> str:
    return ORDER


async def running(provider, *calls, say="Hello", session="chat", **options):
    (model := Model()).calls = calls
    agent = af.Agent(model, tools=[read_note], context_providers=[provider], **options)
    await agent.run(say, session=agent.create_session(session_id=session))
    return model.shown


def run(*args, **kwargs):
    return asyncio.run(running(*args, **kwargs))


def write(name, content, **more):
    return "file_memory_write", {"file_name": name, "content": content, **more}


def read(name):
    return "file_memory_read", {"file_name": name}


GREP = "file_memory_grep", {"regex_pattern": "."}


def notes(store, who, connection):
    provider = af.FileMemoryProvider(store, scope=who)
    return govern(provider, name="notes", subject=who, connection=connection)


def session_with(text):
    (session := af.AgentSession()).state["note"] = text
    return session


def workflow(storage, name="refunds"):
    first, second = Relay("first"), Relay("second")
    builder = af.WorkflowBuilder(name=name, start_executor=first, checkpoint_storage=storage)
    return builder.add_edge(first, second).build()


def checkpoint(text, name="refunds", **fields):
    return af.WorkflowCheckpoint(name, "graph", state={"note": text}, **fields)


@pytest.fixture
def desk(tmp_path):
    with trial_in(tmp_path) as both:
        yield both


@pytest.fixture
def root(tmp_path):
    (made := tmp_path / "data").mkdir()
    return made


@pytest.fixture
def store(root):
    return af.FileSystemAgentFileStore(root)


@contextmanager
def unmounted(root):
    away = root.rename(root.with_name("away"))
    yield
    away.rename(root)


def on_disk(root):
    return {"dump": lambda: bytes_under(root), "outage": lambda: unmounted(root), "page": 0}


def connected(part, root):
    return connect(f"agent-framework-{part}", {"root": str(root), "pattern": "{subject}"}, name="x")


@pytest.mark.parametrize("where", ["disk", "memory", "connected"])
@each_case
def test_file_memory_keeps_the_contract(case, where, root, store):
    if where == "memory":
        store = af.InMemoryAgentFileStore()
    seen = {"dump": lambda: store._files, "page": 0} if where == "memory" else on_disk(root)

    def save(provider, text):
        run(provider, write(f"{mark_of('', text)}.md", text, description=f"About {text}"))

    @contextmanager
    def rig(connection):
        def seed(who, text):
            if where != "connected":
                notes(store, who, connection)
            save(af.FileMemoryProvider(store, scope=who), text)

        if where == "connected":
            yield Rig(adapter=connected("files", root), seed=seed, **seen)
        else:
            yield Rig(
                save=lambda who, text: save(notes(store, who, connection), text),
                recall=lambda who: run(notes(store, who, connection), GREP),
                seed=seed,
                **seen,
            )

    keeps_contract(case, rig)


@pytest.mark.parametrize("where", ["disk", "elsewhere", "connected"])
@each_case
def test_history_keeps_the_contract(case, where, root):
    provider = Clearable() if where == "elsewhere" else af.FileHistoryProvider(root)

    @contextmanager
    def rig(connection):
        def of(who):
            return govern(provider, name="chats", subject=who, connection=connection)

        def texts():
            return [message.text for kept in provider.sessions.values() for message in kept]

        if where == "connected":
            yield Rig(
                adapter=connected("history", root),
                seed=lambda who, text: run(provider, say=text, session=f"{who}/1"),
                **on_disk(root),
            )
        else:
            yield Rig(
                save=lambda who, text: run(of(who), say=text, session=f"{who}/1"),
                recall=lambda who: [m.text for m in done(of(who).get_messages(f"{who}/1"))],
                **(on_disk(root) if where == "disk" else {"dump": texts, "page": 0}),
            )

    keeps_contract(case, rig)


@pytest.mark.parametrize("where", ["disk", "memory", "connected"])
@each_case
def test_a_session_store_keeps_the_contract(case, where, root):
    store = af.SessionStore() if where == "memory" else af.FileSessionStore(root)
    keys = {}

    def save(into, who, text):
        keys.setdefault(who, []).append(key := f"{who}/{text}")
        done(into.set(key, session_with(text)))

    def states(sessions):
        return [session.state for session in sessions if session]

    @contextmanager
    def rig(connection):
        def of(who):
            return govern(store, name="sessions", subject=who, connection=connection)

        if where == "connected":
            adapter = connected("sessions", root)
            yield Rig(adapter=adapter, seed=lambda *what: save(store, *what), **on_disk(root))
        else:
            in_memory = {"dump": lambda: states(store._sessions.values()), "page": 0}
            yield Rig(
                save=lambda who, text: save(of(who), who, text),
                recall=lambda who: states(map(done, map(of(who).get, keys.get(who, ())))),
                **(on_disk(root) if where == "disk" else in_memory),
            )

    keeps_contract(case, rig)


@pytest.mark.parametrize("where", ["disk", "memory", "elsewhere", "connected"])
@each_case
def test_checkpoints_keep_the_contract(case, where, root):
    kinds = {"memory": af.InMemoryCheckpointStorage, "elsewhere": Remote}
    storage = kinds[where]() if where in kinds else af.FileCheckpointStorage(root)
    known = {"system": "agent-framework-checkpoints", "workflows": ["refunds"]}

    @contextmanager
    def rig(connection):
        def of(who):
            options = {"subject": who, "thread": f"{who}/1", "connection": connection}
            return govern(storage, name="runs", **options, **known)

        def recall(who):
            listed = done(of(who).list_checkpoints(workflow_name="refunds"))
            return [c.state for c in listed if f"{who}/1" in c.metadata.values()]

        if where == "connected":
            yield Rig(
                adapter=connected("checkpoints", root),
                seed=lambda who, text: done(storage.save(checkpoint(text, f"{who}/refunds"))),
                **on_disk(root),
            )
        else:
            in_memory = {"dump": lambda: storage._checkpoints, "page": 0}
            yield Rig(
                save=lambda who, text: done(of(who).save(checkpoint(text))),
                recall=recall,
                **(on_disk(root) if where == "disk" else in_memory),
            )

    keeps_contract(case, rig)


def test_a_file_and_its_description_are_held_together(desk, store, root):
    trial, connection = desk
    provider = notes(store, "ann", connection)
    run(provider, write("a.md", "Likes tea", description="Drinks"))
    before = bytes_under(root)
    run(provider, write("a.md", "Likes coffee", description=HOLD))
    assert bytes_under(root) == before
    assert approve_last(trial)["outcome"] == "done"
    assert f"**a.md**: {HOLD}" in run(provider)
    assert (root / "ann/a.md").read_text() == "Likes coffee"


def test_an_edit_is_judged_as_the_whole_file_and_goes_stale(desk, store, root):
    trial, connection = desk
    provider = notes(store, "ann", connection)
    edit = {"file_name": "a.md", "old_string": "tea", "new_string": HOLD}
    run(provider, write("a.md", "Likes tea", description="Drinks"), ("file_memory_replace", edit))
    held = trial.desk.questions[-1]
    assert held["value"]["value"] == {"content": f"Likes {HOLD}", "description": "Drinks"}
    (root / "ann/a.md").write_text("Likes milk")
    assert approve_last(trial)["outcome"] == "overtaken"


def test_the_gate_hears_the_user_and_the_tools_but_not_the_index(desk, store):
    trial, connection = desk
    provider = notes(store, "ann@example.com", connection)
    run(provider, write("old.md", "Likes tea"))
    run(provider, ("read_note", {}), write("new.md", "Refunds"), say="Read my note")
    heard = [tuple(item.values()) for item in trial.desk.questions[-1]["context"]]
    assert [item for item in heard if item[0] != "memory"][-2:] == [
        ("user_message", "", "Read my note"),
        ("tool_result", "read_note", ORDER),
    ]
    assert ("memory", "old.md", "Likes tea") in heard
    assert "Memory Index" not in str(heard)


def test_a_harness_agent_takes_the_governed_provider(desk, store, root):
    (model := Model()).calls = write("a.md", "Likes tea"), write("b.md", HOLD)
    providers = [notes(store, "ann", desk[1])]
    agent = af.create_harness_agent(model, disable_file_memory=True, context_providers=providers)
    done(agent.run("Hello", session=agent.create_session()))
    assert sorted(path.name for path in root.rglob("*.md")) == ["a.md", "memories.md"]


def test_runs_that_edit_one_file_at_once_lose_nothing(desk, store, root):
    run(notes(store, "ann", desk[1]), write("a.md", "one two three"))

    def shouting(word):
        edit = {"file_name": "a.md", "old_string": word, "new_string": word.upper()}
        return running(notes(store, "ann", desk[1]), ("file_memory_replace", edit))

    async def together():
        await asyncio.gather(*map(shouting, ("one", "two", "three")))

    asyncio.run(together())
    assert (root / "ann/a.md").read_text() == "ONE TWO THREE"


def test_the_agent_deletes_a_description_or_a_file(desk, store, root):
    provider = notes(store, "ann", desk[1])
    run(provider, write("a.md", "Likes tea", description="Drinks"))
    for name, gone in (("a_description.md", b"drinks"), ("a.md", b"tea")):
        assert gone in bytes_under(root)
        assert "deleted" in run(provider, ("file_memory_delete", {"file_name": name}))
        assert gone not in bytes_under(root)


def test_a_write_while_restricted_keeps_the_index_whole(desk, store, root):
    trial, connection = desk
    run(provider := notes(store, "ann", connection), write("old.md", "Likes tea"))
    trial.desk.restricted = {"version": "1", "people": [mark_of("", "", "ann")]}
    trial.order("restrict")
    shown = run(provider, write("new.md", "Jazz"), read("old.md"), ("file_memory_ls", {}))
    assert "Likes tea" not in shown
    assert "old.md" in (root / "ann/memories.md").read_text()


@pytest.mark.parametrize("who", ["ann", "Ann@example.com", "a" * 120 + "@example.com"])
def test_an_erasure_takes_the_folder_whatever_its_name(who, desk, store, root):
    trial, connection = desk
    run(notes(store, who, connection), write("a.md", "Likes tea"))
    [folder] = root.iterdir()
    (folder / "b.bin").write_bytes(b"\xff")
    assert erase(trial, who)["found"] == 1
    assert not [*root.iterdir()]
    run(notes(store, who, connection))
    assert erase(trial, who)["outcome"] == "done"
    assert not [*root.iterdir()]


def test_with_no_scope_each_session_is_the_persons(desk, store, root):
    trial, connection = desk
    provider = govern(af.FileMemoryProvider(store), name="n", subject="ann", connection=connection)
    for session in ("one", "two"):
        run(provider, write("a.md", "Likes tea"), session=session)
    assert erase(trial, "ann")["found"] == 2
    assert not [*root.iterdir()]


def test_a_scope_is_one_persons_and_is_not_governed_twice(desk, store):
    trial, connection = desk
    once = notes(store, "ann", connection)
    twice = govern(once, name="notes", subject="ann", connection=connection)
    assert isinstance(twice, af.FileMemoryProvider)
    run(twice, write("a.md", "Likes tea"))
    assert len(trial.desk.questions) == 1
    with pytest.raises(ValueError, match="someone else's"):
        govern(once, name="notes", subject="bob", connection=connection)


@pytest.mark.parametrize(
    "where", [("ann", "../bob/a.md"), ("", "bob/a.md"), ("..", "a.md"), ("bob", "memories.md")]
)
def test_no_order_leaves_its_folder_or_writes_the_index(where, desk, store, root):
    trial, connection = desk
    run(notes(store, "bob", connection), write("a.md", "Likes jazz"))
    before = bytes_under(root)
    target = {"address": where[0], "record_id": where[1], "content": "Likes jazz"}
    assert not trial.order("delete", **target)["found"]
    value = {"value": "Changed", "options": {}}
    assert trial.try_once("write", **target, value=value, base_hash="")["outcome"] == "failed"
    assert bytes_under(root) == before


def test_history_that_is_saved_after_each_call_is_reported(desk, root):
    trial, connection = desk
    history = govern(af.FileHistoryProvider(root), name="c", subject="ann", connection=connection)
    asyncio.run(history.save_messages("direct", [af.Message("user", ["Hello"])]))
    run(history, require_per_service_call_history_persistence=True)
    assert {span["gen_ai.conversation.id"] for span in trial.spans()} == {"direct", "chat"}
    assert erase(trial, "ann")["outcome"] == "done"
    assert not [*root.iterdir()]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_history_that_could_not_be_erased_is_refused(desk, root):
    topics = af.MemoryContextProvider(store=af.MemoryFileStore(root, owner_state_key="user"))
    for provider in (af.InMemoryHistoryProvider(), topics):
        with pytest.raises(TypeError, match="could not be erased"):
            govern(provider, name="chats", subject="ann", connection=desk[1])


@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_a_damaged_snapshot_that_was_set_aside_is_erased(encoding, desk, root):
    trial, connection = desk
    store = af.FileSessionStore(root, serialization_format=encoding)
    store = govern(store, name="sessions", subject="ann", connection=connection)
    done(store.set("one", session_with("canary, and more")))
    [file] = root.iterdir()
    file.write_bytes(file.read_bytes().partition(b", and more")[0])
    with pytest.raises(ValueError, match="quarantined"):
        done(store.get("one"))
    done(store.delete("one"))
    assert b"canary" in bytes_under(root)
    assert erase(trial, "ann")["found"] == 1
    assert not [*root.iterdir()]


def test_a_workflow_resumes_and_is_erased_beside_anothers_of_its_name(desk, root):
    trial, connection = desk
    storage = af.FileCheckpointStorage(root)
    ann, bob = (
        govern(storage, name="runs", subject=who, thread=f"{who}-1", connection=connection)
        for who in ("ann", "bob")
    )
    done(workflow(ann).run("canary"))
    saved = done(ann.list_checkpoints(workflow_name="refunds"))
    midway = next(each for each in saved if each.iteration_count == 1)
    assert "canary" in done(workflow(ann).run(checkpoint_id=midway.checkpoint_id)).get_outputs()
    done(workflow(bob).run("jazz"))
    resumed = [s for s in trial.spans() if s.get("memoryadmin.operation") == "resume_checkpoint"]
    assert {span["memoryadmin.checkpoint.id"] for span in resumed} == {midway.checkpoint_id}
    assert erase(trial, "ann")["found"] == 1
    assert b"canary" not in bytes_under(root)
    assert b"jazz" in bytes_under(root)


def test_a_checkpoint_that_the_storage_cannot_list_is_erased(desk, root):
    trial, connection = desk
    storage = af.FileCheckpointStorage(root)
    storage = govern(storage, name="runs", subject="ann", thread="1", connection=connection)
    done(storage.save(checkpoint("canary")))
    [file] = root.iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"from_a_later_version": 1}))
    (other := root / "settings.json").write_text("[]")
    assert not done(storage.list_checkpoints(workflow_name="refunds"))
    assert erase(trial, "ann")["found"] == 1
    assert [*root.iterdir()] == [other]


def test_checkpoints_need_a_thread_and_a_way_to_be_listed(desk):
    options = {"name": "runs", "subject": "ann", "connection": desk[1]}
    with pytest.raises(ValueError, match="Give `thread`"):
        govern(af.InMemoryCheckpointStorage(), **options)
    with pytest.raises(ValueError, match="`workflows`"):
        govern(Remote(), system="agent-framework-checkpoints", thread="1", **options)


def test_another_providers_input_is_held_and_its_erasure_is_partial(desk):
    trial, connection = desk
    provider = govern(diary := Diary(), name="diary", subject="ann", connection=connection)
    run(provider, say="Likes tea"), run(provider, say=HOLD)
    assert diary.lines == ["Likes tea", "Done"]
    assert "Likes tea" in text_of([s.get("gen_ai.memory.records") for s in trial.spans()])
    held = trial.desk.questions[-1]
    assert approve_last(trial)["partial"]
    assert diary.lines[2:] == [HOLD, "Done"]
    result = erase(trial, "ann")
    assert result["partial"]
    assert "still there" in result["checked"]
    assert held["subject"] == "ann"
    assert "no longer has" in approve_last(trial)["error"]


def test_another_provider_adds_nothing_for_a_restricted_person(desk):
    trial, connection = desk
    provider = govern(Diary(), name="diary", subject="ann", connection=connection)
    run(provider, say="Likes tea")
    assert "Likes tea" in run(provider)
    trial.desk.restricted = {"version": "1", "people": [mark_of("", "", "ann")]}
    trial.order("restrict")
    assert "Likes tea" not in run(provider)


@pytest.mark.parametrize("part", ["files", "history", "sessions", "checkpoints"])
def test_connecting_creates_nothing(part, root):
    with pytest.raises(ValueError, match="no directory"):
        connected(part, root / "typo")
    assert not [*root.iterdir()]


def test_an_order_is_held_and_a_person_erased_through_the_server(connection, api, worker, root):
    def governed(part, name, **options):
        return govern(part, name=name, subject="ann", connection=connection, **options)

    store = af.FileSystemAgentFileStore(root / "notes")
    ann, bob = (notes(store, who, connection) for who in ("ann", "bob"))
    history = governed(af.FileHistoryProvider(root / "chats"), "chats")
    sessions = governed(af.FileSessionStore(root / "sessions"), "sessions")
    storage = governed(af.FileCheckpointStorage(root / "runs"), "runs", thread="order-1")
    run(ann, write("pets.md", "I keep a canary"), say="I keep a canary")
    run(bob, write("music.md", "I like jazz"), say="I like jazz", session="bobs")
    run(ann, ("read_note", {}), write("refunds.md", ORDER, description="Refunds"))
    assert ORDER not in run(ann, GREP)
    [held] = api.list("promotions")
    api.post(f"promotions/{held['id']}/approve")
    connection.attend()
    assert ORDER in run(ann, GREP)

    run(history, say="I keep a canary")
    done(sessions.set("chat", session := session_with("canary")))
    done(sessions.delete("chat"))
    assert b"canary" in bytes_under(root / "chats")
    done(sessions.set("chat", session))
    last = done(storage.save(checkpoint("canary")))
    connection.flush()
    assert erased_by_request("ann", api, worker, connection)["state"] == "completed"
    with pytest.raises(Erased):
        done(sessions.set("chat", session))
    with pytest.raises(Erased):
        done(storage.save(checkpoint("canary", previous_checkpoint_id=last)))
    assert b"canary" not in bytes_under(root)
    assert "I like jazz" in run(bob, GREP, session="bobs")
    done(sessions.set("chat", session_with("a fresh start")))
    assert b"a fresh start" in bytes_under(root)


def test_the_manuals_example_passes(passes_the_four_checks):
    passes_the_four_checks("agent-framework.md")


def test_an_erasure_enters_the_folders_in_a_scope(desk, store, root):
    trial, connection = desk
    run(notes(store, "ann", connection), write("a.md", "Likes tea"))
    (inner := root / "ann/old/drafts").mkdir(parents=True)
    (inner / "b.md").write_text("Likes figs")
    assert (erase(trial, "ann")["partial"], [*root.iterdir()]) == (False, [])


@pytest.mark.parametrize("form", ["json", "msgpack"])
@pytest.mark.parametrize("hosted", [None, "conv_1"])
def test_a_conversation_that_the_service_keeps_makes_an_erasure_partial(form, hosted, desk, root):
    trial, connection = desk
    bare = af.FileSessionStore(root, serialization_format=form)
    store = govern(bare, name="sessions", subject="ann", connection=connection)
    done(store.set("chat", af.AgentSession(service_session_id=hosted)))
    result = erase(trial, "ann")
    assert (result["found"], result["partial"]) == (1, bool(hosted))


def test_a_damaged_checkpoint_makes_an_erasure_partial(desk, root):
    trial, connection = desk
    bare = af.FileCheckpointStorage(root)
    storage = govern(bare, name="runs", subject="ann", thread="order", connection=connection)
    done(storage.save(checkpoint("Likes tea")))
    [saved] = root.iterdir()
    saved.write_bytes(saved.read_bytes()[:-20])
    assert "too damaged" in (result := erase(trial, "ann"))["checked"]
    assert result["partial"]


def test_the_model_reads_that_a_line_awaits_review_and_approval_merges(connection, api):
    provider = notes(store := af.InMemoryAgentFileStore(), "ann", connection)
    said = "I like tea. I live in Leeds."
    assert "Not saved" not in run(provider, write("a.md", "Likes tea\n"), say=said)
    shown = run(provider, ("read_note", {}), write("a.md", f"Likes tea\n{ORDER}\n"))
    assert shown.endswith("awaits a person's review. Do not try it again.")
    assert "'a.md' written" not in shown
    run(provider, write("a.md", "Lives in Leeds\nLikes tea\n"), say=said)

    connection.attend()
    [promotion] = api.list("promotions", state="pending")
    api.post(f"promotions/{promotion['id']}/approve")
    connection.attend()
    assert done(store.read("ann/a.md")) == f"Lives in Leeds\nLikes tea\n{ORDER}\n"
