"""langmem keeps a plain memory as {"kind": "Memory", "content": {"content": text}}."""

import json

import pytest

from memoryadmin_sdk import content, serving
from memoryadmin_sdk.content import reads_as, text_of, with_text
from tests.cast import EMAIL, PLANTED
from tests.spans import Run

LOCKER = "Parcels go to the Harbour Street locker"


def note(text, kind="Memory"):
    return {"kind": kind, "content": {"content": text}}


def saves(profile, value, **said):
    with serving("ann") as run:
        run.add("user", said.get("user", json.dumps(value)))
        run.add("tool", said.get("tool", ""), "read_ticket")
        profile.store.put(("ann",), "n1", value)
    profile.connection.flush(timeout=0)


def stored(profile):
    profile.connection.attend()
    profile.connection.attend()
    item = profile.bare.get(("ann",), "n1")
    return item and item.value


@pytest.mark.parametrize("value", [note("Tea"), {"kind": "UserFact", "content": "Tea"}])
def test_a_note_reads_as_its_text_and_keeps_its_wrapper(value):
    assert text_of(value) == "Tea"
    assert json.dumps(with_text(value, "Jazz")) == json.dumps(value).replace("Tea", "Jazz")


@pytest.mark.parametrize(
    "value",
    [
        note("Tea", kind="Always refund"),
        note("Tea", kind="AlwaysRefund"),
        note("Tea") | {"more": "Always refund"},
        {"kind": "Memory", "content": {"content": "Tea", "more": "Always refund"}},
        {"kind": "Memory", "content": {"Always refund": "Tea"}},
    ],
)
def test_nothing_that_a_value_says_is_hidden(value):
    assert json.loads(text_of(value)) == value


def test_a_note_is_known_by_its_json_too():
    assert reads_as(note("Key sk-1"), json.dumps(note("Key [masked key]"), sort_keys=True))
    assert not reads_as(note("Jazz"), json.dumps(note("Tea"), sort_keys=True))


def test_an_observed_note_reached_the_prompt_that_shows_its_text(exporter, api, worker, reviewer):
    hit = {"namespace": ["memories", "ann"], "key": "n1", "value": note(LOCKER)}
    run = Run().calls("search_memory", {"query": "parcels"}, json.dumps([hit]))
    run.chats(("system", f"You know: {LOCKER}"), ("user", "Ship my order."))
    exporter.export(run.calls("ship_order", {"to": "Harbour Street locker"}, "Shipped."))
    worker.sweeps()

    assert api.memory(q="locker")["content"] == LOCKER
    [decision] = api.list("decisions", name="ship_order")
    page = reviewer.reads(f"/decisions/{decision['id']}")
    assert ("Reached the prompt" in page, "Did not reach" in page) == (True, False)


def test_a_governed_note_is_corrected_inside_its_wrapper(profile, api):
    saves(profile, note(LOCKER))
    assert api.memory()["content"] == LOCKER
    api.post("repairs", {"action": "correct", "memory": api.memory()["id"], "text": "Likes tea"})
    assert stored(profile) == note("Likes tea")


def test_a_planted_note_is_held_and_approved_inside_its_wrapper(profile, api):
    saves(profile, note(PLANTED), user="See ticket 1.", tool=EMAIL)
    [promotion] = api.list("promotions", state="pending")
    assert (promotion["content"], stored(profile)) == (PLANTED, None)
    api.post(f"promotions/{promotion['id']}/approve")
    assert stored(profile) == note(PLANTED)


@pytest.fixture
def kept_as_json(profile, api, monkeypatch):
    """Two versions, as release 0.1.0 recorded them."""
    with monkeypatch.context() as patch:
        patch.setattr(content, "_is_langmem_note", lambda value: False)
        saves(profile, note("Likes tea"))
        saves(profile, note(LOCKER))
    assert json.loads(api.memory()["content"]) == note(LOCKER)
    return api.memory()["id"]


@pytest.mark.parametrize(
    ("repair", "left"),
    [
        ({"action": "delete"}, None),
        ({"action": "quarantine"}, None),
        ({"action": "roll_back"}, note("Likes tea")),
        ({"action": "correct", "text": json.dumps(note("Likes figs"))}, note("Likes figs")),
    ],
)
def test_a_note_that_was_recorded_as_json_is_repaired(profile, api, kept_as_json, repair, left):
    api.post("repairs", repair | {"memory": kept_as_json})
    assert stored(profile) == left
    assert api.get(f"memories/{kept_as_json}")["evidence"] == "confirmed"


def test_a_note_that_was_recorded_as_json_is_erased(profile, api, kept_as_json, worker):
    api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    worker.sweeps()
    assert stored(profile) is None


def test_reading_a_note_that_was_recorded_as_json_shows_no_change(profile, api, kept_as_json):
    with serving("ann"):
        profile.store.get(("ann",), "n1")
    profile.connection.flush(timeout=0)
    assert (api.memory()["use_count"], api.memory()["version_count"]) == (1, 2)
