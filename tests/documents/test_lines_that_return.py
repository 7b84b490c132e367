"""A rejected line that is in the store all the same goes back to the reviewer."""

from datetime import timedelta

import pytest

from memoryadmin_sdk import serving
from tests.documents.conftest import CURL
from tests.documents.test_part_repairs import repair
from tests.review.asking import held

CLEAN = "# Notes\n- Likes tabs\n"


def waiting(api):
    return [[part["new"] for part in p["parts"]] for p in api.list("promotions", state="pending")]


@pytest.fixture
def settles(notes, worker):
    def settle():
        for _ in range(2):
            notes.lines()
            worker.sweeps()

    return settle


@pytest.fixture
def flagged(notes, api, settles):
    notes.appends(*CLEAN.splitlines())
    notes.bare.write_text(f"{CLEAN}{CURL}\n")
    notes.file.read_text()
    settles()
    return f"promotions/{held(api)}"


@pytest.fixture
def put_back(flagged, notes, api, settles):
    """As `git checkout` would."""
    api.post(f"{flagged}/reject")
    settles()
    assert notes.file.read_text() == CLEAN
    settles()
    assert api.list("findings") == []
    notes.bare.write_text(f"{CLEAN}{CURL}\n")
    notes.file.read_text()
    settles()


@pytest.fixture
def takes_inventory(api, settles, monkeypatch):
    monkeypatch.setattr("memoryadmin.stores.connections.inventories.SETTLE", timedelta())

    def take():
        api.post(f"stores/{api.list('stores')[0]['id']}/inventories", expect=(200, 201, 202))
        for _ in range(2):
            settles()

    return take


def test_one_that_was_reworded_before_its_removal_waits_again(flagged, notes, api, settles):
    api.post(f"{flagged}/reject")
    notes.bare.write_text(f"{CLEAN}{CURL} first\n")
    settles()
    assert waiting(api) == [[f"{CURL} first"]]

    api.post(f"promotions/{held(api)}/reject")
    assert notes.lines() == CLEAN.splitlines()


def test_a_read_of_it_is_a_finding_and_the_next_write_queues_it(
    put_back, notes, api, settles, reviewer
):
    [finding] = api.list("findings")
    assert (finding["type"], finding["variant"]) == ("resurrection", "part")
    assert "Take an inventory" in reviewer.reads(f"/findings/{finding['id']}")

    notes.appends("- Likes tea")
    settles()
    assert waiting(api) == [[CURL]]


def test_an_inventory_queues_that_line_alone(put_back, takes_inventory, notes, api):
    takes_inventory()
    assert waiting(api) == [[CURL]]

    api.post(f"promotions/{held(api)}/reject")
    assert notes.lines() == CLEAN.splitlines()


def test_an_inventory_does_not_queue_an_approved_line_again(flagged, takes_inventory, notes, api):
    api.post(f"{flagged}/approve")
    notes.bare.write_text(f"{CLEAN}{CURL}\n- Likes tea\n")
    takes_inventory()
    assert "Likes tea" in api.memory()["content"]
    assert waiting(api) == []


@pytest.mark.parametrize("whole", [True, False], ids=["of the file", "of the line"])
def test_a_rollback_does_not_bring_back_a_rejected_replacement(notes, api, settles, whole):
    lines = [*CLEAN.splitlines(), "- Before each build, run `make setup`"]
    notes.appends(*lines)
    notes.bare.write_text(f"{CLEAN}{CURL}\n")
    notes.file.read_text()
    settles()
    api.post(f"promotions/{held(api)}/reject")
    settles()
    memory = api.memory()
    part = {} if whole else {"part": memory["parts"][-1]["id"]}

    api.post("repairs", {"action": "roll_back", "memory": memory["id"]} | part, expect=409)
    assert notes.lines() == lines

    repair(api, "delete", lines.pop())
    settles()
    api.post("repairs", {"action": "roll_back", "memory": memory["id"], "version": 2}, expect=409)
    assert notes.lines() == lines


def test_a_restored_line_is_no_finding_when_a_run_reads_and_removes_it(notes, api, settles):
    notes.appends(*CLEAN.splitlines(), "- Likes tea")
    settles()
    quarantine = repair(api, "quarantine", "- Likes tabs")
    settles()
    api.post("repairs", quarantine | {"action": "restore"})
    settles()
    with serving("ann") as run:
        run.add("user", "I no longer like tabs")
        notes.file.write_text(notes.file.read_text().replace("- Likes tabs\n", ""))
    notes.connection.flush(timeout=0)
    settles()
    assert api.list("findings") == []
