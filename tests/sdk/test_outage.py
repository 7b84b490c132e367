import socket

import pytest

from memoryadmin.demo.agent import Turn
from memoryadmin.demo.story import recall
from memoryadmin_sdk import govern
from memoryadmin_sdk.adapters.langgraph.store import StoreAdapter
from tests.cast import PLANTED


@pytest.fixture
def cut_off(start_agent):
    """An agent whose server's port refuses connections."""
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        yield start_agent(url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")


def test_reads_go_on_and_writes_wait_even_across_a_restart(cut_off, start_agent, api):
    cut_off.bare_store.put(("memories", "ann"), "old", {"content": "Lives in Porto"})
    cut_off.plays(Turn("ann", "t", "Where do I live?", [recall("home"), "Porto."]))
    cut_off.hears("ann", "Likes tea")
    cut_off.reads_ticket("ann")
    assert cut_off.holds("ann") == ["Lives in Porto"]
    assert not cut_off.connection.flush(timeout=0)
    cut_off.close()

    restarted = start_agent()
    restarted.attends()

    assert restarted.holds("ann") == ["Likes tea", "Lives in Porto"]
    assert api.memory(q="porto")["use_count"] == 1
    assert api.memory(q="tea")["source"]["type"] == "user_message"
    assert api.memory(state="held")["content"] == PLANTED


def test_a_waiting_write_that_the_store_refuses_holds_up_no_other(
    cut_off, start_agent, monkeypatch
):
    cut_off.hears("ann", "Likes tea")
    cut_off.hears("bob", "Likes coffee")
    cut_off.close()
    write = StoreAdapter.write

    def refusing_ann(adapter, address, *rest):
        if "ann" in address:
            raise OSError("Her shelf is full.")
        write(adapter, address, *rest)

    with monkeypatch.context() as broken:
        broken.setattr(StoreAdapter, "write", refusing_ann)
        (restarted := start_agent()).attends()
        assert (restarted.holds("ann"), restarted.holds("bob")) == ([], ["Likes coffee"])
    restarted.attends()
    assert restarted.holds("ann") == ["Likes tea"]


def test_lines_appended_meanwhile_all_arrive(cut_off, start_agent, tmp_path):
    def notes(agent):
        return govern(tmp_path / "ann", name="notes", subject="ann", connection=agent.connection)

    notes(cut_off).mkdir()
    for line in ("Likes tea\n", "Has a cat\n"):
        with (notes(cut_off) / "facts.md").open("a") as file:
            file.write(line)
    cut_off.close()
    folder = notes(restarted := start_agent())
    restarted.attends()
    assert (folder / "facts.md").read_text() == "Likes tea\nHas a cat\n"


def test_a_waiting_write_that_is_outdated_may_be_made_again(cut_off, start_agent, tmp_path):
    seen = []

    def notes(agent):
        options = {"subject": "ann", "on_verdict": seen.append, "connection": agent.connection}
        return govern(tmp_path / "ann", name="notes", **options)

    notes(cut_off).mkdir()
    (notes(cut_off) / "drink").write_text("Likes tea")
    cut_off.close()
    (tmp_path / "ann" / "drink").write_text("Likes coffee")
    notes(restarted := start_agent())
    restarted.attends()

    assert "Do not try" not in seen[-1].for_model and "Read it again" in seen[-1].for_model
    assert (seen[-1].outcome, seen[-1].is_stale) == ("block", True)


def test_a_delete_cancels_the_write_that_waits(cut_off, start_agent):
    cut_off.hears("ann", "Likes tea", id="k")
    cut_off.store.delete(("memories", "ann"), "k")
    cut_off.close()
    assert start_agent().holds("ann") == []


def test_a_waiting_write_from_before_an_erasure_is_dropped(cut_off, start_agent, api, worker):
    cut_off.hears("ann", "Likes tea")
    cut_off.store.put(("memories", "ann"), "outside-any-run", {"content": "Likes jazz"})
    cut_off.close()
    api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    worker.sweeps()

    restarted = start_agent()
    restarted.attends()

    assert restarted.holds("ann") == []
    assert api.list("memories") == api.list("subjects") == []
