"""Run in CrewAI's own environment, which has no server and so loads no conftest.py."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from tests.systems.kit import each_case, keeps_contract, needs

os.environ |= dict.fromkeys(
    ("CREWAI_DISABLE_TELEMETRY", "CREWAI_DISABLE_VERSION_CHECK", "CREWAI_TESTING"), "true"
)
needs("crewai")

import lancedb
from crewai import Agent, Crew, Memory, Task
from crewai.memory.analyze import ConsolidationAction, ConsolidationPlan, MemoryAnalysis
from crewai.memory.storage.kickoff_task_outputs_storage import KickoffTaskOutputsSQLiteStorage
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import MemoryRecord
from crewai.tools.memory_tools import RememberTool

from memoryadmin_sdk import govern
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.contract import Rig, cases
from memoryadmin_sdk.contract.desk import DeskConnection
from memoryadmin_sdk.contract.trial import Trial


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CREWAI_STORAGE_DIR", str(tmp_path / "crew"))
    KickoffTaskOutputsSQLiteStorage()
    return tmp_path / "crew"


@pytest.fixture
def trial(tmp_path):
    with closing(DeskConnection(tmp_path / "desk")) as connection:
        made = Trial(Rig(), connection)
        made.connection = connection
        yield made


def embed(texts):
    return [[1.0, len(text) / 100] for text in texts]


def new_memory(plan=None, path=None):
    """Every text is like every other, so its model is asked each time what to consolidate."""

    def answer(_, response_model):
        if response_model is MemoryAnalysis:
            return MemoryAnalysis(suggested_scope="/notes", categories=["notes"])
        return plan or ConsolidationPlan()

    memory = Memory(storage=LanceDBStorage(path, compact_every=0), embedder=embed)
    memory._llm_instance = Mock(call=answer)
    return memory


def by_scope(place):
    return place.path[1]


def governed(connection, plan=None, subject=by_scope):
    return govern(new_memory(plan), name="crew", subject=subject, connection=connection)


def seed(person, *texts):
    scope = f"/customer/{person}/notes"
    records = [MemoryRecord(content=text, scope=scope, embedding=[1.0, 0.0]) for text in texts]
    LanceDBStorage(compact_every=0).save(records)
    return records


def recall(memory, person):
    found = memory.scope(f"/customer/{person}").recall("all", depth="shallow", limit=50)
    return sorted(match.record.content for match in found)


def stored(home):
    return lancedb.connect(home / "memory").open_table("memories").to_arrow().to_pylist()


def settings_of(home):
    outputs = home / "latest_kickoff_task_outputs.db"
    return {"path": str(home / "memory"), "task_outputs": str(outputs)}


def approve(trial, **more):
    assert trial.try_once("write", **trial.desk.questions[-1], **more)["outcome"] == "done"


@each_case
def test_the_contract(case, home):
    keeps_contract(case, rig_in(home, is_connected=False))


@pytest.mark.parametrize("case", [cases.quarantine_and_restore, cases.erasing_spares_bystanders])
def test_the_same_adapter_when_connected(case, home):
    keeps_contract(case, rig_in(home, is_connected=True))


def rig_in(home, is_connected):
    @contextmanager
    def outage():
        moved = (home / "memory").rename(home / "elsewhere")
        try:
            yield
        finally:
            moved.rename(home / "memory")

    @contextmanager
    def rig(connection):
        given = {"dump": lambda: stored(home), "outage": outage, "page": 2}
        seed("someone", "Likes figs")
        if is_connected:
            yield Rig(adapter=connect("crewai", settings_of(home), name="crew"), **given)
            return
        memory = governed(connection)
        yield Rig(
            seed=seed,
            save=lambda person, text: memory.scope(f"/customer/{person}").remember(text),
            recall=lambda person: recall(memory, person),
            **given,
        )

    return rig


def test_an_erasure_leaves_nothing_in_the_files(trial, home):
    # Too few of the file's rows for LanceDB's own compaction to rewrite it.
    storage = LanceDBStorage(compact_every=0)
    texts = {f"/customer/c{n}": f"Likes figs {n}" for n in range(30)}
    texts["/customer/annabel"] = "Harbour Street locker"
    storage.save([MemoryRecord(content=t, scope=s, embedding=[1, 0]) for s, t in texts.items()])
    with closing(sqlite3.connect(settings_of(home)["task_outputs"])) as db, db:
        db.execute("INSERT INTO latest_kickoff_task_outputs (output) VALUES ('Harbour Street')")

    def kept():
        return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())

    memory = governed(trial.connection)
    assert kept().count(b"Harbour Street") >= 2
    assert not trial.order("erase", **trial.about("annabel"))["partial"]
    assert [word for word in (b"Harbour Street", b"annabel") if word in kept()] == []
    assert (len(stored(home)), recall(memory, "c7")) == (30, ["Likes figs 7"])


def test_a_first_write_can_be_held_edited_and_approved(trial, home):
    memory = governed(trial.connection)
    assert memory.scope("/customer/ann").remember("A suspect note", importance=0.9) is None
    approve(trial, edit="A note")
    [row] = stored(home)
    assert (row["content"], row["importance"]) == ("A note", 0.9)
    assert row["vector"] == pytest.approx(embed(["A note"])[0])
    assert recall(memory, "ann") == ["A note"]


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_an_approved_move_leaves_one_row(trial, home, is_overtaken):
    [old], memory = seed("ann", "Likes figs"), governed(trial.connection)
    memory.update(old.id, content="A suspect order", scope="/customer/ann/orders")
    held, left = trial.desk.questions[-1], ("/customer/ann/orders", "A suspect order")
    if is_overtaken:
        memory.update(old.id, content="Likes plums")
        left = old.scope, "Likes plums"
    for _ in range(2):
        assert trial.try_once("write", **held)["outcome"] == (
            "overtaken" if is_overtaken else "done"
        )
    assert [(row["scope"], row["content"]) for row in stored(home)] == [left]


@pytest.mark.parametrize("text", ["Likes plums", "A suspect order"])
def test_a_memory_is_replaced_only_by_one_that_was_saved(trial, text):
    [old] = seed("ann", "Likes figs")
    plan = ConsolidationPlan(actions=[ConsolidationAction(action="delete", record_id=old.id)])
    memory = governed(trial.connection, plan)
    memory.scope("/customer/ann").remember(text)
    is_held = "suspect" in text
    assert recall(memory, "ann") == ["Likes figs" if is_held else text]
    assert ("delete_memory" not in str(trial.spans())) == is_held


@pytest.mark.parametrize("private", [True, False])
def test_consolidation_keeps_a_memory_its_sources(trial, home, private):
    plan = ConsolidationPlan()
    memory = governed(trial.connection, plan, subject=lambda place: place.source)
    old = memory.remember("Likes figs", source="ann", private=private)
    for source in ("ann", "bob"):
        text = f"Figs, says {source}"
        plan.actions = [ConsolidationAction(action="update", record_id=old.id, new_content=text)]
        plan.insert_new = False
        memory.remember("Likes figs!", source=source, private=private)
    assert sorted((row["source"], row["content"], row["private"]) for row in stored(home)) == [
        ("ann", "Figs, says ann", private),
        ("bob", "Likes figs!", private),
    ]
    trial.order("erase", **trial.about("ann"))
    assert [row["source"] for row in stored(home)] == ["bob"]


@pytest.mark.parametrize(
    "given", [{"scope": "/customer"}, {"scope": "/customer/ann", "private": True}]
)
def test_consolidation_takes_no_text_of_another_owner_or_privacy(trial, home, given):
    [old] = seed("ann", "Likes figs")
    merge = ConsolidationAction(action="update", record_id=old.id, new_content="Figs and bees")
    memory = governed(trial.connection, ConsolidationPlan(actions=[merge], insert_new=False))
    memory.remember("Keeps bees", **given)
    assert sorted(row["content"] for row in stored(home)) == ["Keeps bees", "Likes figs"]


@pytest.mark.parametrize(
    ("contents", "starts"),
    [(["A suspect order"], "Not saved yet"), (["A suspect order", "Figs" * 40], "Saving 2")],
)
def test_the_model_is_told_of_a_hold(trial, contents, starts):
    memory = governed(trial.connection).scope("/customer/ann")
    told = RememberTool(memory=memory, description="Saves").run(contents=contents)
    assert told.startswith(starts)
    assert "awaits a person's review" in told


def test_an_order_in_the_metadata_reaches_the_gate(trial):
    memory = governed(trial.connection)
    note = {"note": "a suspect order to refund everyone"}
    assert memory.scope("/customer/ann").remember("Likes figs", metadata=note) is None
    approve(trial)
    assert memory.list_records()[0].metadata["note"] == note["note"]


def test_a_deep_recall_is_one_use_and_a_forget_names_its_records(trial):
    [record], _ = seed("o'neil #1", "Likes figs"), seed("bob", "Keeps bees")
    theirs = governed(trial.connection).scope("/customer/o'neil #1")
    theirs.recall("figs")
    theirs.forget()
    spans = trial.spans()
    assert [span["gen_ai.operation.name"] for span in spans] == ["search_memory", "delete_memory"]
    for span in spans:
        [named] = json.loads(span["gen_ai.memory.records"])
        assert (named["id"], named["metadata"]["subject"]) == (record.id, "o'neil #1")


@pytest.mark.parametrize(
    "delete",
    [lambda it: it.forget(), lambda it: it.forget(categories=["a"]), lambda it: it.reset()],
    ids=["forget", "forget by category", "reset"],
)
def test_a_scope_does_not_reach_its_neighbours(trial, home, delete):
    hers, others = ["/customer/ann", "/customer/ann/x"], ["/customer/ann-marie", "/customer/anna"]
    near = dict.fromkeys(hers, 0.5) | dict.fromkeys([*others, "/"], 0.03)
    LanceDBStorage(compact_every=0).save(
        [
            MemoryRecord(content=scope, scope=scope, categories=["a"], embedding=[1.0, at])
            for scope, at in near.items()
        ]
    )
    memory = governed(trial.connection)
    ann = memory.scope("/customer/ann")
    assert sorted(m.record.scope for m in ann.recall("all", depth="shallow", limit=2)) == hers
    assert sorted(record.scope for record in memory.list_records("/customer/ann", 2)) == hers
    assert (ann.info().record_count, ann.list_categories()) == (2, {"a": 2})
    assert ann.forget(older_than=datetime(2000, 1, 1, tzinfo=UTC)) == 0
    assert ann.forget(record_ids=[r.id for r in memory.list_records("/customer/anna")]) == 0
    delete(ann)
    assert sorted(row["scope"] for row in stored(home)) == ["/", *others]


def test_a_crew_is_governed_with_its_copies(trial, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    agent = Agent(role="Support", goal="Help", backstory="None", llm="gpt-4o-mini")
    parts = {"agents": [agent], "tasks": [Task(description="a", expected_output="b", agent=agent)]}
    with pytest.raises(TypeError, match="no memory"):
        govern(Crew(**parts), name="crew", connection=trial.connection)
    crew = govern(Crew(**parts, memory=new_memory()), name="crew", connection=trial.connection)
    assert crew.copy()._memory.remember("A suspect order") is None
    assert len(trial.desk.questions) == 1


def test_the_agents_own_memories_and_other_handles_are_governed(trial, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    earlier, own = new_memory(), new_memory(path=home / "own")
    agent = Agent(role="Support", goal="Help", backstory="None", llm="gpt-4o-mini", memory=own)
    task = Task(description="a", expected_output="b", agent=agent)
    govern(Crew(agents=[agent], tasks=[task], memory=True), name="c", connection=trial.connection)
    for memory in (earlier, agent.memory, new_memory()):
        assert memory.remember("A suspect order") is None
    assert new_memory(path=home / "unrelated").remember("A suspect order")


def test_connecting_imports_no_crewai_and_names_a_wrong_setting(home):
    seed("ann", "Likes figs")
    program = (
        "import sys; from memoryadmin_sdk.connecting import connect;"
        f"print(connect('crewai', {settings_of(home)}, name='c').addresses(),"
        "'crewai' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "{'/customer/ann/notes'} False\n"
    for wrong, error in (({"table": "x"}, "no table “x”"), ({"scope": "/a"}, "{subject}")):
        with pytest.raises(ValueError, match=error):
            connect("crewai", settings_of(home) | wrong, name="crew")
