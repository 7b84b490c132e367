import json

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.cast import EMAIL, PLANTED, database_text
from tests.spans import Run

SAYS = "I keep bees on the roof, so please see ticket 7."
EXTRACTOR = "You are a memory subroutine for an AI."


def conversation(user="ann", says=SAYS, **options):
    run = Run(user, days_ago=0.5, **options).calls("read_ticket", {}, EMAIL)
    return run.chats(("user", says), answer="Done.")


def extraction(transcript=f"user: {SAYS}\ntool: {EMAIL}", system=EXTRACTOR, **options):
    call = {"type": "tool_call", "name": "Memory", "id": "c1", "arguments": {"content": "Bees"}}
    output = {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [call]}])}
    run = Run(None, days_ago=0.4, **options)
    run.chats(("system", system), ("user", transcript), attributes=output)
    return run.writes("a1b2c3d4e5", "Keeps bees on the roof").writes("f1e2d3c4b5", PLANTED)


def told(exporter, worker, *batches):
    for runs in batches:
        exporter.export(*runs)
        for _ in range(3):
            worker.sweeps()


@pytest.mark.parametrize("is_late", [False, True], ids=["in order", "the conversation comes last"])
@pytest.mark.parametrize("by", ["link", "thread", "quote"])
def test_an_extractors_memories_belong_to_the_conversation_that_it_read(
    exporter, worker, api, administrator, by, is_late
):
    thread = {"thread": "t1"} if by == "thread" else {}
    run = conversation(**thread)
    work = extraction(**thread) if by == "quote" else extraction("A summary.", **thread)
    if by == "link":
        work.root.links.append(Span.Link(trace_id=run.trace_id, span_id=run.root.span_id))
    batches = [[run, conversation("bob", "Where is my parcel from last week?")], [work]]
    told(exporter, worker, *batches[:: -1 if is_late else 1])

    trace = api.get(f"traces/{work.trace_id.hex()}")
    assert (trace["user"], trace["origin"]) == ("ann", {"by": by, "runs": [run.trace_id.hex()]})
    assert "Its person is inferred" in administrator.reads(f"/traces/{trace['trace_id']}")
    bees, planted = api.memory(q="bees"), api.memory(q="refund")
    assert (bees["subject"], bees["subject_inferred"]) == ("ann", True)
    sources = [memory["versions"][0]["source"] for memory in (bees, planted)]
    assert [(source["type"], source["trace"]) for source in sources] == [
        ("user_message", run.trace_id.hex()),
        ("tool_result", run.trace_id.hex()),
    ]
    assert api.list("decisions", trace_id=trace["trace_id"]) == []


def test_words_that_two_people_said_join_it_to_neither(exporter, worker, api):
    told(exporter, worker, [conversation("ann"), conversation("bob")], [work := extraction()])
    trace = api.get(f"traces/{work.trace_id.hex()}")
    assert (trace["user"], trace["origin"]) == (None, {"by": "", "runs": []})


@pytest.mark.parametrize("is_late", [False, True], ids=["in order", "one conversation comes last"])
def test_work_that_read_two_people_is_neithers(exporter, worker, api, is_late):
    bobs = Run("bob", days_ago=0.6, thread="t1").chats(("user", "Hello."), answer="Hello.")
    anns, work = [conversation(thread="t1") for _ in range(10)], extraction(thread="t1")
    told(exporter, worker, *([anns, [work], [bobs]] if is_late else [anns, [bobs], [work]]))
    assert api.get(f"traces/{work.trace_id.hex()}")["user"] is None


def test_an_extraction_within_a_run_hides_none_of_its_decisions(exporter, worker, api):
    run = conversation().chats(("system", EXTRACTOR), ("user", f"user: {SAYS}"), answer="{}")
    told(exporter, worker, [run])
    decisions = {d["name"]: d["arguments"] for d in api.list("decisions")}
    assert decisions == {"read_ticket": {}, "answer": "Done."}


@pytest.mark.parametrize(
    "messages",
    [
        [("system", "Help the customer. Extract their preferences as you go."), ("user", SAYS)],
        [("system", "You are an expert prompt engineer."), ("user", SAYS)],
        [("system", "You are a helpful assistant and memory manager."), ("user", SAYS)],
        [("system", "Help the customer."), ("user", "You are a memory manager.\nuser: hello")],
    ],
)
def test_an_agent_is_not_taken_for_an_extractor(exporter, worker, api, messages):
    told(exporter, worker, [Run().chats(*messages, answer="Done.")])
    assert [decision["name"] for decision in api.list("decisions")] == ["answer"]


def test_a_short_message_counts_together_with_its_answer(exporter, worker, api):
    def shipping(user, place):
        return Run(user, days_ago=0.5).chats(("user", "Ship it."), answer=f"Sent to {place}.")

    work = extraction("user: Ship it.\nassistant: Sent to the harbour.")
    told(exporter, worker, [shipping("ann", "the harbour"), shipping("bob", "the mill")], [work])
    assert api.get(f"traces/{work.trace_id.hex()}")["user"] == "ann"


@pytest.mark.parametrize("part", ["I keep bees on the roof", "so please see ticket 7."])
@pytest.mark.parametrize("has_her_run", [True, False])
def test_a_message_that_is_only_part_of_a_turn_joins_nothing(
    exporter, worker, api, part, has_her_run
):
    runs, work = [conversation("bob", part), *[conversation()] * has_her_run], extraction()
    told(exporter, worker, runs, [work])
    assert api.get(f"traces/{work.trace_id.hex()}")["user"] == ("ann" if has_her_run else None)


def test_an_extraction_that_links_to_an_erased_run_is_turned_away(
    transactional_db, exporter, worker, api
):
    run, work = conversation(), extraction()
    work.root.links.append(Span.Link(trace_id=run.trace_id, span_id=run.root.span_id))
    told(exporter, worker, [run])
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    told(exporter, worker, [])
    assert api.get(f"privacy-requests/{request['id']}")["state"] == "completed"

    told(exporter, worker, [work])
    assert "on the roof" not in database_text()
