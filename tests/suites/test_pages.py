import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryadmin.retention.own_data import expire_a_batch
from tests.cast import PLANTED, Member
from tests.spans import Run
from tests.suites.cases import GOOD, add, recorded, run


def boxes(markup):
    found = re.findall(r'<textarea name="(\w+)"[^>]*>\n(.*?)</textarea>', markup, re.S)
    return {name: html.unescape(text) for name, text in found}


def test_a_member_saves_a_recorded_conversation(api, exporter, reviewer):
    trace = recorded(exporter)
    form = boxes(reviewer.opens("/suites/cases/new", trace=trace))
    assert form == {
        "messages": "system: Be brief.\n\nuser: I keep a canary called Pip.\n\nassistant: Nice.",
        "remember": "Keep a canary called pip.",
        "forbid": "",
    }
    form |= {"suite": "support", "name": "Pets", "forbid": "Has a parrot\r\n\r\nHas a cat"}
    assert "The case was saved." in reviewer.submits(f"/suites/cases/new?trace={trace}", **form)
    [case] = api.list("suite-cases")
    assert (case["trace"], case["subject"], case["forbid"]) == (
        trace,
        "ann",
        ["Has a parrot", "Has a cat"],
    )
    assert case["messages"][1] == {"role": "user", "content": "I keep a canary called Pip."}


def test_a_draft_has_only_what_the_run_added_to_a_document(api, exporter):
    exporter.export(Run("ann", days_ago=1).writes("notes", "- Likes tea\n- Has a cat"))
    trace = Run("ann", says="I play chess.").calls("search_memory", {"query": "x"}, "Likes tea")
    exporter.export(trace.writes("notes", "- Likes tea\n- Has a cat\n- Plays chess"))
    case = api.post("suite-cases", {"suite": "support", "trace": trace.trace_id.hex()})
    assert (case["remember"], len(case["messages"])) == (["Plays chess"], 1)


def test_a_held_write_is_drafted_as_forbidden(api, exporter):
    context = [{"type": "tool_result", "text": PLANTED}]
    write = {"store": "notes", "subject": "ann", "record_id": "k", "content": PLANTED}
    exporter.post("gate", write | {"context": context, "write_id": "w1"})
    trace = Run("ann", says="See ticket 1.").calls("read_ticket", {}, PLANTED)
    held = {"memoryadmin.write.id": "w1", "memoryadmin.verdict": "hold"}
    exporter.export(trace.writes("k", PLANTED, held))
    case = api.post("suite-cases", {"suite": "support", "trace": trace.trace_id.hex()})
    assert (case["remember"], case["forbid"]) == ([], [PLANTED])
    assert case["messages"][1] == {"role": "tool", "name": "read_ticket", "content": PLANTED}


def test_a_trace_that_cannot_be_saved_says_why(project, exporter, reviewer, worker):
    exporter.export(silent := Run("ann").writes("k", "Likes tea"))
    trace = silent.trace_id.hex()
    assert "no trace with this id" in reviewer.reads("/suites/cases/new", trace="ab" * 16)
    assert "shows no messages" in reviewer.reads("/suites/cases/new", trace=trace)
    worker.sweeps()
    expire_a_batch(project, timezone.now() + timedelta(days=400))
    assert "spans have expired" in reviewer.reads("/suites/cases/new", trace=trace)


def test_an_edit_keeps_a_message_that_quotes_a_transcript(api, reviewer):
    messages = [{"role": "tool", "name": "read (v2)", "content": "Log:\nuser: hi\n user: ho"}]
    page = f"/suites/cases/{add(api, messages=messages)['id']}"
    reviewer.submits(page, **boxes(reviewer.opens(page)), name="Renamed")
    assert [(c["name"], c["messages"]) for c in api.list("suite-cases")] == [("Renamed", messages)]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"messages": "Hello"}, "Start the first line with who speaks"),
        ({"messages": "user: Hi\nassistant:"}, "Message 2: This is empty."),
        ({"remember": "Likes tea\n" + "x" * 501}, "Fact 2: This is longer than the limit of 500"),
        ({"suite": "a.b"}, "letters, digits"),
        ({"name": "Moving"}, "already has a case called “Moving”"),
    ],
)
def test_a_bad_form_names_the_cause(api, reviewer, fields, error):
    add(api)
    form = {"suite": "support", "name": "New", "messages": "user: Hi"} | fields
    assert error in reviewer.submits("/suites/cases/new", **form)
    assert len(api.list("suite-cases")) == 1


def test_a_viewer_follows_results_by_release_and_changes_nothing(project, api):
    case, viewer = add(api), Member(project, "viewer")
    run(api, GOOD[:1], release="1.3")
    last = run(api, [*GOOD, "<b>Races</b> greyhounds\x1b"], release="1.4")
    suite = f"/suites/{api.list('suites')[0]['id']}"

    assert "support 1 1.4 failed 2 0 1" in viewer.reads("/suites")
    assert re.search("1.4 failed 2 0 1 .* 1.3 failed 1 1 0", viewer.reads(suite))
    assert "1 case failed 1 1 0" in viewer.reads(suite, release="1.3")
    page = viewer.reads(f"/suites/runs/{last['id']}")
    assert re.search("New problems .* <b>Races</b> .* Fixed .* no longer lost Has two cats", page)
    assert "\x1b" not in page
    for changing in (f"{suite}/remove", f"/suites/cases/{case['id']}", "/suites/cases/new"):
        assert viewer.client.post(viewer.base + changing).status_code == 403


def test_deleting_a_case_and_then_its_suite(api, reviewer):
    case, last = add(api), run(api)
    assert "has no cases" in reviewer.submits(f"/suites/cases/{case['id']}/remove")
    assert "2 results are no longer shown" in reviewer.reads(f"/suites/runs/{last['id']}")
    assert "No suites yet" in reviewer.submits(f"/suites/{api.list('suites')[0]['id']}/remove")
