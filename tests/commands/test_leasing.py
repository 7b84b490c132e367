from datetime import timedelta

import pytest
import time_machine

from tests.cast import PLANTED

COPY = {"store": "support", "copy": "one"}


@pytest.fixture
def lease(exporter, api):
    """The first lease of an approved write."""
    answer = exporter.post("gate", COPY | {"content": PLANTED, "value": "v", "record_id": "k"})
    api.post(f"promotions/{answer['promotion']}/approve")
    return exporter.post("commands/lease", COPY)


def report(exporter, lease, outcome, expect=204, **result):
    results = [{"id": lease["commands"][0]["id"], "outcome": outcome, **result}]
    exporter.post("commands/report", COPY | {"token": lease["token"], "results": results}, expect)


def test_a_stalled_executor_loses_its_lease_and_its_say(exporter, api, lease):
    assert exporter.post("commands/lease", COPY)["commands"] == []

    with time_machine.travel(timedelta(minutes=1)):
        successor = exporter.post("commands/lease", COPY)
        report(exporter, lease, "done", expect=409)
        assert api.memory()["evidence"] == "ordered"
        report(exporter, successor, "done")

    assert api.memory()["evidence"] == "confirmed"


def test_a_failure_is_shown_masked_and_tried_again_later(exporter, api, lease):
    report(exporter, lease, "failed", error="no route to postgres://app:hunter2@db")

    [command] = api.list("commands", state="pending")
    assert command["error"] == "no route to postgres://app:[masked password]@db"
    with time_machine.travel(timedelta(seconds=5)):
        assert exporter.post("commands/lease", COPY)["commands"] == lease["commands"]


def test_a_member_cannot_attest_what_an_executor_should_confirm(api, lease):
    api.post(f"commands/{lease['commands'][0]['id']}/attest", expect=409)


def test_the_approved_write_of_a_retired_copy_becomes_a_manual_task(api, lease):
    api.post(f"copies/{api.list('stores')[0]['copies'][0]['id']}/retire")
    assert [command["copy"] for command in api.list("commands", state="pending")] == [None]


def test_an_agent_cannot_declare_a_durable_copy_gone(exporter, lease):
    exporter.post("commands/farewell", COPY, expect=403)


def test_a_retired_copy_that_returns_is_flagged(exporter, api, lease, administrator):
    [store] = api.list("stores")
    api.post(f"copies/{store['copies'][0]['id']}/retire")
    exporter.post("commands/lease", COPY)
    assert "came back" in administrator.reads(f"/stores/{store['id']}")
