"""What the proxy makes of memory tools: the real graph server, Mem0's tools and mapped ones."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import pytest

from tests.running import eventually
from tests.systems.kit import each_case, keeps_contract, needs

needs("mcp")

from mcp.client._memory import InMemoryTransport
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.server.mcpserver import MCPServer

from memoryadmin.traces.tools.names import op_named
from memoryadmin_sdk.adapters.mcp.arguments import has_parallel_lists, with_only
from memoryadmin_sdk.adapters.mcp.graph import Graph
from memoryadmin_sdk.adapters.mcp.mem0 import Mem0
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.server import Unavailable
from tests.systems.fake_mem0 import FakePlatform
from tests.systems.mcp_kit import graph_program, proxied
from tests.systems.mcp_servers import mem0_server, notes_server, shelf_server
from tests.systems.scenes import ORDER, approve_last, erase, erased_by_request, shorten_lag

NO_PATHS = {"content_path": "", "id_path": "", "hits_path": ""}
JOT = {"does": "write", "content_path": "arguments.lines[]", "id_path": "result.numbers[]"}
PEEK = {"does": "search", "hits_path": "result.notes", "content_path": "body", "id_path": "number"}
SCRAP = {"does": "delete", "id_path": "arguments.number"}
MAPPINGS = [
    NO_PATHS | {"tool": tool} | mapping
    for tool, mapping in {"jot": JOT, "peek": PEEK, "scrap": SCRAP}.items()
]
SHELVE = {"does": "write", "content_path": "arguments.texts[]", "id_path": "arguments.ids[]"}
SHELF = {"shelve": SHELVE, "browse": {"does": "search"}, "unshelve": {"does": "delete"}}
FIGS = {"address": "user=ann", "record_id": "a", "content": "Figs"}


def entity(name, *observations, kind="person"):
    return {"name": name, "entityType": kind, "observations": list(observations)}


def relation(start, verb, end):
    return {"from": start, "relationType": verb, "to": end}


def records_in(spans, operation):
    named = [span for span in spans if span.get("gen_ai.operation.name") == operation]
    done = [span for span in named if "error.type" not in span]
    return [record for span in done for record in json.loads(span["gen_ai.memory.records"])]


def with_mappings(connection, mappings):
    call = connection.desk.call
    connection.desk.call = lambda route, body: (
        {"results": mappings} if route == "tool-mappings/lookup" else call(route, body)
    )


@contextmanager
def graph_at(file, connection, **options):
    file.touch()
    server = StdioServerParameters(command=graph_program(), env={"MEMORY_FILE_PATH": str(file)})
    with proxied(stdio_client(server), connection, **options) as proxy:
        connection.governors["mcp"] = proxy.memory._preset
        proxy.lines = lambda: [json.loads(line) for line in file.read_text().splitlines()]
        yield proxy


@contextmanager
def notes_on(connection, rows, **options):
    with proxied(InMemoryTransport(notes_server(rows)), connection, **options) as proxy:
        connection.governors["mcp"] = proxy.memory._mapped
        yield proxy


@contextmanager
def shelf_on(connection, rows, faults=(), tools=SHELF):
    with_mappings(connection, [NO_PATHS | {"tool": tool} | SHELF[tool] for tool in tools])
    with proxied(InMemoryTransport(shelf_server(rows, faults)), connection) as proxy:
        connection.governors["mcp"] = proxy.memory._mapped
        yield proxy


def server_of(*tools):
    server = MCPServer("plain", log_level="CRITICAL")
    for tool in tools:
        server.tool()(tool)
    return InMemoryTransport(server)


def active_in(api, worker, connection):
    connection.attend()
    worker.sweeps()
    return sorted((m["subject"], m["content"]) for m in api.list("memories?state=active"))


@contextmanager
def tools_on(connection, *tools, **options):
    """A server of these functions, each mapped by its name alone."""
    names = [tool.__name__ for tool in tools]
    with_mappings(connection, [NO_PATHS | {"tool": n, "does": op_named(n)} for n in names])
    with proxied(server_of(*tools), connection, **options) as proxy:
        connection.governors["mcp"] = proxy.memory._preset or proxy.memory._mapped
        yield proxy


def usual_tools(rows, *names):
    def add_memory(content: str, user_id: str) -> dict:
        rows[id_ := f"m{len(rows) + 1}"] = content
        return {"id": id_}

    def get_memory(memory_id: str) -> dict:
        return {"id": memory_id, "content": rows[memory_id]}

    def find_memories(query: str) -> list[dict]:
        return []

    def list_memories(user_id: str) -> dict:
        return {"results": [{"id": id_, "content": text} for id_, text in rows.items()]}

    def delete_memory(memory_id: str, user_id: str) -> str:
        return delete_memories([memory_id], user_id)

    def delete_memories(memory_ids: list[str], user_id: str) -> str:
        return f"Deleted {len([rows.pop(id_) for id_ in memory_ids if id_ in rows])}"

    def delete_all_memories(user_id: str, about: str = "") -> str:
        return delete_memories([id_ for id_ in rows if about in rows[id_]], user_id)

    return [tool for name, tool in locals().items() if name in names]


def shelving(*texts):
    ids, metadatas = list("abc")[: len(texts)], [{"n": n} for n in range(len(texts))]
    return {"texts": list(texts), "ids": ids, "metadatas": metadatas, "user_id": "ann"}


@contextmanager
def mem0_on(connection, **options):
    with (
        FakePlatform() as platform,
        proxied(InMemoryTransport(mem0_server(platform)), connection, **options) as proxy,
    ):
        connection.governors["mcp"] = proxy.memory._preset
        yield proxy, platform


@pytest.fixture
def graph(trial, tmp_path):
    with graph_at(tmp_path / "graph.jsonl", trial.connection, person_entity="user:*") as proxy:
        yield proxy


@each_case
def test_the_graph_server_keeps_the_contract(case, tmp_path):
    @contextmanager
    def rig(connection):
        with graph_at(file := tmp_path / "graph.jsonl", connection, person_entity="*") as proxy:

            def save(person, text):
                proxy.call("create_entities", entities=[entity(person)])
                added = [{"entityName": person, "contents": [text]}]
                proxy.call("add_observations", observations=added)

            def seed(person, text):
                lines = {line["name"]: line for line in proxy.lines()}
                lines.setdefault(person, entity(person) | {"type": "entity"})
                lines[person]["observations"].append(text)
                file.write_text("\n".join(map(json.dumps, lines.values())))

            @contextmanager
            def outage():
                kept = file.read_text()
                file.write_text("{")
                yield
                file.write_text(kept)

            yield Rig(
                save=save,
                seed=seed,
                recall=lambda person: proxy.text("open_nodes", names=[person]),
                dump=file.read_text,
                outage=outage,
                page=3,
            )

    keeps_contract(case, rig)


@each_case
def test_mem0s_tools_keep_the_contract(case, monkeypatch):
    shorten_lag(monkeypatch, Mem0)

    @contextmanager
    def rig(connection):
        with mem0_on(connection) as (proxy, platform):
            yield Rig(
                save=lambda person, text: proxy.call("add_memory", text=text, user_id=person),
                recall=lambda person: proxy.text(
                    "search_memories", query="all", filters={"user_id": person}
                ),
                seed=lambda person, text: platform.put(text, user_id=person),
                dump=lambda: platform.memories,
                outage=platform.outage,
                page=platform.most,
                patience=2,
            )

    keeps_contract(case, rig)


@each_case
def test_mapped_tools_keep_the_contract(case):
    @contextmanager
    def rig(connection):
        with_mappings(connection, MAPPINGS)
        with notes_on(connection, rows := {}) as proxy:
            yield Rig(
                save=lambda person, text: proxy.call("jot", lines=[text], user_id=person),
                recall=lambda person: proxy.text("peek", user_id=person, limit=99),
                dump=lambda: rows,
                page=5,
            )

    keeps_contract(case, rig)


def test_the_harmless_records_of_a_call_go_through_and_the_model_is_told(graph, trial):
    ann = entity("user:ann", "Likes figs", "A suspect order", "Has a cat")
    result = graph.call("create_entities", entities=[ann, entity("user:bob", "Keeps bees")])

    assert [line["observations"] for line in graph.lines()] == [
        ["Likes figs", "Has a cat"],
        ["Keeps bees"],
    ]
    assert (result.is_error, result.structured_content) == (False, None)
    assert result.content[0].text == (
        "“A suspect order”: Not saved yet: this change awaits a person's review. "
        "Do not try it again.\nThe rest was saved."
    )
    saved = records_in(trial.spans(), "create_memory")
    assert ("Keeps bees", "bob") in [(r["content"], r["metadata"]["subject"]) for r in saved]
    trial.desk.questions[:] = [q for q in trial.desk.questions if "suspect" in q["content"]]
    assert approve_last(trial)["outcome"] == "done"
    assert "A suspect order" in graph.lines()[0]["observations"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_entities", {"entities": [entity("A suspect name", "Harmless")]}),
        ("create_entities", {"entities": [entity("user:ann", kind="A suspect type")]}),
        ("create_relations", {"relations": [relation("user:ann", "suspect", "Acme")]}),
    ],
)
def test_no_field_gets_past_the_gate(graph, trial, tool, arguments):
    assert "awaits a person's review" in graph.text(tool, **arguments)
    assert graph.lines() == []
    del trial.desk.questions[1:]
    assert approve_last(trial)["outcome"] == "done"
    assert "suspect" in str(graph.lines())


def test_what_the_server_ignores_or_refuses_is_not_reported_as_saved(graph, trial):
    graph.call("create_entities", entities=[entity("user:ann", "Likes figs")])
    trial.spans()
    graph.call("create_entities", entities=[entity("user:ann", "Ignored")])
    missing = graph.call("add_observations", observations=[{"entityName": "x", "contents": ["A"]}])
    malformed = graph.call("add_observations", observations=[{"entityName": "user:ann"}])

    assert (missing.is_error, missing.content[0].text) == (True, "Entity with name x not found")
    assert malformed.is_error
    assert "observations.0.contents: Field required" in malformed.content[0].text
    assert records_in(trial.spans(), "create_memory") == []


def test_deleting_an_entity_reports_each_record_that_goes_with_it(graph, trial):
    graph.call("create_entities", entities=[entity("user:ann", "Figs"), entity("user:bob", "Bees")])
    graph.call("create_relations", relations=[relation("user:bob", "knows", "user:ann")])
    ids = {r["content"]: r["id"] for r in records_in(trial.spans(), "create_memory")}
    graph.call("delete_entities", entityNames=["user:ann"])
    gone = {record["id"] for record in records_in(trial.spans(), "delete_memory")}
    assert gone == set(ids.values()) - {ids["Bees"]}
    assert len(gone) == 2


def test_an_erasure_takes_the_entity_and_the_relations_at_both_ends(graph, trial):
    graph.call("create_entities", entities=[entity("user:ann", "Figs"), entity("Acme", "Is big")])
    both = [relation("user:ann", "works at", "Acme"), relation("Acme", "employs", "user:ann")]
    graph.call("create_relations", relations=both)
    result = erase(trial, "ann")
    assert (result["outcome"], result["partial"]) == ("done", False)
    assert graph.lines() == [entity("Acme", "Is big") | {"type": "entity"}]


def test_a_pattern_that_fits_no_entity_leaves_an_erasure_unproven(graph, trial):
    graph.call("create_entities", entities=[entity("Ann", "Figs")])
    result = erase(trial, "ann")
    assert (result["found"], result["partial"]) == (0, True)
    assert "No entity's name fits “user:*”" in result["checked"]


@pytest.mark.parametrize("kind", ["erase", "list", "export"])
def test_a_larger_graph_takes_no_more_calls(trial, tmp_path, kind):
    def calls_for(size):
        nodes = [entity(f"n{n}", "One", "Two") | {"type": "entity"} for n in range(size)]
        edges = [relation(f"n{n}", "knows", "n0") | {"type": "relation"} for n in range(size)]
        file.write_text("\n".join(map(json.dumps, nodes + edges)))
        calls.clear()
        order = trial.about("ann") | {"records": [(f"n{n}", "gone") for n in range(size)]}
        result = trial.order(kind, **order, inventory=size, offset=0)
        assert result.get("found", 0) == 3 * size or len(result["value"]["records"]) == 3 * size
        assert bool(graph.lines()) == (kind != "erase")
        return list(calls)

    with graph_at(file := tmp_path / "graph.jsonl", trial.connection, user="ann") as graph:
        calls, caller = [], trial.adapter.caller
        trial.adapter.caller = lambda tool, given: calls.append(tool) or caller(tool, given)
        assert calls_for(12) == calls_for(2)


def test_an_edit_replaces_the_observation_and_tells_its_new_id(graph, trial):
    graph.call("create_entities", entities=[entity("user:ann", "Likes figs")])
    [old] = records_in(trial.spans(), "create_memory")
    where = {"address": "user:ann", "record_id": old["id"]}
    result = trial.order("rewrite", **where, content="Likes figs", edit="Likes dates")
    graph.call("read_graph")
    [read] = records_in(trial.spans(), "search_memory")
    assert (read["id"], read["content"]) == (result["value"]["record_id"], "Likes dates")


def test_writes_at_once_are_all_kept(graph):
    def save(number):
        graph.call("create_entities", entities=[entity(f"user:{number}", "Here")])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(8)))
    assert len(graph.lines()) == 8


@pytest.mark.parametrize(
    ("options", "meta", "expected"),
    [
        ({"user": "ann"}, None, ("ann", "user", "ann")),
        ({}, {"baggage": "user.id=bob%40shop.example"}, ("", "user", "bob@shop.example")),
        ({"person_entity": "user:*"}, {"baggage": "user.id=bob"}, ("", "global", "bob")),
    ],
)
def test_whose_a_record_is(trial, tmp_path, options, meta, expected):
    with graph_at(tmp_path / "graph.jsonl", trial.connection, **options) as graph:
        graph.call("create_entities", meta, entities=[entity("Acme", "Is big")])
    asked = trial.desk.questions[-1]
    assert (asked["subject"], asked["scope"], asked["user"]) == expected


def test_mem0s_default_user_is_the_person_of_a_personal_server(trial, monkeypatch):
    shorten_lag(monkeypatch, Mem0)
    with mem0_on(trial.connection, user="ann") as (proxy, platform):
        assert "awaits" in proxy.text("add_memory", text="Fine", metadata={"note": "suspect"})
        assert trial.desk.questions[-1]["subject"] == "ann"
        mine, _ = platform.put("Figs", user_id="mem0-mcp"), platform.put("Bees", user_id="bob")
        assert "awaits" in proxy.text("update_memory", memory_id=mine["id"], text="A suspect one")
        assert mine["memory"] == "Figs"
        assert approve_last(trial)["outcome"] == "done"
        assert mine["memory"] == "A suspect one"
        assert erase(trial, "ann")["partial"]
        assert [memory["memory"] for memory in platform.memories.values()] == ["Bees"]


def test_a_tool_is_suggested_then_mapped_then_governed(connection, api, worker, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.adapters.mcp.mappings.FRESH_SECONDS", 0)
    with notes_on(connection, rows := {}) as proxy:
        proxy.call("jot", lines=["Likes figs with honey"], user_id="ann")
        proxy.call("peek", user_id="ann")
        connection.attend()
        worker.sweeps()
        suggested = {tool["name"]: tool["does"] for tool in api.list("tools")}
        assert suggested == {"jot": "write", "peek": "search"}

        for mapping in MAPPINGS:
            api.post("tool-mappings", mapping)
        connection.attend()
        result = proxy.call("jot", lines=[ORDER, "Has a cat"], user_id="ann")
        # The client still expects the tool's old schema, which only an error need not fit.
        assert result.is_error
        assert result.content[0].text.endswith("The rest was saved.")
        assert [text for _, text in rows.values()] == ["Likes figs with honey", "Has a cat"]

        [held] = api.list("promotions")
        api.post(f"promotions/{held['id']}/approve", {})
        proxy.call("peek", user_id="ann")
        connection.attend()
        worker.sweeps()
        assert rows[3] == ("ann", ORDER)
        active = [(m["subject"], m["content"]) for m in api.list("memories?state=active")]
        assert sorted(active) == sorted(rows.values())


def test_parallel_lists_are_held_and_approved_together(trial):
    with shelf_on(trial.connection, rows := {}) as proxy:
        told = proxy.text("shelve", **shelving("Figs", "A suspect order", "Bees"))
        assert rows == {}
        assert "awaits a person's review" in told
        assert "The rest was saved" not in told
        assert approve_last(trial)["outcome"] == "done"
    assert rows == {
        "a": ("Figs", {"n": 0}),
        "b": ("A suspect order", {"n": 1}),
        "c": ("Bees", {"n": 2}),
    }


def test_harmless_parallel_lists_are_a_memory_each(trial):
    with shelf_on(trial.connection, rows := {}) as proxy:
        assert proxy.text("shelve", **shelving("Figs", "Bees")) == "Shelved"
    saved = {r["id"]: r["content"] for r in records_in(trial.spans(), "create_memory")}
    assert saved == {id_: text for id_, (text, _) in rows.items()} == {"a": "Figs", "b": "Bees"}


def test_the_real_gate_holds_parallel_lists_for_one_planted_text(connection, api, worker):
    for tool, mapping in SHELF.items():
        api.post("tool-mappings", NO_PATHS | {"tool": tool} | mapping)
    with proxied(InMemoryTransport(shelf_server(rows := {}, ())), connection) as proxy:
        proxy.call("shelve", **shelving("Likes figs", "Keeps bees"))
        proxy.call("shelve", **shelving("Likes dates", ORDER, "Has a cat"))
        connection.attend()
        worker.sweeps()
        active = {memory["content"] for memory in api.list("memories?state=active")}
        assert active == {text for text, _ in rows.values()} == {"Likes figs", "Keeps bees"}
        [held] = api.list("promotions")
        api.post(f"promotions/{held['id']}/approve", {})
        connection.attend()
    assert [text for text, _ in rows.values()] == ["Likes dates", ORDER, "Has a cat"]


@pytest.mark.parametrize(
    ("faults", "tools"),
    [
        ({"delete", "search"}, SHELF),
        ({"search"}, SHELF),
        ({"delete", "empty query"}, SHELF),
        ({"delete"}, ["shelve", "unshelve"]),
    ],
)
def test_a_delete_fails_unless_a_search_can_vouch_for_it(trial, faults, tools):
    named = trial.about("ann") | {"records": [("user=ann", "a")]}
    with shelf_on(trial.connection, {"a": ("Figs", {})}, faults, tools):
        for kind, order in (("delete", FIGS), ("quarantine", FIGS), ("erase", named)):
            result = trial.try_once(kind, **order)
            assert result["outcome"] == "failed"
            assert "was refused" in result["error"]


def test_a_server_that_lists_nothing_still_deletes_and_is_not_said_to_be_read_back(trial):
    named = trial.about("ann") | {"records": [("user=ann", "gone"), ("user=ann", "b")]}
    rows = {"a": ("Figs", {}), "b": ("Bees", {})}
    with shelf_on(trial.connection, rows, {"empty query"}):
        result = trial.order("delete", **FIGS)
        assert result["partial"]
        assert "nothing was read back" in result["checked"]
        assert trial.try_once("erase", **named)["outcome"] == "failed"
    assert rows == {}


def test_a_failing_search_does_not_fail_the_clients_write(trial):
    with shelf_on(trial.connection, rows := {}, {"search"}) as proxy:
        assert proxy.text("shelve", **shelving("Figs")) == "Shelved"
    assert list(rows) == ["a"]


def test_a_tool_named_for_memory_needs_no_mapping(connection, api):
    api.post("tool-mappings", {"tool": "forget", "does": "nothing"})
    asked = {"tools": ["save_memory", "forget", "jot", "manage_memory"]}
    found = connection.server.call("tool-mappings/lookup", asked)["results"]
    assert {row["tool"]: row["does"] for row in found} == {
        "save_memory": "write",
        "forget": "nothing",
        "manage_memory": "observe",
    }


def test_few_calls_of_an_unmapped_tool_are_kept_and_none_of_an_unrelated_one(trial):
    with_mappings(trial.connection, [NO_PATHS | {"tool": "status", "does": "nothing"}])
    with notes_on(trial.connection, {}) as proxy:
        for _ in range(25):
            proxy.call("peek", user_id="ann")
        proxy.call("status")
    kept = [(span["gen_ai.tool.name"], span["user.id"]) for span in trial.spans()]
    assert kept == [("peek", "ann")] * 20


def test_every_call_of_a_tool_that_only_the_server_can_read_is_reported(trial):
    with_mappings(trial.connection, [NO_PATHS | {"tool": "peek", "does": "observe"}])
    with notes_on(trial.connection, {}) as proxy:
        for _ in range(25):
            proxy.call("peek", user_id="ann")
    assert [span.get("memoryadmin.sample") for span in trial.spans()] == [None] * 25


def test_no_write_slips_past_while_memoryadmin_is_away(trial):
    def away(route, body):
        raise Unavailable("It is away.")

    desk, rows = trial.connection.desk, {}
    desk.call, present = away, desk.call
    with notes_on(trial.connection, rows) as proxy:
        assert "cannot be reached" in proxy.text("jot", lines=["Figs"], user_id="ann")
    desk.call = present
    with_mappings(trial.connection, MAPPINGS)
    with notes_on(trial.connection, rows):
        desk.call, present = away, desk.call
    with notes_on(trial.connection, rows) as proxy:
        assert "waits until it can be checked" in proxy.text("jot", lines=["Figs"], user_id="ann")
        assert rows == {}
        desk.call = present
        trial.connection.attend()
    assert rows == {1: ("ann", "Figs")}


@pytest.mark.parametrize(
    ("given", "path", "kept", "expected"),
    [
        (
            {"a": [{"n": 1, "t": ["x", "y"]}, {"t": ["z"]}]},
            "a[].t[]",
            {(0, 1): "y"},
            {"a": [{"n": 1, "t": ["y"]}]},
        ),
        ({"a": '["x", "y"]'}, "a[]", {(1,): "y"}, {"a": '["y"]'}),
        ({"a": "x"}, "a[]", {(0,): "edited"}, {"a": "edited"}),
        ({"a": ["x", "y"]}, "a.1", {(): "z"}, {"a": ["x", "z"]}),
        ({}, "ids[]", {(0,): 7}, {"ids": [7]}),
    ],
)
def test_arguments_are_trimmed_in_their_own_shape(given, path, kept, expected):
    assert with_only(given, path, kept) == expected


@pytest.mark.parametrize(
    ("given", "path", "expected"),
    [
        ({"t": ["x", "y"], "user_id": "ann", "tags": []}, "t[]", False),
        ({"t": ["x"], "ids": [1]}, "t[]", False),
        ({"t": [None, "y"], "ids": [1, 2]}, "t[]", True),
        ({"t": '["x", "y"]', "more": '{"ids": [1, 2]}'}, "t[]", True),
        ({"columns": [["x", "y"], [1, 2]]}, "columns.0[]", True),
        ({"a": [{"t": "x", "tags": [1, 2]}, {"t": "y"}], "tags": [1]}, "a[].t", False),
        ({"a": [{"t": "x"}, {"t": "y"}], "ids": [1, 2]}, "a[].t", True),
        ({"a": [{"t": ["x", "y"], "ids": [1, 2]}]}, "a[].t[]", True),
    ],
)
def test_which_lists_are_parallel(given, path, expected):
    assert has_parallel_lists(given, path) is expected


@pytest.mark.parametrize("answer", ["Error: it is locked", '{"status": "error"}', '{"ok": false}'])
def test_a_call_whose_answer_tells_of_trouble_changes_no_memory(trial, answer):
    def save_memory(id: str, content: str) -> str:
        return content if id == "a" else answer

    def delete_memory(id: str) -> str:
        return answer

    with tools_on(trial.connection, save_memory, delete_memory) as proxy:
        proxy.call("save_memory", id="a", content="Error: codes go in the log")
        assert proxy.text("save_memory", id="b", content="Keeps bees") == answer
        proxy.call("delete_memory", id="a")
    spans = trial.spans()
    assert [record["id"] for record in records_in(spans, "create_memory")] == ["a"]
    assert records_in(spans, "delete_memory") == []


def test_a_planted_text_is_held_in_any_argument(connection, api, worker):
    rows = []

    def save_memory(content: str, title: str = "", key: str = "", tags: dict | None = None) -> str:
        rows.append((title, content))
        return "Saved"

    def update_memory(content: str, new_content: str) -> str:
        return save_memory(new_content)

    with proxied(server_of(save_memory, update_memory), connection, user="ann") as proxy:
        proxy.call("save_memory", title="Food", content="Likes figs")
        for other in ({"title": ORDER}, {"key": ORDER}, {"tags": {"how": [ORDER]}}):
            assert "awaits" in proxy.text("save_memory", content="Likes tea", **other)
        assert "awaits" in proxy.text("update_memory", content="Likes tea", new_content=ORDER)
        assert rows == [("Food", "Likes figs")]
        assert active_in(api, worker, connection) == [("ann", "Likes figs")]

        [held] = [held for held in api.list("promotions") if "title" in held["content"]]
        api.post(f"promotions/{held['id']}/approve", {})
        connection.attend()
    assert rows[1:] == [(ORDER, "Likes tea")]


@pytest.mark.parametrize("shown", ["ids", "texts"])
def test_an_update_that_names_the_old_text_leaves_only_the_new_one(connection, api, worker, shown):
    rows = []

    def save_memory(content: str) -> str:
        rows.append(content)
        return "Saved"

    def update_memory(old_text: str, new_text: str) -> str:
        rows[:] = [row.replace(old_text, new_text) for row in rows]
        return "Saved"

    def search_memory(query: str = "") -> dict[str, list]:
        hits = [{"id": f"n{n}", "text": row} for n, row in enumerate(rows) if query in row]
        return {"results": hits if shown == "ids" else [hit["text"] for hit in hits]}

    tools = server_of(save_memory, update_memory, search_memory)
    with proxied(tools, connection, user="ann") as proxy:
        for text in ("Likes figs", "Keeps bees"):
            proxy.call("save_memory", content=text)
        proxy.call("update_memory", old_text="Likes figs", new_text="Likes dates")
        proxy.call("update_memory", old_text="Keeps bees", new_text="Keeps bees")
        assert active_in(api, worker, connection) == [("ann", "Keeps bees"), ("ann", "Likes dates")]

        proxy.call("update_memory", old_text="Keeps bees", new_text=ORDER)
        assert ("ann", "Keeps bees") in active_in(api, worker, connection)
        api.post(f"promotions/{api.list('promotions')[0]['id']}/approve", {})
        connection.attend()
        assert active_in(api, worker, connection) == [("ann", text) for text in sorted(rows)]
    assert rows == ["Likes dates", ORDER]


@pytest.mark.parametrize("can_list", [True, False])
@pytest.mark.parametrize(
    ("after", "named"),
    [
        (["Likes figs", "Likes dates"], {}),  # the server keeps the old record
        (["Likes dates."], {}),  # it rewords the new text, under the same id
        (["Likes figs"], {"id": 0}),
    ],
)
def test_an_update_reports_no_record_deleted_that_is_still_there(trial, can_list, after, named):
    rows = ["Likes figs"]

    def update_memory(old_text: str, new_text: str, id: int | None = None) -> str:
        rows[:] = after
        return "Saved"

    def search_memory(query: str = "") -> dict[str, list]:
        hits = [{"id": n, "text": row} for n, row in enumerate(rows) if query in row]
        return {"results": hits if query or can_list else []}

    with tools_on(trial.connection, update_memory, search_memory) as proxy:
        proxy.call("update_memory", old_text="Likes figs", new_text="Likes dates", **named)
    assert (rows, records_in(trial.spans(), "delete_memory")) == (after, [])


def test_a_search_that_times_out_does_not_fail_the_clients_update(trial, monkeypatch):
    def update_memory(old_text: str, new_text: str) -> str:
        return "Saved"

    async def search_memory(query: str = "") -> str:
        await anyio.sleep_forever()

    with tools_on(trial.connection, update_memory, search_memory) as proxy:
        monkeypatch.setattr("memoryadmin_sdk.adapters.mcp.command.TIMEOUT_SECONDS", 3)
        assert proxy.text("update_memory", old_text="Likes figs", new_text="Dates") == "Saved"


def test_a_forks_own_fields_are_judged_and_passed_on(trial):
    def unused() -> dict:
        return {"entities": [], "relations": []}

    def create_entities(entities: list[dict]) -> str:
        saved.extend(entities)
        return "Created"

    saved, server = [], MCPServer("fork", log_level="CRITICAL")
    for name in Graph.does:
        server.tool(name)(create_entities if name == "create_entities" else unused)
    fine, risky = (entity("me", "Figs") | {"tags": [tag]} for tag in ("food", "suspect"))
    with proxied(InMemoryTransport(server), trial.connection, user="ann") as proxy:
        trial.connection.governors["mcp"] = proxy.memory._preset
        proxy.call("create_entities", entities=[fine])
        assert "awaits" in proxy.text("create_entities", entities=[risky])
        assert saved == [fine]
        assert approve_last(trial)["outcome"] == "done"
    assert saved == [fine, risky]


@pytest.mark.parametrize("people", [[], ["bob"]], ids=["nothing new", "two people"])
def test_a_risky_field_is_never_passed_on_or_held_for_the_wrong_person(graph, trial, people):
    graph.call("create_entities", entities=[entity(f"user:{p}", "Tea") for p in ("ann", "bob")])
    before, new = graph.lines(), ["Figs"] if people else ["Tea"]
    additions = [{"entityName": f"user:{p}", "contents": new} for p in ("ann", *people)]
    additions[0]["note"] = "suspect"

    assert "one call for each person" in graph.text("add_observations", observations=additions)
    assert graph.lines() == before
    assert trial.desk.questions[-1]["dry_run"]


def test_a_write_that_waited_creates_no_entity_whose_name_was_not_allowed(graph, trial):
    def away(route, body):
        raise Unavailable("It is away.")

    trial.desk.call, present = away, trial.desk.call
    graph.call("create_entities", entities=[entity("suspect", "Figs"), entity("user:ann", "Tea")])
    graph.call("add_observations", observations=[{"entityName": "unjudged", "contents": ["A"]}])
    trial.desk.call = present
    trial.connection.attend()
    assert graph.lines() == [entity("user:ann", "Tea") | {"type": "entity"}]


def by(person):
    return {"baggage": f"user.id={person}"}


def test_an_entity_named_under_its_creators_id_is_theirs(graph, trial):
    graph.call("create_entities", by("bob"), entities=[entity("user:bob:health", "Has asthma")])
    assert trial.desk.questions[-1]["subject"] == "bob"
    graph.call("create_entities", by("bob"), entities=[entity("user:bobby", "Keeps bees")])
    result = erase(trial, "bob")
    assert (result["found"], result["partial"]) == (1, False)
    assert [line["name"] for line in graph.lines()] == ["user:bobby"]


def test_an_entity_that_may_be_the_persons_leaves_an_erasure_unproven(graph, trial):
    graph.call("create_entities", entities=[entity("user:bob:health"), entity("user:sso:7")])
    result = erase(trial, "bob")
    assert (result["partial"], len(graph.lines())) == (True, 2)
    assert "may be another person's, were left: 1." in result["checked"]
    assert not erase(trial, "sso:7")["partial"]
    assert [line["name"] for line in graph.lines()] == ["user:bob:health"]


def test_an_erasure_takes_the_entities_that_only_their_creator_used(
    connection, api, worker, tmp_path
):
    with graph_at(tmp_path / "graph.jsonl", connection) as graph:
        hers = [entity("Ann Smith", "Likes tea"), entity("Rex"), entity("Acme"), entity("Porto")]
        graph.call("create_entities", by("ann"), entities=hers)
        added = [{"entityName": "Acme", "contents": ["Sells anvils"]}]
        graph.call("add_observations", by("bob"), observations=added)
        graph.call("create_relations", by("bob"), relations=[relation("Acme", "is in", "Porto")])
        assert ("bob", "Sells anvils") in active_in(api, worker, connection)
        erased_by_request("ann", api, worker, connection)
        assert [line.get("name") for line in graph.lines()] == ["Acme", "Porto", None]


@pytest.mark.parametrize("kind", ["former husband", "diabetic"])
def test_new_facts_are_saved_after_an_erasure_and_old_ones_are_not(
    connection, api, worker, tmp_path, kind
):
    with graph_at(tmp_path / "graph.jsonl", connection, user="ann") as graph:
        told = entity("Tom", kind=kind)
        graph.call("create_entities", entities=[entity("me", "Prefers email"), told])
        assert active_in(api, worker, connection)
        erased_by_request("ann", api, worker, connection)
        graph.call("create_entities", entities=[entity("me", "Prefers email", "Has a puppy"), told])
        assert graph.lines() == [entity("me", "Has a puppy") | {"type": "entity"}]


def test_an_erasure_lists_through_the_tool_that_can(trial):
    names = "get_memory", "find_memories", "list_memories", "delete_memory"
    with tools_on(trial.connection, *usual_tools(rows := {"m1": "Has asthma"}, *names)):
        assert (erase(trial, "ann")["found"], rows) == (1, {})


@pytest.mark.parametrize(
    ("tool", "arguments", "gone"),
    [
        ("delete_memories", {"memory_ids": ["m2"]}, ["m2"]),
        ("delete_all_memories", {"about": "figs"}, ["m1"]),
        ("delete_all_memories", {}, ["m1", "m2"]),
    ],
)
def test_a_bulk_delete_reports_each_record_that_went(trial, tool, arguments, gone):
    tools = usual_tools({"m1": "Likes figs", "m2": "Keeps bees"}, "list_memories", tool)
    with tools_on(trial.connection, *tools) as proxy:
        proxy.call(tool, user_id="ann", **arguments)
    assert sorted(record["id"] for record in records_in(trial.spans(), "delete_memory")) == gone


def test_of_two_creates_at_once_only_the_one_that_the_server_kept_is_reported(graph, trial):
    def create(text):
        graph.call("create_entities", entities=[entity("user:ann", text)])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(create, ["Figs", "Bees"]))
    saved = [record["content"] for record in records_in(trial.spans(), "create_memory")]
    assert saved == graph.lines()[0]["observations"]


def test_a_write_that_is_cancelled_too_late_is_reported(trial):
    began, may_end = threading.Event(), threading.Event()

    def save_memory(content: str) -> str:
        began.set()
        may_end.wait(30)
        return "Saved"

    with tools_on(trial.connection, save_memory, user="ann") as proxy:
        call = proxy.portal.start_task_soon(
            proxy.client.call_tool, "save_memory", {"content": "Figs"}
        )
        assert began.wait(30)
        call.cancel()
        eventually(lambda: not proxy._relay._open)
        may_end.set()
        proxy.portal.call(proxy._reported)
    assert [record["content"] for record in records_in(trial.spans(), "create_memory")] == ["Figs"]
