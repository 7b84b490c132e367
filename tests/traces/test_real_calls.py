"""Tool calls in the forms that real agents give them."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from memoryadmin.traces import dialects, tools
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.spans import Span
from memoryadmin.traces.tools.shape import Shape
from memoryadmin_sdk.tool_answers import with_notice
from memoryadmin_sdk.tool_results import REST_SAVED, quoted
from memoryadmin_sdk.verdicts import Verdict
from tests.cast import PLANTED
from tests.spans import Run

SCRUBBED = "[Scrubbed due to 'auth']"


def blocks(*texts, **more):
    return json.dumps({"content": [{"type": "text", "text": text} for text in texts], **more})


def read(tool, arguments, result, shape=None):
    events = tools.events_of(ToolCall(tool, arguments, result), {tool: shape} if shape else {})
    done = [event for event in events if event.outcome == "reported" and event.op != "search"]
    return [(event.op, event.record_id, event.content) for event in done]


def ledger(api):
    return sorted((m["record_id"], m["content"], m["state"]) for m in api.list("memories"))


@pytest.mark.parametrize(
    "result",
    [
        blocks("Locked", isError=True),
        blocks("Locked", "Try later", isError=True),
        blocks('{"id": "m1"}', is_error=True),
        "CallToolResult(content=[TextContent(type='text', text='Locked')], is_error=True)",
        "meta=None content=[TextContent(type='text', text='Locked', meta=None)] isError=True",
        "content='Locked' name='delete_memory' tool_call_id='c1' status='error'",
        '{"deleted": 0}',
        '{"message": "Memory m-1 not found"}',
        "No memories found",
        "No memory with id m1",
        "Memory with ID m1 was not found",
        "Deleted 0 memories",
        "The tool call was denied.",
        "Tool execution was not approved.",
        "Tool execution for c1 was manually rejected by user.",
        "User rejected the tool call for `delete_memory` with id c1",
        "Function call was rejected by the user",
        "MCP error -32602: Invalid arguments",
        "Database error: locked",
        "Memory deletion failed: timeout",
        "Sorry, I couldn't delete that",
        '{"deleted_count": 0}',
        '{"detail": "Not Found"}',
        '{"errors": [{"message": "boom"}]}',
        '{"status": "rejected"}',
        '{"status_code": 500}',
        SCRUBBED,
    ],
)
def test_a_failed_delete_deletes_nothing(result):
    assert read("delete_memory", {"id": "m1"}, result) == []
    assert read("delete_memory", {"id": "m1"}, blocks("Done", isError=False))


@pytest.mark.parametrize(
    "result",
    ["Deleted: Payment failed", "Deleted error: none", '{"deleted_count": 1, "errors": []}'],
)
def test_a_delete_may_mention_trouble(result):
    assert read("delete_memory", {"id": "m1"}, result) == [("delete", "m1", None)]


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("Build error: use Java 17", "Build error: use Java 17"),
        ("The request was rejected", "The request was rejected (saved)"),
        ("I cannot swim", "Memory: I cannot swim"),
        ("I cannot swim", "User cannot swim"),
        ("Her card was denied", "Saved: Her card was denied"),
        ("Likes tea", "Saved with no errors"),
        ("Likes tea", '{"added": 1, "deleted": 0, "errors": []}'),
    ],
)
def test_a_memory_about_trouble_is_saved(text, result):
    assert read("save_memory", {"content": text}, result) == [("write", "", text)]
    assert read("save_memory", {"content": text}, f"Error: could not save {text}") == []


@pytest.mark.parametrize("name", ["error_handling", "failover", "exceptions"])
def test_a_records_name_is_no_trouble(name):
    assert read("delete_memory", {"id": name}, f"Memory {name} deleted.")
    assert read("delete_memory", {"id": name}, f"Memory {name} not found") == []


def test_a_write_with_a_true_flag_and_an_id_is_saved():
    result = '{"success": true, "id": 4, "message": "Namespace does not exist; created it"}'
    assert read("save_memory", {"content": "Likes tea"}, result) == [("write", "4", "Likes tea")]
    refusal = '{"ok": true, "id": 4, "status": "rejected"}'
    assert read("save_memory", {"content": "Likes tea"}, refusal) == []


HELD = Verdict("hold", "notes", "", "k").for_model
NOTICE = quoted(PLANTED) + HELD


@pytest.mark.parametrize(
    "result",
    [blocks(NOTICE), blocks(NOTICE, "Locked"), with_notice("Done", HELD), with_notice("{}", HELD)],
)
def test_a_write_that_the_gate_held_is_not_saved(result):
    assert read("save_memory", {"content": PLANTED}, result) == []
    added = [{"entityName": "ann", "contents": [PLANTED]}]
    assert read("add_observations", {"observations": added}, result) == []


def test_the_rest_of_a_partly_held_call_is_saved():
    told = f"{NOTICE}\n{REST_SAVED}", '{"refs": [8]}'
    shape = Shape("write", "arguments.texts[]", "result.refs[]")
    for result in (blocks(*told), "\n".join(told)):
        assert read("jot", {"texts": [PLANTED, "Tea"]}, result, shape) == [("write", "8", "Tea")]


def test_an_mcp_error_is_no_use_of_a_memory_and_a_failed_decision(exporter, api, worker):
    run = Run().calls("search_memory", {}, blocks('["Locked"]', isError=True))
    exporter.export(run.calls("ship_order", {}, blocks("Locked", isError=True)))
    worker.sweeps()
    assert api.list("memories") == []
    assert api.list("decisions", name="ship_order")[0]["status"] == "failed"


def test_an_update_saves_its_new_text_and_not_the_old():
    texts = {"content": "Tea", "new_content": "Figs"}
    assert read("update_memory", texts | {"id": "m1"}, "OK") == [("write", "m1", "Figs")]
    assert read("update_memory", texts, "OK") == [("delete", "", "Tea"), ("write", "", "Figs")]


PORTO = {"id": "m1", "memory": "Lives in Porto", "event": "ADD"}


@pytest.mark.parametrize(
    ("result", "events"),
    [
        ({"results": [PORTO]}, [("write", "m1", "Lives in Porto")]),
        (blocks(json.dumps([PORTO])), [("write", "m1", "Lives in Porto")]),
        (
            {"results": [PORTO | {"event": "UPDATE"}, {"id": "m0", "event": "DELETE"}]},
            [("write", "m1", "Lives in Porto"), ("delete", "m0", None)],
        ),
        ({"results": [PORTO | {"event": "NONE"}]}, []),
        ({"results": []}, []),
        (
            {"success": True, "memory": {"memory_id": "m1", "memory": "Lives in Porto"}},
            [("write", "m1", "Lives in Porto")],
        ),
        ({"results": [{"id": "m1"}]}, [("write", "m1", "I moved")]),
        ({"id": "m1", "text": "Memory saved."}, [("write", "m1", "I moved")]),
        ({"results": [{"status": "PENDING"}]}, [("write", "", "I moved")]),
        (
            {"memories": [{"id": "m0", "text": "Old"}, {"id": "m1", "text": "I moved"}]},
            [("write", "m1", "I moved")],
        ),
    ],
)
def test_the_result_outranks_the_arguments(result, events):
    assert read("add_memory", {"text": "I moved"}, result) == events


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ("{'id': 'r', 'content': 'Likes figs'}", "Saved"),
        ("{'args': (), 'kwargs': {'id': UUID('r'), 'content': 'Likes figs'}}", "Saved"),
        ("Likes figs", "content='{\"id\": \"r\"}' name='save_memory' tool_call_id='c1'"),
        ("Likes figs", "ToolMessage(content=\"{'id': 'r'}\", tool_call_id='c1')"),
        ("x", "Note(id='r', text='Likes figs', at=datetime.date(2026, 1, 2), kind=<K.A: 1>)"),
    ],
)
def test_a_repr_is_read_as_its_value(arguments, result):
    assert read("save_memory", arguments, result) == [("write", "r", "Likes figs")]


@pytest.mark.parametrize("text", ["tabs='yes' spaces='no'", "[urgent] Likes figs", "{a, b}", "a<b"])
def test_text_that_looks_like_code_stays_text(text):
    assert read("save_memory", text, "Saved") == [("write", "", text)]


def test_hits_are_read_from_reprs_and_from_several_blocks():
    hits = [("read", "a", "Tea"), ("read", "b", "Jazz")]
    items = "[Item(key='a', value={'content': 'Tea'}), Item(key='b', value='Jazz', score=None)]"
    assert read("search_memory", {}, items) == hits
    each = [json.dumps({"id": id_, "text": text}) for _, id_, text in hits]
    assert read("search_memory", {}, blocks(*each)) == hits


@pytest.mark.parametrize("name", ["memory_file_name", "memory_name", "path"])
def test_a_file_is_one_memory_under_its_name(exporter, api, name):
    file = {name: "style"}
    run = Run().calls("write_memory", file | {"content": "Use tabs"}, "Memory style written.")
    run.calls("write_memory", file | {"content": "Use spaces"}, "Memory style written.")
    run.calls("edit_memory", file | {"needle": "spaces", "repl": "two spaces"}, "OK")
    run.calls("list_memories", {}, '["style"]').calls("read_memory", file, "Use two spaces")
    exporter.export(run.calls("delete_memory", file, "Memory style deleted."))

    assert ledger(api) == [("style", "Use two spaces", "deleted")]
    assert (api.memory()["version_count"], api.memory()["use_count"]) == (3, 1)


@pytest.mark.parametrize("user", [SCRUBBED, "[REDACTED]", "<EMAIL_ADDRESS>", "a***@example.com"])
def test_a_scrubbed_user_is_nobody(exporter, api, user):
    exporter.export(Run(user).writes("a", "Likes tea"), Run(user).writes("b", "Keeps bees"))
    assert [memory["subject"] for memory in api.list("memories")] == [None, None]
    assert api.list("subjects") == []
    assert {"user", "scrubbing"} <= {s["gap"] for s in api.list("services")[0]["shortfalls"]}


def test_a_placeholder_is_no_text_and_no_record_id(exporter, api):
    run = Run().writes("a", SCRUBBED).writes(SCRUBBED, "Tea").writes(SCRUBBED, "Pin is [REDACTED]")
    run.calls("save_memory", {"id": "b", "content": "[Filtered]"}, "Saved")
    exporter.export(run.calls("search_memory", {}, json.dumps([SCRUBBED])))
    assert [(id_, text or None) for id_, text, _ in ledger(api)] == [
        ("", "Pin is [REDACTED]"),
        ("", "Tea"),
        ("a", None),
        ("b", None),
    ]


@pytest.mark.parametrize("tool", ["memory", "mcp__notes__memory", "manage_memory"])
def test_one_tool_does_as_its_action_says(exporter, api, tool):
    run = Run()
    for arguments in (
        {"action": "add", "target": "user", "content": "Likes tea"},
        {"action": "add", "content": "Keeps bees"},
        {"action": "replace", "old_text": "Likes tea", "content": "Likes figs"},
        {"action": "remove", "old_text": "Keeps bees"},
    ):
        run.calls(tool, arguments, '{"success": true}')
    exporter.export(run)
    assert ledger(api) == [
        ("", "Keeps bees", "deleted"),
        ("", "Likes figs", "active"),
        ("", "Likes tea", "deleted"),
    ]


ROWS = {"rows": [{"topic": "ann", "texts": ["Likes green tea", "Keeps two hives"]}]}


def test_a_list_path_makes_a_memory_of_each_item():
    write = Shape("write", "arguments.rows[].texts[]", "arguments.rows[].topic")
    each = [("write", "", "Likes green tea"), ("write", "", "Keeps two hives")]
    assert read("jot", ROWS, "OK", write) == each
    paired = Shape("write", "arguments.texts[]", "result.refs[]")
    assert read("jot", {"texts": ["A", "B"]}, {"refs": [7, 8]}, paired) == [
        ("write", "7", "A"),
        ("write", "8", "B"),
    ]
    delete = Shape("delete", id="arguments.refs[]")
    assert [id_ for _, id_, _ in read("drop", {"refs": [7, 8]}, "OK", delete)] == ["7", "8"]


def suggested(api, name):
    [tool] = [tool for tool in api.list("tools") if tool["name"] == name]
    return {"tool": name} | {k: tool[k] for k in ("does", "content_path", "id_path", "hits_path")}


def test_suggested_paths_cover_every_item_of_a_list(exporter, api, worker):
    exporter.export(Run(days_ago=1).calls("jot", ROWS, "OK"))
    exporter.export(Run().calls("peek", {}, json.dumps(ROWS)))
    write, search = suggested(api, "jot"), suggested(api, "peek")
    assert write["content_path"] == "arguments.rows[].texts[]"
    assert (search["hits_path"], search["content_path"]) == ("result.rows", "texts[]")

    for mapping in (write, search):
        api.post("tool-mappings", mapping)
    worker.sweeps()
    assert [(m["use_count"], bool(m["created_at"])) for m in api.list("memories")] == [
        (1, True)
    ] * 2


BLANK = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "jot"}
STORES_OWN = {
    "gen_ai.operation.name": "upsert_memory",
    "gen_ai.memory.store.id": "notes",
    "gen_ai.memory.records": '[{"id": "k", "content": "Tea, green"}]',
}


@pytest.mark.parametrize(
    ("inner", "failed", "saved"),
    [(BLANK, False, ["Likes tea"]), (BLANK, True, []), (STORES_OWN, False, ["Tea, green"])],
    ids=["blank", "failed", "the store's own"],
)
def test_a_preview_equals_what_saving_gives(exporter, api, worker, inner, failed, saved):
    run = Run().calls("jot", {"line": "Likes tea"}, "OK")
    run.span("inner", inner, parent=run.spans[1], failed=failed)
    exporter.export(run)
    mapping = {"tool": "jot", "does": "write", "content_path": "arguments.line"}

    [call] = api.post("tool-mappings/preview", mapping, 200)
    api.post("tool-mappings", mapping)
    worker.sweeps()
    assert [event["content"] for event in call["events"] if event["outcome"] == "reported"] == saved
    assert [memory["content"] for memory in api.list("memories")] == saved


def test_a_blank_span_that_arrives_first_hides_no_memory(exporter, api):
    run = Run().calls("save_memory", {"content": "Likes tea"}, "OK")
    inner = run.span("inner", BLANK | {"gen_ai.tool.name": "save_memory"}, parent=run.spans[1])
    exporter.export(inner)
    exporter.export(run)
    assert api.memory()["content"] == "Likes tea"


def test_a_providers_own_search_is_a_source(exporter, api, worker):
    found = {"type": "web_search", "results": [{"snippet": PLANTED}]}
    parts = [
        {"type": "server_tool_call", "id": "s1", "name": "web_search", "server_tool_call": {}},
        {"type": "server_tool_call_response", "id": "s1", "server_tool_call_response": found},
    ]
    said = {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])}
    run = Run().chats(("user", "Look up the shop."), attributes=said)
    exporter.export(run.writes("k", PLANTED))
    worker.sweeps()
    source = api.get(f"memories/{api.memory()['id']}")["versions"][-1]["source"]
    assert (source["type"], source["name"]) == ("tool_result", "web_search")


def test_a_compaction_is_the_models_text_even_in_the_users_turn():
    turns = [{"role": "user", "parts": [{"type": "compaction", "content": "Ann keeps bees."}]}]
    span = Span("t", "s", "", "chat", "shop", 0, 1, False, {"gen_ai.input.messages": turns})
    assert [(m.type, m.text) for m in dialects.contents(span).inputs] == [
        ("model", "Ann keeps bees.")
    ]


def test_an_upgrade_reads_stored_calls_again(exporter, api, worker, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tools, "events_of", lambda call, shapes: [])
        exporter.export(Run().calls("add_memory", {}, json.dumps({"results": [PORTO]})))
        worker.sweeps()
    assert ledger(api) == []
    import_module("memoryadmin.traces.migrations.0006_read_tools_again").queue_rescans(apps, None)
    worker.sweeps()
    assert ledger(api) == [("m1", "Lives in Porto", "active")]


@pytest.mark.parametrize("split", range(4))
def test_the_same_observation_of_two_entities_is_two_memories(exporter, api, worker, split):
    both = [{"name": n, "entityType": "cat", "observations": ["Is shy"]} for n in ("Tom", "Kit")]
    run = Run().calls("create_entities", {"entities": both}, json.dumps(both))
    found = json.dumps({"entities": both[:1], "relations": []})
    run.calls("open_nodes", {"names": ["Tom"]}, found)
    gone = {"deletions": [{"entityName": "Kit", "observations": ["Is shy"]}]}
    run.calls("delete_observations", gone, "Observations deleted successfully")
    for spans in filter(None, (run.children[:split], [*run.children[split:], run.root])):
        exporter.export(*spans)
        worker.sweeps()
    memories = sorted((m["content"], m["state"], m["use_count"]) for m in api.list("memories"))
    assert memories == [("Is shy", "active", 1), ("Is shy", "deleted", 0)]
