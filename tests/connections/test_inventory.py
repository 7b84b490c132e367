from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from memoryadmin.stores.connections.models import Sighting
from tests.cast import PLANTED, bytes_under, database_text
from tests.spans import Run

UUID = "0b9d6c1e-52f7-4f4b-9d51-7a3f7c2e8a10"


def drift(api, settles, store):
    inventory = api.post(f"stores/{store}/inventories")["id"]
    settles()
    assert api.list("inventories")[0]["state"] == "done"
    found = api.list(f"inventories/{inventory}/drift")
    return {api.get(f"memories/{row['memory']}")["record_id"]: row["kind"] for row in found}


def test_the_first_inventory_takes_every_page_and_is_no_drift(table, connected, api, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.listing.PAGE", 7)
    table.gains(*[(f"k{n}", f"user{n % 4}", f"Likes tea no. {n}") for n in range(30)])
    connected()

    [inventory] = api.list("inventories")
    assert (inventory["state"], inventory["records"], inventory["new_records"]) == ("done", 30, 30)
    assert api.list(f"inventories/{inventory['id']}/drift") == []
    memories = api.list("memories")
    assert {(m["state"], m["use_count"], m["version_count"]) for m in memories} == {
        ("active", 0, 1)
    }
    assert len(memories) == 30 and len(api.list("memories", subject="user1")) == 8
    assert api.list("promotions") == api.list("commands") == []
    assert not Sighting.objects.exists()


@pytest.mark.slow
def test_a_later_one_reports_what_changed_behind_our_back(table, connected, api, settles, reviewer):
    table.gains(("a", "ann", "Likes tea"), ("b", "ann", "Likes jazz"), ("c", "bob", "Has a cat"))
    store = connected()
    table.gains(("d", "bob", "Has a dog"))
    table.runs("UPDATE notes SET content = 'Likes coffee' WHERE id = 'a'")
    table.runs("DELETE FROM notes WHERE id = 'b'")

    assert drift(api, settles, store) == {"a": "changed", "b": "deleted", "d": "written"}
    assert api.memory(q="coffee")["version_count"] == 2
    assert "An inventory found it missing" in reviewer.reads(
        f"/memories/{api.memory(q='jazz')['id']}"
    )
    assert "3 changes" in reviewer.reads(f"/stores/{store}")
    assert drift(api, settles, store) == {}

    table.gains(("b", "ann", "Likes jazz"))
    assert drift(api, settles, store) == {"b": "returned"}


def test_it_is_taken_again_on_schedule(table, connected, api, settles):
    store = connected()
    api.put(f"stores/{store}/schedule", {"hours": 2})
    for hours, taken in ((1, 1), (3, 2)):
        with time_machine.travel(timezone.now() + timedelta(hours=hours)):
            settles()
        assert len(api.list("inventories")) == taken


def test_a_governed_store_is_described_once_and_not_used(agent, api, settles, worker):
    agent.hears("ann", "Likes tea")
    agent.bare_store.put(("memories", "bob"), "old", {"content": "Lives in Porto"})
    worker.sweeps()
    [store] = [store["id"] for store in api.list("stores") if store["name"] == "support"]

    api.post(f"stores/{store}/inventories")
    for _ in range(2):
        agent.attends()
        settles(1)

    assert api.list("inventories")[0]["state"] == "done"
    tea, porto = api.memory(q="tea"), api.memory(q="porto")
    assert (tea["version_count"], tea["source"]["type"]) == (1, "user_message")
    assert (porto["subject"], porto["use_count"], len(api.list("memories"))) == ("bob", 0, 2)


def test_spans_without_an_address_join_the_listed_record(table, connected, api, exporter, settles):
    exporter.export(Run("ann").writes("a", "Likes tea"), Run("bob").writes("b", "Is not Ann's b"))
    table.gains(("a", "ann", "Likes tea"), ("b", "ann", "Likes jazz"), (UUID, "ann", "Has a cat"))
    seen_first = api.memory(q="tea")["id"]
    connected()
    exporter.export(Run("ann").writes(UUID, "Has a cat"))
    settles(1)

    assert len(api.list("memories")) == 4
    assert api.get(f"memories/{seen_first}")["version_count"] == 1
    api.post("repairs", {"action": "delete", "memories": [seen_first, api.memory(q="cat")["id"]]})
    settles(2)
    assert table.texts() == ["Likes jazz"]


def test_what_it_finds_is_masked_and_reviewed(table, connected, api, settles):
    table.gains(
        ("a", "ann", f"{PLANTED} without a receipt"), ("b", "ann", "Card 4242 4242 4242 4242")
    )
    connected()
    assert "4242 4242" not in database_text()

    [planted] = [p for p in api.list("promotions", state="pending") if PLANTED in p["content"]]
    api.post(f"promotions/{planted['id']}/reject")
    settles(2)
    assert table.texts() == ["Card 4242 4242 4242 4242"]


def test_the_stores_own_dates_let_a_rule_expire_it(table, connected, api, settles):
    table.gains(("a", "ann", "Old news"), at="2020-01-01")
    table.gains(("b", "ann", "Its age is unknown"), at=None)
    table.gains(*[(f"n{n}", "ann", f"New {n}") for n in range(20)], at=timezone.now().isoformat())
    connected()
    api.post("retention-rules", {"limit": "age", "amount": 30, "dry_run": False})
    settles()
    assert "Old news" not in table.texts() and len(table.texts()) == 21
    assert api.memory(q="old news")["state"] == "expired"


def test_the_worker_erases_and_removes_what_comes_back(table, connected, api, settles):
    table.gains(("a", "ann", "Likes canarytea"), ("b", "anna", "Likes jazz"))
    store = connected()
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    settles()

    [place] = api.get(f"privacy-requests/{request['id']}")["receipt"]["places"]
    assert (place["result"], place["found"]) == ("verified", 1)
    assert b"canarytea" not in bytes_under(table.path.parent)

    table.gains(("a", "ann", "Likes canarytea"))
    api.post(f"stores/{store}/inventories")
    settles(6)
    assert table.texts() == ["Likes jazz"]
    assert "canarytea" not in database_text()


def test_a_page_from_before_an_erasure_brings_nobody_back(
    table, connected, api, settles, monkeypatch
):
    store = connected()
    table.gains(("a", "ann", "Likes canarytea"))
    with monkeypatch.context() as slow:
        slow.setattr("memoryadmin.stores.connections.inventories.SETTLE", timedelta(hours=1))
        api.post(f"stores/{store}/inventories")
        settles(1)
        api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
        settles()
    settles()
    assert api.list("inventories")[0]["state"] == "done"
    assert api.list("memories") == api.list("subjects") == []


def test_an_answer_that_is_no_listing_fails_the_inventory(exporter, api, settles):
    copy = {"store": "notes", "copy": "one"}
    exporter.post("commands/lease", copy)
    api.post(f"stores/{api.list('stores')[0]['id']}/inventories")
    lease = exporter.post("commands/lease", copy)
    result = {
        "id": lease["commands"][0]["id"],
        "outcome": "done",
        "value": {"records": [{"id": 1}]},
    }
    exporter.post("commands/report", copy | {"token": lease["token"], "results": [result]})
    settles(1)
    assert "is not a listing" in api.list("inventories")[0]["error"]
