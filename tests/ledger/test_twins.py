from datetime import timedelta

import pytest

from tests.screen import Screen
from tests.spans import Run

ID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"


@pytest.fixture(autouse=True)
def listings_count_at_once(monkeypatch):
    monkeypatch.setattr("memoryadmin.stores.connections.inventories.SETTLE", timedelta(0))


def observed(exporter, worker, service, record_id, text, days_ago=1):
    """A tool's span, which names no store."""
    result = f'{{"id": "{record_id}"}}' if record_id else "Saved."
    run = Run(days_ago=days_ago).calls("save_memory", {"content": text}, result)
    exporter.export(run, service=service)
    worker.sweeps()


def lists(agent, api, worker, records):
    for key, text in records.items():
        agent.bare_store.put(("memories", "ann"), key, {"content": text})
    api.post(f"stores/{store(api, 'support')['id']}/inventories")
    for _ in range(3):
        agent.attends()
        worker.sweeps()


def store(api, name, provisional=False):
    [found] = [
        s for s in api.list("stores") if (s["name"], s["provisional"]) == (name, provisional)
    ]
    return found


def memories(api):
    return sorted((memory["store"], memory["content"]) for memory in api.list("memories"))


def erases(agent, api, worker):
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    for _ in range(4):
        worker.sweeps()
        agent.attends()
    return api.get(f"privacy-requests/{request['id']}")["state"]


@pytest.mark.parametrize("record_id", [ID, "tea", ""], ids=["generated id", "plain id", "no id"])
def test_a_store_that_is_observed_and_then_reached_under_its_name_is_one(
    agent, api, exporter, worker, record_id
):
    observed(exporter, worker, "support", record_id, "Likes tea")
    observed(exporter, worker, "support", "", "Was deleted unseen")
    lists(agent, api, worker, {record_id or "k": "Likes tea"})
    observed(exporter, worker, "support", "", "Likes figs", days_ago=0)

    assert [each["name"] for each in api.list("stores")].count("support") == 1
    assert [text for _, text in memories(api)] == ["Likes figs", "Likes tea", "Was deleted unseen"]
    assert api.memory(q="tea")["created_at"]
    assert erases(agent, api, worker) == "completed"


def test_a_name_alone_merges_nothing(agent, api, exporter, worker):
    observed(exporter, worker, "support", ID, "Likes tea")
    lists(agent, api, worker, {"k": "Likes figs"})
    assert store(api, "support", provisional=True)
    assert erases(agent, api, worker) == "in_stores"


def test_a_governed_read_joins_what_was_observed(agent, api, exporter, worker):
    observed(exporter, worker, "shop", ID, "Likes tea")
    agent.bare_store.put(("memories", "ann"), ID, {"content": "Likes tea"})
    agent.store.get(("memories", "ann"), ID)
    agent.attends()
    worker.sweeps()

    assert memories(api) == [("support", "Likes tea")]
    assert erases(agent, api, worker) == "completed"


def test_a_member_merges_twins(agent, api, exporter, worker, administrator):
    observed(exporter, worker, "shop", "", "Likes tea")
    lists(agent, api, worker, {"k": "Likes tea"})
    twin, real = store(api, "shop", provisional=True)["id"], store(api, "support")["id"]
    assert len(memories(api)) == 2

    api.post(f"stores/{real}/merge", {"into": twin}, expect=409)
    assert "Choose the store" in Screen(administrator, f"/stores/{twin}").presses("Merge").text
    told = administrator.submits(f"/stores/{twin}/merge", into=real)
    assert "Merged “shop” into “support”" in told

    assert memories(api) == [("support", "Likes tea")]
    assert "was merged into support" in administrator.reads(f"/stores/{twin}")
    assert erases(agent, api, worker) == "completed"


def test_what_the_surviving_store_never_showed_is_erased_by_hand(agent, api, exporter, worker):
    exporter.export(Run(store="kiosk").writes("paddle", "Wants a red paddle"))
    api.post(f"stores/{store(api, 'kiosk')['id']}/merge", {"into": store(api, "support")["id"]})

    assert erases(agent, api, worker) == "in_stores"
    [task] = api.list("commands", state="pending")
    api.post(f"commands/{task['id']}/attest")
    worker.sweeps()
    [request] = api.list("privacy-requests")
    results = {place["store"]: place["result"] for place in request["receipt"]["places"]}
    assert (results["kiosk"], results["support"]) == ("attested", "verified")
