"""What a person's copy has of test suites and replays."""

import json
import uuid

from memoryadmin.privacy.models import Options
from tests.cast import text_of
from tests.privacy.test_copy import copy_after, reasons  # noqa: F401
from tests.privacy.test_portal import Visitor
from tests.spans import Run
from tests.suites.cases import MOVING, add, recorded, run


def test_it_has_their_cases_with_facts_and_results(api, copy_after):  # noqa: F811
    add(api, subject="ann")
    run(api, ["User resides in Porto"])
    add(api, name="Bob's", subject="bob", remember=["Plays the oboe"])
    add(api, name="A namesake's", subject="ann", tenant="acme", remember=["Keeps bees"])

    copy = copy_after(Run("ann"), secrets=["oboe", "bees", "Discounts"])

    [case] = copy["test_cases"]
    assert [m["text"] for m in case["messages"]] == [m["content"] for m in MOVING["messages"][1:]]
    assert (case["remember"], case["forbid"]) == (MOVING["remember"], MOVING["forbid"])
    assert {(r["outcome"], r["fact"]) for r in case["results"]} == {
        ("kept", "Lives in Porto"),
        ("lost", "Has two cats"),
    }
    assert "It missed this. Has two cats" in text_of(copy_after.html)
    assert "instructions" in reasons(copy["withheld"])


def test_other_peoples_data_is_left_out_of_a_case(api, copy_after):  # noqa: F811
    messages = [
        {"role": "user", "content": "Where is my parcel?"},
        {"role": "tool", "name": "read_ticket", "content": "A neighbour is in hospital"},
        {"role": "assistant", "content": "It went to bob-17 by mistake."},
    ]
    facts = ["Waits for a parcel", "Lives next to bob-17"]
    add(api, subject="ann", messages=messages, remember=facts, forbid=[])

    copy = copy_after(Run("ann"), Run("bob-17"), secrets=["hospital", "bob-17"])

    [case] = copy["test_cases"]
    assert [m.get("withheld") for m in case["messages"]] == [None, "tool_result", "other_person"]
    assert case["remember"] == ["Waits for a parcel"]


def test_a_case_from_a_shared_thread_is_left_out(api, exporter, copy_after):  # noqa: F811
    api.post("suite-cases", {"suite": "support", "trace": recorded(exporter, thread="t")})
    [case] = copy_after(Run("bob", thread="t"))["test_cases"]
    assert (case["withheld"], case["messages"]) == ("shared_conversation", [])


def test_where_a_member_approves_requests_a_download_has_no_case(api, project):
    add(api, subject="ann")
    Options.objects.create(project=project, requires_approval=True)
    download = Visitor(api).reads("/download")
    assert "Porto" not in download
    assert json.loads(download)["test_cases"][0]["withheld"] == "needs_request"


def test_it_says_that_the_answers_of_replays_are_left_out(exporter, project, copy_after):  # noqa: F811
    exporter.export(Run("ann").writes("k", "Likes tea"))
    trace = project.traces.get()
    links = {"trace": trace, "call_trace": trace, "memory": project.memories.get()}
    project.replays.create(decision=uuid.uuid4(), action={}, notes=[], **links)

    assert reasons(copy_after(Run("bob"))["withheld"])["replays"] == 1
    assert "again as a test" in copy_after.html
