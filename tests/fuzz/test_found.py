"""Inputs that once raised."""

import json

import pytest

from tests.spans import Run


@pytest.mark.parametrize("odd", ["0x" + "f" * 5000, "9" * 400 + "+1j"], ids=["whole", "complex"])
def test_a_repr_with_a_number_too_large_to_handle_is_no_fault(exporter, faults, odd):
    result = f"[{{'id': {odd}, 'content': {odd}}}]"
    traceloop = {"traceloop.span.kind": "tool", "traceloop.entity.name": "save_memory"}
    given = json.dumps(
        {"input_str": f"{{'content': {odd}}}", "kwargs": {}, "tags": [], "metadata": {}}
    )
    run = Run().calls("search_memory", {"query": "tea"}, result)
    run.span("save_memory.tool", traceloop | {"traceloop.entity.input": given})
    exporter.export(run)
    assert faults.found == {}


@pytest.mark.parametrize(
    ("at", "status", "found"),
    [
        ("2001-01-01T00:00:00+23:59", 200, 1),
        ("2999-01-01T00:00:00-23:59", 200, 0),
        ("0001-01-01T00:00:00+23:59", 400, 0),
        ("9999-12-31T23:59:59-23:59", 400, 0),
    ],
)
def test_a_time_with_any_offset_is_used_or_refused(exporter, api, administrator, at, status, found):
    exporter.export(Run("ann").writes("k1", "Likes tea"))
    answer = api.client.get("/api/v1/memories", {"first_seen_after": at})
    assert (answer.status_code, len(answer.json().get("results", []))) == (status, found)

    page = administrator.reads(f"/subjects/{api.list('subjects')[0]['id']}/knowledge", at=at)
    assert ("outside the years" in page) == (status == 400)
