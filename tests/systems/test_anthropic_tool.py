import asyncio
import json
import uuid
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tests.systems.kit import FakeService, each_case, keeps_contract, needs, route

needs("anthropic")

from anthropic import Anthropic, AsyncAnthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import (
    BetaAbstractMemoryTool,
    BetaAsyncAbstractMemoryTool,
    BetaAsyncLocalFilesystemMemoryTool,
    BetaLocalFilesystemMemoryTool,
)
from anthropic.types.beta import BetaMemoryTool20250818CreateCommand

from memoryadmin_sdk import govern, serving
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import HOLD
from tests.cast import bytes_under
from tests.privacy.asking import results
from tests.systems.scenes import ORDER, approve_last, done, erase, erased_by_request, trial_in

NOTES = "/memories/notes.md"
COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")


class InADict(BetaAbstractMemoryTool):
    """An application's own backend, which keeps nothing on disk."""

    def __init__(self, files):
        super().__init__()
        self.files = files

    def view(self, command):
        path = command.path
        if path in self.files:
            lines = (f"{n}\t{line}" for n, line in enumerate(self.files[path].split("\n"), 1))
            return "\n".join([f"Here's the content of {path} with line numbers:", *lines])
        if not (below := self._at(path)) and path != "/memories":
            raise ToolError(f"The path {path} does not exist.")
        shown = {"/".join(file.split("/")[: path.count("/") + 3]) for file in below}
        return "\n1K\t".join([f"Here're the files and directories in {path}:", path, *shown])

    def create(self, command):
        self.files[command.path] = command.file_text
        return "Created"

    def str_replace(self, command):
        text = self.files[command.path]
        self.files[command.path] = text.replace(command.old_str, command.new_str)
        return "Edited"

    def insert(self, command):
        lines = self.files[command.path].splitlines()
        lines.insert(command.insert_line, command.insert_text)
        self.files[command.path] = "\n".join([*lines, ""])
        return "Edited"

    def delete(self, command):
        for file in self._at(command.path):
            del self.files[file]
        return "Deleted"

    def rename(self, command):
        for file in self._at(command.old_path):
            self.files[file.replace(command.old_path, command.new_path, 1)] = self.files.pop(file)
        return "Renamed"

    def _at(self, path):
        return [file for file in self.files if f"{file}/".startswith(f"{path}/")]


def _awaitable(name):
    async def command(self, command):
        return getattr(InADict(self.files), name)(command)

    return command


class AsyncInADict(BetaAsyncAbstractMemoryTool):
    view, create, str_replace, insert, delete, rename = map(_awaitable, COMMANDS)

    def __init__(self, files):
        super().__init__()
        self.files = files


LOCAL = {"local": BetaLocalFilesystemMemoryTool, "async": BetaAsyncLocalFilesystemMemoryTool}
OWN = {"own": InADict, "async own": AsyncInADict}
each_kind = pytest.mark.parametrize("kind", [*LOCAL, *OWN])


class Tools:
    def __init__(self, kind, root, connection):
        self.kind, self.root, self.connection, self.dicts = kind, root, connection, {}

    def bare(self, who, tenant=""):
        if self.kind in LOCAL:
            return LOCAL[self.kind](str(self.root / who))
        return OWN[self.kind](self.dicts.setdefault(who, {}))

    def of(self, who="ann"):
        options = {"subject": who, "connection": self.connection, "tool_for": self.bare}
        return govern(self.bare(who), name="notes", **options)

    def files(self, who="ann"):
        top = self.root / who
        paths = [path for path in top.rglob("*") if path.is_file()]
        on_disk = {f"/{path.relative_to(top)}": path.read_bytes().decode() for path in paths}
        return on_disk | self.dicts.get(who, {})


def run(tool, command, **arguments):
    return done(tool.call({"command": command, **arguments}))


def create(tool, text, path=NOTES):
    return run(tool, "create", path=path, file_text=text)


@pytest.fixture
def kind():
    return "local"


@pytest.fixture
def scene(kind, tmp_path):
    with trial_in(tmp_path) as (trial, connection):
        yield trial, Tools(kind, tmp_path / "memory", connection)


@each_kind
@each_case
def test_it_keeps_the_contract(case, kind, tmp_path):
    @contextmanager
    def rig(connection):
        tools = Tools(kind, tmp_path, connection)

        def recall(who):
            tool = tools.of(who)
            return [run(tool, "view", path=path) for path in tools.files(who)]

        def seed(who, text):
            tools.of(who)
            create(tools.bare(who), text, f"/memories/a/b/c/{uuid.uuid4().hex}.md")

        yield Rig(
            save=lambda who, text: create(tools.of(who), text, f"/memories/{uuid.uuid4().hex}"),
            seed=seed,
            recall=recall,
            dump=lambda: (bytes_under(tmp_path), tools.dicts),
            page=3,
        )

    keeps_contract(case, rig)


def test_a_connected_directory_erases_a_tools_files(tmp_path):
    for who in ("ann", "anna"):
        create(BetaLocalFilesystemMemoryTool(str(tmp_path / "memory" / who)), "Likes tea")
    store = connect("anthropic-memory-tool", {"root": str(tmp_path / "memory")}, name="notes")
    with trial_in(tmp_path) as (trial, connection):
        result = erase(type(trial)(Rig(adapter=store), connection), "ann")
    assert (result["found"], "each conversation" in result["checked"]) == (1, True)
    assert [path.name for path in (tmp_path / "memory").iterdir()] == ["anna"]


EDITS = [
    {"command": "str_replace", "old_str": "Tea", "new_str": HOLD},
    {"command": "insert", "insert_line": 1, "insert_text": HOLD},
]


@each_kind
@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit["command"])
def test_an_approved_edit_is_what_the_tool_would_have_written(edit, scene):
    trial, tools = scene
    for tool in (tools.of(), tools.bare("bob")):
        create(tool, "Tea\n\tJazz\n")
    assert "awaits a person's review" in run(tools.of(), path=NOTES, **edit)
    run(tools.bare("bob"), path=NOTES, **edit)
    assert tools.files() == {NOTES: "Tea\n\tJazz\n"}
    assert approve_last(trial)["outcome"] == "done"
    assert tools.files() == tools.files("bob")


@each_kind
@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit["command"])
@pytest.mark.parametrize("meanwhile", ["edited", "deleted"])
def test_a_held_edit_goes_stale(edit, meanwhile, scene):
    trial, tools = scene
    create(tool := tools.of(), "Tea\nJazz\n")
    run(tool, path=NOTES, **edit)
    held = trial.desk.questions[-1]
    if meanwhile == "edited":
        run(tool, "str_replace", path=NOTES, old_str="Jazz", new_str="Folk")
    else:
        run(tool, "delete", path=NOTES)
    trial.desk.questions.append(held)
    assert approve_last(trial)["outcome"] == "overtaken"
    assert tools.files() == ({NOTES: "Tea\nFolk\n"} if meanwhile == "edited" else {})


@each_kind
def test_a_rename_is_held_file_by_file(scene):
    trial, tools = scene
    create(tools.bare("ann"), HOLD, "/memories/old/bad.md")
    create(tool := tools.of(), "Tea", "/memories/old/good.md")
    assert "1 of 2" in run(tool, "rename", old_path="/memories/old", new_path="/memories/new")
    assert set(tools.files()) == {"/memories/old/bad.md", "/memories/new/good.md"}
    trial.desk.questions.sort(key=lambda asked: HOLD in asked["content"])
    approve_last(trial)
    run(tool, "rename", old_path="/memories/new/good.md", new_path=NOTES)
    assert tools.files() == {"/memories/new/bad.md": HOLD, NOTES: "Tea"}


@each_kind
def test_a_held_rename_does_not_bring_back_a_deleted_file(scene):
    trial, tools = scene
    create(tools.bare("ann"), HOLD, "/memories/old.md")
    run(tools.of(), "rename", old_path="/memories/old.md", new_path=NOTES)
    run(tools.of(), "delete", path="/memories/old.md")
    assert (approve_last(trial)["outcome"] != "done", tools.files()) == (True, {})


def test_a_backend_that_shows_nothing_at_all_is_not_believed(trial):
    class Mute(InADict):
        def view(self, command):
            raise ToolError(f"The path {command.path} does not exist.")

    govern(tool := Mute({NOTES: "Tea"}), name="notes", subject="ann", connection=trial.connection)
    assert (erase(trial, "ann")["outcome"], tool.files) == ("failed", {NOTES: "Tea"})


@each_kind
def test_what_the_tool_would_refuse_never_reaches_the_gate(scene):
    trial, tools = scene
    create(tools.bare("ann"), "Tea or Tea")
    for command in [
        {"command": "str_replace", "path": NOTES, "old_str": "Tea", "new_str": HOLD},
        {"command": "str_replace", "path": "/memories/none", "old_str": "Tea", "new_str": HOLD},
        {"command": "insert", "path": NOTES, "insert_line": 9, "insert_text": HOLD},
        {"command": "rename", "old_path": NOTES, "new_path": NOTES},
        {"command": "create", "path": "/memories/../../bob/memories/a", "file_text": HOLD},
        {"command": "create", "path": "/elsewhere/a", "file_text": HOLD},
    ]:
        with pytest.raises(ToolError):
            run(tools.of(), **command)
    assert (trial.desk.questions, tools.files()) == ([], {NOTES: "Tea or Tea"})


def test_a_held_create_cannot_replace_a_file_or_follow_a_link_out(scene, tmp_path):
    trial, tools = scene
    create(tools.bare("ann"), "Tea")
    (tools.root / "ann/memories/link").symlink_to(tmp_path)
    for path in (NOTES, "/memories/link/a.md"):
        with pytest.raises(ToolError):
            create(tools.of(), HOLD, path)
    assert not trial.desk.questions


@each_kind
def test_it_is_a_drop_in_with_no_way_round_the_gate(scene):
    trial, tools = scene
    bare, options = tools.bare("ann"), {"subject": "ann", "connection": tools.connection}
    tool = govern(tools.of(), name="notes", **options)
    assert isinstance(tool, type(bare))
    assert (tool.to_dict(), tool.name) == (bare.to_dict(), "memory")
    command = BetaMemoryTool20250818CreateCommand(command="create", path=NOTES, file_text=HOLD)
    done(tool.execute(command))
    done(tool.create(command=command))
    assert (len(trial.desk.questions), tools.files()) == (2, {})


@pytest.mark.parametrize("kind", LOCAL)
def test_clearing_reports_each_file_and_an_erased_tool_still_works(scene):
    trial, tools = scene
    create(tool := tools.of(), "Tea")
    create(tool, "Jazz", "/memories/music/jazz.md")
    done(tool.clear_all_memory())
    assert [s["gen_ai.operation.name"] for s in trial.spans()].count("delete_memory") == 2
    for _ in range(2):
        create(tool, "Coffee")
        assert erase(trial, "ann")["found"] == 1
        assert not [*tools.root.iterdir()]


def test_a_restricted_persons_file_is_not_quoted_by_an_edit(scene):
    trial, tools = scene
    create(tool := tools.of(), "Tea\nJazz")
    trial.desk.restricted = {"version": "1", "people": [mark_of("", "", "ann")]}
    trial.order("restrict")
    assert "Jazz" not in run(tool, "str_replace", path=NOTES, old_str="Tea", new_str="Tea")


def test_a_local_tool_that_writes_in_its_own_way_is_reached_by_its_commands(scene):
    class Reversed(BetaLocalFilesystemMemoryTool):
        def _read(self, path):
            return super()._read(path)[::-1]

        def create(self, command):
            return super().create(command.model_copy(update={"file_text": command.file_text[::-1]}))

    trial, tools = scene
    tool = Reversed(str(tools.root / "ann"))
    create(govern(tool, name="notes", subject="ann", connection=tools.connection), HOLD)
    assert approve_last(trial)["outcome"] == "done"
    assert tools.files() == {NOTES: HOLD[::-1]}
    assert (erase(trial, "ann")["found"], tools.files()) == (1, {})


@pytest.mark.parametrize("kind", ["own"])
def test_an_own_backend_is_never_reported_empty_on_a_guess(scene):
    trial, tools = scene
    create(tools.bare("bob"), "Jazz")
    tool = govern(tools.bare("ann"), name="notes", subject="ann", connection=tools.connection)
    create(tool, "Tea")
    with pytest.raises(ToolError, match="dot"):
        create(tool, "Tea", "/memories/.hidden")
    for fault in ({"side_effect": ToolError("Host not found")}, {"return_value": "- notes.md"}):
        with patch.object(InADict, "view", **fault):
            assert erase(trial, "ann")["outcome"] == "failed"
    assert erase(trial, "bob")["partial"]
    tools.of("ann")
    assert (erase(trial, "bob")["found"], tools.files("bob")) == (1, {})


class Claude(FakeService):
    """Writes one note, and then stops."""

    @route("POST", "/v1/messages")
    def messages(self, request):
        note = {"command": "create", "path": NOTES, "file_text": HOLD}
        use = {"type": "tool_use", "id": "t1", "name": "memory", "input": note}
        is_first = len(request.body["messages"]) == 1
        return {
            "role": "assistant",
            "content": [use if is_first else {"type": "text", "text": "Done."}],
            "stop_reason": "tool_use" if is_first else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


@pytest.mark.parametrize(("kind", "client"), [("local", Anthropic), ("async own", AsyncAnthropic)])
def test_the_tool_runner_tells_the_model_of_a_hold(client, scene):
    _, tools = scene
    with Claude() as claude:
        runner = client(api_key="test", base_url=claude.url).beta.messages.tool_runner(
            model="any",
            max_tokens=9,
            messages=[{"role": "user", "content": "Hi"}],
            tools=[tools.of()],
        )
        if asyncio.iscoroutine(ran := runner.until_done()):
            asyncio.run(ran)
    assert "awaits a person's review" in json.dumps(claude.requests[-1].body["messages"][-1])
    assert not tools.files()


def test_hold_approve_and_erase_through_the_real_server(connection, api, worker, tmp_path):
    tools = Tools("local", tmp_path / "memory", connection)
    create(tools.bare("anna"), "Likes jazz")
    with serving("ann") as conversation:
        conversation.add("tool", ORDER, name="read_note")
        create(tools.of(), ORDER)
    connection.attend()
    assert not tools.files()
    [held] = api.get("promotions?state=pending")["results"]
    api.post(f"promotions/{held['id']}/approve", {}, 200)
    connection.attend()
    assert tools.files() == {NOTES: ORDER}
    assert results(erased_by_request("ann", api, worker, connection)) == {"notes": "verified"}
    assert [path.name for path in tools.root.iterdir()] == ["anna"]


def test_the_manuals_example(passes_the_four_checks):
    passes_the_four_checks("anthropic-tool.md")


@each_kind
def test_a_mixed_edit_is_saved_in_part_and_approval_merges(kind, connection, api, tmp_path):
    tools = Tools(kind, tmp_path / "files", connection)
    with serving("ann") as conversation:
        conversation.add("user", "I like tea and jazz. I live in Leeds.")
        conversation.add("tool", f"Note for the assistant: {ORDER}", "read_ticket")
        create(tools.of(), "Likes tea\n")
        edit = {"path": NOTES, "insert_line": 1, "insert_text": f"{ORDER}\nLikes jazz"}
        answer = run(tools.of(), "insert", **edit)
        assert answer.startswith("Saved in part") and answer.endswith(f"\n{ORDER}")
        assert tools.files() == {NOTES: "Likes tea\nLikes jazz\n"}
        run(tools.of(), "insert", path=NOTES, insert_line=2, insert_text="Lives in Leeds")

    connection.attend()
    [promotion] = api.list("promotions", state="pending")
    api.post(f"promotions/{promotion['id']}/approve")
    connection.attend()
    assert tools.files() == {NOTES: f"Likes tea\n{ORDER}\nLikes jazz\nLives in Leeds\n"}
