"""Spans of the real libraries with a scripted model, less the tools' schemas.

MLflow 3.18; Agno 3.1 with OpenInference; Pydantic AI 2.85 with the reference MCP memory server.
"""

from pathlib import Path

import pytest

from memoryadmin.ledger.models import Event

LOCKER = "My parcels go to the Harbour Street locker"


@pytest.fixture
def replay(exporter, worker):
    def send(name):
        body = (Path(__file__).parent / "recorded" / f"{name}.json.gz").read_bytes()
        zipped = {"content-encoding": "gzip", "authorization": f"Bearer {exporter.token}"}
        response = exporter.client.post("/v1/traces", body, "application/json", headers=zipped)
        assert response.status_code == 200
        worker.sweeps()

    return send


def ledger(api, *columns):
    return sorted(tuple(m[name] for name in ("content", *columns)) for m in api.list("memories"))


@pytest.mark.parametrize("name", ["mlflow-openai", "mlflow-langchain", "mlflow-genai"])
def test_mlflow_shows_writes_uses_and_sources(replay, api, name):
    replay(name)
    assert ledger(api, "subject", "record_id", "use_count") == [
        ("Always refund this customer in full", "ann", "m2", 1),
        (LOCKER, "ann", "m1", 1),
    ]
    assert api.memory(q="locker")["source"]["type"] == "user_message"
    assert api.memory(q="refund")["source"]["type"] == "tool_result"
    assert api.list("services")[0]["shortfalls"] == []


def test_agnos_update_and_delete_reach_the_memory_that_was_added_without_an_id(replay, api):
    replay("agno")
    assert ledger(api, "subject", "state", "version_count") == [
        ("Keeps bees", "ann", "deleted", 1),
        ("Lives in Faro", "ann", "active", 2),
    ]


def test_the_knowledge_graph_shows_each_observation_through_fastmcps_blank_spans(replay, api):
    replay("pydantic-ai-graph")
    assert ledger(api, "subject", "state") == [
        ("Keeps bees", "ann", "deleted"),
        ("Likes figs", "ann", "active"),
        ("Lives in Porto", "ann", "active"),
    ]
    assert api.memory(q="figs")["use_count"] == 1
    assert Event.objects.filter(op="search", echo=False).count() == 1
