import pytest

from tests.captures import bodies_of, needs_captures, truth_of
from tests.cast import database_text

pytestmark = needs_captures


@pytest.mark.parametrize("name", ["node-genai-json", "langgraph-openinference"])
def test_a_recorded_run_gives_what_its_store_really_holds(name, exporter, api, worker):
    truth = truth_of(name)
    headers = dict(truth["http"]["headers"])
    headers.pop("content-length", None)
    content_type = headers.pop("content-type")
    for body in bodies_of(name):
        response = exporter.client.post("/v1/traces", body, content_type, headers=headers)
        assert response.status_code == 200
    worker.sweeps()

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
    assert api.get("status") == {"spans": truth["spans"], "memories": len(found), "backlog": 0}
    assert "4111 1111" not in database_text()
