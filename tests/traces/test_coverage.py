import pytest

from tests.spans import Run, request_of


def gaps(described):
    return {
        shortfall["gap"]: " ".join(shortfall["advice"]) for shortfall in described["shortfalls"]
    }


def test_a_service_that_shows_everything_has_no_gaps(exporter, api):
    exporter.export(Run(says="I like tea").writes("k", "Likes tea"))
    assert gaps(api.list("services")[0]) == {}
    assert gaps(api.get(f"stores/{api.list('stores')[0]['id']}")) == {}


def test_each_gap_comes_with_the_setting_of_the_services_own_dialect(exporter, api):
    run = Run(None, attributes={"openinference.span.kind": "CHAIN"})
    run.span("llm", {"openinference.span.kind": "LLM"})
    exporter.export(run)

    found = gaps(api.list("services")[0])
    assert found.keys() == {"content", "user", "writes"}
    assert "OPENINFERENCE_HIDE_INPUTS" in found["content"]
    assert "using_attributes" in found["user"]


def test_a_stores_page_says_what_its_memories_lack(exporter, api, administrator):
    exporter.export(Run(None).recalls("", "Likes tea"), Run().writes("k", None))
    page = administrator.reads(f"/stores/{api.list('stores')[0]['id']}")
    for lack in ("no text", "no person", "no record id", "no age"):
        assert f"{lack}: 1 of 2." in page


def test_onboarding_turns_green_on_the_first_accepted_span(exporter, administrator):
    assert "Waiting for the first span" in administrator.reads("/connect")
    bad = Run()
    bad.root.trace_id = b""
    exporter.export(bad)
    assert "all were rejected" in administrator.reads("/connect")
    assert "Its trace id is not 32 hex digits, or is all zeros. 1" in administrator.reads(
        "/coverage"
    )

    exporter.export(Run())
    assert "Connected: 1 span," in administrator.reads("/connect")


def saving():
    return Run(says="I like tea").writes("k", "Likes tea")


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("save_note", {"line": "Keeps bees"}, "Saved"),
        ("memory", {"action": "ponder", "about": "bees"}, "Done"),
        ("save_memory", {"what": "bees", "why": "hobby"}, "Saved"),
        ("search_memory", {"query": "hobby"}, "- Keeps bees\n- Has no car"),
        ("delete_entities", {"entityNames": ["Ann"]}, "Entities deleted successfully"),
    ],
)
def test_it_is_not_complete_while_a_likely_memory_tool_is_unread(
    exporter, api, administrator, worker, tool, arguments, result
):
    exporter.export(saving().calls(tool, arguments, result))
    page = administrator.reads("/coverage")
    assert f"are not read: {tool}." in page
    assert "complete" not in page
    assert not api.list("tools")[0]["is_read"]

    api.post("tool-mappings", {"tool": tool, "does": "nothing"})
    worker.sweeps()
    assert gaps(api.list("services")[0]) == {}


def test_a_tool_that_the_stores_own_span_explains_is_no_gap(exporter, api):
    run = Run(says="I like tea").calls("save_note", {"line": "Likes tea"}, "Saved")
    run.writes("k", "Likes tea", parent=run.spans[1])
    exporter.export(run.calls("search_memory", {"query": "cars"}, "No memories found."))
    assert gaps(api.list("services")[0]) == {}


def test_a_complete_service_has_a_next_step(exporter, administrator):
    exporter.export(saving())
    page = administrator.reads("/coverage")
    assert "complete" in page
    assert "store = govern(store" in page


def test_a_framework_whose_spans_show_no_memory_is_given_its_govern_line(exporter, api):
    request = request_of(Run(says="I like tea").spans)
    request.resource_spans[0].scope_spans[0].scope.name = "openinference.instrumentation.crewai"
    body, headers = request.SerializeToString(), {"authorization": f"Bearer {exporter.token}"}
    exporter.client.post("/v1/traces", body, "application/x-protobuf", headers=headers)
    assert 'govern(memory, name="crew"' in gaps(api.list("services")[0])["writes"]


def test_it_is_not_complete_while_retrievals_show_that_writes_are_missed(exporter, administrator):
    hits = [{"id": str(n), "content": f"Fact {n}"} for n in range(5)]
    exporter.export(saving(), Run(says="Hello").memory("search_memory", hits))
    page = administrator.reads("/coverage")
    assert "whose write no span shows: 5 of 6." in page
    assert "complete" not in page


def test_traces_without_memories_lead_to_tools(exporter, administrator):
    exporter.export(Run())
    assert "Say which tool saves memories" in administrator.reads("/connect")


def test_health_checks_hide_no_gap(exporter, api):
    def checks():
        return [Run(None, attributes={"gen_ai.operation.name": None}) for _ in range(20)]

    exporter.export(*checks())
    assert "content" in gaps(api.list("services")[0])
    exporter.export(Run(None, days_ago=0.1).writes("", None), *checks())
    assert gaps(api.list("services")[0]).keys() >= {"content", "user", "ids"}
