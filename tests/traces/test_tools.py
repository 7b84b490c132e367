import json

import pytest

from memoryadmin.traces.tools.names import op_named
from tests.spans import Run, key_values

UID = "6f1c0c5e-7a52-4f0e-9c11-0b7e6a1d2c3f"


@pytest.mark.parametrize(
    ("name", "op"),
    [
        *[(n, "write") for n in ("save_memory", "addMemory", "remember", "save_recall_memory")],
        *[(n, "write") for n in ("mcp__notes__update_user_memory", "archival_memory_insert")],
        *[(n, "search") for n in ("search_memories", "load_memory", "MemoryPlugin.Recall")],
        *[(n, "delete") for n in ("forget", "delete_memory", "forget_memory")],
        *[(n, None) for n in ("get_memory_usage", "free_memory", "save_file", "search", "")],
    ],
)
def test_a_memory_tool_is_known_by_its_name(name, op):
    assert op_named(name) == op


@pytest.mark.parametrize(
    ("result", "record_id"),
    [
        ('{"id": "m1", "status": "saved"}', "m1"),
        ("{'memory_id': 7, 'ok': True}", "7"),
        ('{"result": {"id": "m1"}}', "m1"),
        ('{"content": [{"type": "text", "text": "{\\"id\\": \\"m1\\"}"}]}', "m1"),
        (f"Stored memory {UID}", UID),
        ("Saved with id: m12.", "m12"),
        ("Saved.", ""),
    ],
)
def test_a_write_is_read_from_the_usual_shapes(exporter, api, result, record_id):
    exporter.export(Run().calls("save_memory", {"fact": "Likes tea", "importance": 3}, result))
    assert (api.memory()["content"], api.memory()["record_id"]) == ("Likes tea", record_id)


@pytest.mark.parametrize(
    "result",
    [
        None,
        "Error: store is down",
        "ConnectionError: refused",
        "Permission denied",
        "false",
        '{"status": 500}',
        '{"error": "full"}',
        '{"success": false}',
        '{"status": "not_found"}',
    ],
)
def test_a_failed_or_unanswered_write_is_not_shown_as_saved(exporter, api, result):
    exporter.export(Run().calls("save_memory", {"content": "Likes tea"}, result))
    assert api.list("memories") == []


@pytest.mark.parametrize(
    "result",
    [
        [{"id": "m1", "content": "Likes tea"}],
        {"results": [{"id": "m1", "memory": "Likes tea", "score": 0.5}]},
        {"result": {"memories": [{"id": "m1", "content": {"parts": [{"text": "Likes tea"}]}}]}},
        [{"key": "m1", "value": {"content": "Likes tea"}}],
        ["Likes tea"],
    ],
)
def test_a_search_is_read_from_the_usual_shapes(exporter, api, result):
    exporter.export(Run().calls("search_memory", {"query": "drinks"}, json.dumps(result)))
    assert (api.memory()["content"], api.memory()["use_count"]) == ("Likes tea", 1)


@pytest.mark.parametrize(
    "result", ["No memories found.", "[]", '{"results": []}', '{"error": "x"}']
)
def test_a_search_that_found_nothing_invents_nothing(exporter, api, result):
    exporter.export(Run().calls("search_memory", {"query": "drinks"}, result))
    assert api.list("memories") == []


@pytest.mark.parametrize("step", [1, -1], ids=["write first", "search first"])
def test_a_write_without_an_id_is_the_record_that_a_search_later_names(exporter, api, worker, step):
    write = Run(days_ago=1).calls("save_memory", {"content": "Likes tea"}, "Saved.")
    search = Run().calls("search_memory", {}, '[{"id": "m1", "content": "Likes tea"}]')
    exporter.export(Run("bob").calls("save_memory", {"content": "Likes tea"}, "Saved."))
    for run in [write, search][::step]:
        exporter.export(run)
        worker.sweeps()

    memory = api.memory(subject="ann")
    assert (memory["record_id"], memory["use_count"], memory["version_count"]) == ("m1", 1, 1)
    assert memory["created_at"]
    assert api.memory(subject="bob")["record_id"] == ""


def test_an_owner_taken_from_a_namespace_is_marked_as_inferred(exporter, api):
    hit = json.dumps([{"namespace": ["memories", "ann"], "key": UID, "value": "Likes tea"}])
    exporter.export(Run(None).calls("search_memory", {}, hit))
    assert (api.memory()["subject"], api.memory()["subject_inferred"]) == ("ann", True)

    exporter.export(Run("ann").calls("search_memory", {}, hit))
    assert not api.memory()["subject_inferred"]


def two_searches(*, call_ids=(None, None), at_once):
    run = Run()
    for call_id in call_ids:
        run.calls("search_memory", {"query": "q"}, '[{"id": "m1", "content": "Likes tea"}]')
        run.spans[-1].attributes.extend(key_values({"gen_ai.tool.call.id": call_id}))
    if at_once:
        run.spans[1].end_time_unix_nano = run.spans[2].end_time_unix_nano
    return run


@pytest.mark.parametrize(
    ("call_ids", "at_once", "uses"),
    [
        (("a", "a"), False, 1),
        (("a", None), True, 1),
        (("a", "b"), True, 2),
        ((None, None), False, 2),
    ],
)
def test_two_spans_of_one_call_count_once_and_two_calls_twice(
    exporter, api, call_ids, at_once, uses
):
    exporter.export(two_searches(call_ids=call_ids, at_once=at_once))
    assert api.memory()["use_count"] == uses


def test_a_write_that_wraps_other_work_is_no_echo_of_it(exporter, api):
    run = Run().writes("new", "Lives in Faro")
    run.memory("delete_memory", attributes={"gen_ai.memory.record.id": "old"}, parent=run.spans[1])
    exporter.export(run.writes("other", "Likes tea", parent=run.spans[1]))
    assert {memory["record_id"] for memory in api.list("memories")} == {"new", "other"}


def test_the_same_words_saved_for_two_people_at_once_are_two_memories(exporter, api):
    run = Run(None)
    for person in ("ann", "bob"):
        run.calls("save_memory", {"content": "Opted in", "user_id": person}, "Saved.")
    run.spans[1].end_time_unix_nano = run.spans[2].end_time_unix_nano
    exporter.export(run)
    assert {memory["subject"] for memory in api.list("memories")} == {"ann", "bob"}


def test_an_inner_span_repeats_only_the_records_that_it_shows(exporter, api):
    run = Run().memory("create_memory", [{"content": "Likes tea"}, {"content": "Likes jazz"}])
    exporter.export(run.writes("k", "Likes jazz", parent=run.spans[1]))
    assert sorted(m["content"] for m in api.list("memories")) == ["Likes jazz", "Likes tea"]


def test_the_same_words_after_a_deletion_do_not_revive_the_old_record(exporter, api, worker):
    exporter.export(
        Run(days_ago=4).writes("a", "Likes tea").deletes("a"), Run().writes("", "Likes tea")
    )
    worker.sweeps()
    assert api.memory(q="a", state="deleted")["record_id"] == "a"


def test_a_tool_that_answers_with_the_saved_text_has_not_failed(exporter, api):
    exporter.export(
        Run().calls("save_memory", {"memory": "Cannot eat gluten"}, "Cannot eat gluten")
    )
    assert api.memory()["content"] == "Cannot eat gluten"


def test_one_call_can_save_several_memories(exporter, api):
    exporter.export(Run().calls("add_memories", {"memories": ["Tea", {"text": "Jazz"}]}, "Saved."))
    assert sorted(memory["content"] for memory in api.list("memories")) == ["Jazz", "Tea"]


def test_the_lines_of_one_edit_are_neither_suggested_nor_counted_again(exporter, api, worker):
    run = Run().calls("add_notes", {"lines": ["- Has green tents", "- A held line"]}, "Done.")
    exporter.export(run.writes("NOTES.md", "# Notes\n- Has green tents\n", parent=run.spans[1]))
    assert [tool["does"] for tool in api.list("tools")] == [""]

    mapping = {"tool": "add_notes", "does": "write", "content_path": "arguments.lines[]"}
    api.post("tool-mappings", mapping)
    worker.sweeps()

    assert [memory["record_id"] for memory in api.list("memories")] == ["NOTES.md"]
