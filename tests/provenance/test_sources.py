import pytest

from memoryadmin.demo.agent import Turn
from memoryadmin.demo.story import recall, remember
from memoryadmin_sdk import declaring
from tests.spans import Run

FACT = "The Ridge tent weighs two kilos and packs small"


def source_of(api, **query):
    return api.memory(**query)["versions"][-1]["source"]


@pytest.mark.parametrize("late", [False, True], ids=["in order", "the earlier run comes late"])
@pytest.mark.parametrize("seen", ["writes", "recalls"])
def test_a_source_is_found_in_the_subjects_earlier_runs(exporter, api, worker, seen, late):
    earlier = Run("ann", says="I keep bees on my roof", days_ago=2)
    later = getattr(Run("ann", days_ago=1), seen)("k", "Keeps bees on the roof")
    stranger = Run("bob", says="I keep bees on the roof", days_ago=1.5)
    for run in (later, stranger, earlier) if late else (earlier, stranger, later):
        exporter.export(run)
        worker.sweeps()

    source = source_of(api)
    assert (source["type"], source["trace"]) == ("user_message", earlier.trace_id.hex())


def test_an_observed_summary_links_to_its_parent_and_inherits_its_distrust(
    exporter, api, worker, reviewer
):
    first = Run("ann", days_ago=2).calls("browse", {}, FACT).writes("fact", FACT)
    second = Run("ann", days_ago=1).recalls("fact", FACT).writes("sum", "Ridge tent: two kilos")
    exporter.export(first, second)
    worker.sweeps()

    assert source_of(api, q="sum")["memories"] == [api.memory(q="fact")["id"]]
    page = reviewer.reads(f"/memories/{api.memory(q='sum')['id']}")
    assert "derives from a memory that came from tool result browse" in page


def test_the_gate_holds_what_derives_from_an_untrusted_tool(agent, api):
    agent.reads_ticket("ann", FACT, FACT, id="fact")
    api.put("policy", api.get("policy") | {"untrusted_tools": ["read_ticket"]})

    steps = [recall("tent"), remember("Ridge tent: two kilos, packs small"), "OK."]
    agent.plays(Turn("ann", "later", "Tidy up your notes.", steps))

    [promotion] = api.list("promotions")
    assert promotion["source"]["memories"] == [api.memory(q="fact")["id"]]


def test_what_the_agent_declares_is_not_inferred(agent, api):
    agent.hears("ann", "Likes tea", id="tea")
    with declaring("document", name="survey.pdf", derived_from=["tea"], kind="semantic"):
        agent.store.put(("memories", "ann"), "drinks", {"content": "Enjoys hot beverages"})
    agent.attends()

    source = source_of(api, q="drinks")
    assert (source["type"], source["name"], source["inferred"]) == ("document", "survey.pdf", False)
    assert source["memories"] == [api.memory(q="tea")["id"]]
