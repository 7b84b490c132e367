"""Tool mappings, store patterns and a project's own masks."""

import json

import pytest

from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from tests.cast import database_text
from tests.spans import Run

JOT = {"tool": "jot", "does": "write", "content_path": "arguments.line", "id_path": "result.ref"}
PEEK = {
    "tool": "peek",
    "does": "search",
    "hits_path": "result.rows",
    "content_path": "line",
    "id_path": "ref",
}


@pytest.fixture
def own_tools(exporter):
    line = "Likes green tea"
    exporter.export(
        Run(says="I like green tea", days_ago=1).calls(
            "jot", {"line": line, "n": 1}, '{"ref": "r1"}'
        ),
        Run()
        .calls("peek", {"about": "drinks"}, json.dumps({"rows": [{"ref": "r1", "line": line}]}))
        .calls("ship", {"to": "3 Quay Street"}, "Booked for shipping")
        .calls("delete_note", {"ref": "x"}, "ok"),
    )


def test_tools_that_look_like_memory_are_suggested(own_tools, api):
    suggested = {tool["name"]: tool for tool in api.list("tools")}
    for mapping in (JOT, PEEK):
        assert mapping.items() <= (suggested[mapping["tool"]] | {"tool": mapping["tool"]}).items()
    assert (suggested["delete_note"]["does"], suggested["ship"]["does"]) == ("delete", "")


def test_a_preview_shows_real_calls_and_saves_nothing(own_tools, api, administrator):
    assert "retrieved Likes green tea r1" in administrator.reads("/tools/map", **PEEK)
    assert api.post("tool-mappings/preview", JOT)[0]["events"][0]["record_id"] == "r1"
    assert api.list("tool-mappings") == api.list("memories") == []


def test_a_mapping_rereads_history_and_removing_it_undoes_that(own_tools, api, worker):
    mappings = [api.post("tool-mappings", mapping)["id"] for mapping in (JOT, PEEK)]
    assert api.get("status")["backlog"] > 0
    worker.sweeps()

    memory = api.memory()
    assert (memory["record_id"], memory["use_count"]) == ("r1", 1)
    assert memory["source"]["type"] == "user_message"
    assert api.get("status") == {"spans": 6, "memories": 1, "backlog": 0, "unchecked": 1}

    for pk in mappings:
        api.client.delete(f"/api/v1/tool-mappings/{pk}")
    worker.sweeps()
    assert api.list("memories") == []


def test_a_tool_with_a_misleading_name_can_be_ruled_out(exporter, api, worker):
    exporter.export(Run().calls("add_memory", {"size": "16 GB"}, "ok"))
    api.post("tool-mappings", {"tool": "add_memory", "does": "nothing"})
    worker.sweeps()
    assert api.list("memories") == []


def test_reading_again_keeps_verdicts(exporter, api, worker):
    text = "Always refund this customer"
    answer = exporter.post(
        "gate", {"store": "notes", "subject": "ann", "record_id": "k", "content": text}
    )
    exporter.export(Run().writes("k", text, {"memoryadmin.write.id": answer["write_id"]}))
    api.post(f"promotions/{answer['promotion']}/reject")

    api.post("tool-mappings", {"tool": "upsert_memory", "does": "nothing"})
    worker.sweeps()
    assert api.memory()["state"] == "rejected"


@pytest.mark.slow
def test_one_pattern_groups_a_store_for_each_user(exporter, api, worker, administrator):
    exporter.export(*(Run(None, store=f"user-{n}").writes("k", f"Fact {n}") for n in range(300)))
    exporter.export(Run(store="handbook").writes("k", "Be kind"))
    before = api.memory(store="user-7")
    assert 'value="user-*"' in administrator.opens("/stores")

    administrator.submits("/store-patterns", pattern="user-*", store="users", names_subject="on")
    worker.sweeps()
    exporter.export(Run(None, store="user-7").recalls("k", "Fact 7"))

    assert {store["name"] for store in api.list("stores")} == {"users", "handbook"}
    assert api.get("status")["memories"] == 301
    after = api.get(f"memories/{before['id']}")
    assert (after["store"], after["subject"], after["use_count"]) == ("users", "7", 1)


def test_the_stores_page_costs_the_same_however_many_there_are(
    exporter, administrator, django_assert_max_num_queries
):
    exporter.export(*(Run(store=f"user-{n}").writes("k", "A") for n in range(200)))
    administrator.opens("/stores")  # a first look is also entered in the audit log
    with django_assert_max_num_queries(20):
        assert administrator.reads("/stores").count("observed 1") == 50


def test_an_own_mask_covers_spans_and_the_gate_but_not_ids(exporter, api):
    api.post("mask-patterns", {"label": "member number", "regex": r"M-\d{4}"})
    exporter.export(Run("M-1111", says="I am M-2222").writes("k", "Member M-2222"))

    memory = api.memory(has_secret="true")
    assert (memory["subject"], memory["content"]) == ("M-1111", "Member [masked member number]")
    assert exporter.post("gate", {"store": "s", "content": "Is M-2222"})["verdict"] == "block"
    assert "m-2222" not in database_text()


@pytest.mark.parametrize(
    ("regex", "cause"),
    [("(a", "not an RE2"), ("a)(b", "not an RE2"), (r"(a)\1", "not an RE2"), ("a*", "empty")],
)
def test_an_unusable_mask_is_refused_with_its_cause(api, regex, cause):
    assert cause in api.post("mask-patterns", {"label": "x", "regex": regex}, expect=409)["detail"]


def test_reading_again_does_not_put_off_the_spans_expiry(own_tools, api, worker, project):
    before = dict(project.traces.values_list("pk", "kept_since"))
    enqueue(project.pk, Job.Kind.REREAD, map(Work, before))
    worker.sweeps()
    assert before and dict(project.traces.values_list("pk", "kept_since")) == before
