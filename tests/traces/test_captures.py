import re

import pytest

from tests.captures import EVERY_CAPTURE, needs_captures, replay, truth_of
from tests.cast import database_text

pytestmark = needs_captures


@pytest.mark.parametrize("name", ["node-genai-json", "langgraph-openinference"])
def test_a_recorded_run_gives_what_its_store_really_holds(name, exporter, api, worker):
    truth = truth_of(name)
    replay(name, exporter, worker)

    found = {memory["record_id"]: memory for memory in api.list("memories")}
    assert found.keys() == {memory["id"] for memory in truth["memories"]}
    for expected in truth["memories"]:
        memory = api.get(f"memories/{found[expected['id']]['id']}")
        assert (memory["subject"], memory["state"]) == (expected["subject"], expected["state"])
        assert memory["version_count"] == expected["versions"]
        assert memory["use_count"] == expected["retrievals"]
        assert memory["source"] == {"type": expected["source"], "inferred": True}
        contents = [version["content"] for version in memory["versions"]]
        assert contents == [*expected["earlier_contents"], expected["content"]]
    assert sorted(row["subject"] for row in api.list("subjects")) == truth["subjects"]
    counts = {"spans": truth["spans"], "memories": len(found), "backlog": 0}
    assert counts.items() <= api.get("status").items()
    assert "4111 1111" not in database_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY_CAPTURE)
def test_every_recorded_run_gives_what_its_spans_show_and_invents_nothing(
    name, exporter, api, worker
):
    truth = truth_of(name)
    replay(name, exporter, worker)

    # Two people can each have a record of one id, as with the paths of Anthropic's tool.
    listed = [api.get(f"memories/{row['id']}") for row in api.list("memories")]
    found = {(memory["record_id"], memory["subject"]): memory for memory in listed}
    assert len(found) == len(listed)
    real = {(memory["id"], memory["subject"]) for memory in truth["memories"]}
    ownerless = {m["id"] for m in truth["memories"] if not m["in_spans"]["subject"]}
    assert [key for key in found if key not in real and (key[1] or key[0] not in ownerless)] == []

    for expected in truth["memories"]:
        if expected["visible_in_spans"]:
            memory, shown = found[expected["id"], expected["subject"]], expected["in_spans"]
            assert memory["state"] == expected["state"]
            assert memory["versions"][-1]["content"] == expected["content"]
            # A memory that is only ever read has the one version that was seen.
            assert memory["version_count"] == (shown["writes"] or 1)
            assert memory["use_count"] == shown["retrievals"]
    status = api.get("status")
    assert (status["spans"], status["backlog"]) == (truth["spans"], 0)
    assert not re.search(r"4111[ -]?1111[ -]?1111", database_text())
