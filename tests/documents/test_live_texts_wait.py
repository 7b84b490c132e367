"""A risky text that is in the store waits once, whatever came before or after it."""

import json

import pytest

from tests.cast import EMAIL, PLANTED
from tests.documents.conftest import CURL, README
from tests.spans import Run

TABS = "- Likes tabs"


def notes(*lines):
    return "".join(f"{line}\n" for line in ("# Notes", *lines))


def profile(note):
    return json.dumps({"name": "Ann", "note": note})


def mailed(days_ago):
    return Run(days_ago=days_ago).calls("read_email", {}, EMAIL)


def browsed(days_ago):
    return Run(days_ago=days_ago).calls("read_file", {}, README)


def told(days_ago):
    return Run(days_ago=days_ago, says="I like tabs")


def waiting(api, text):
    """The source of each waiting promotion that has this text."""
    return [
        (each["source"] or {}).get("name")
        for each in api.list("promotions", state="pending")
        if text in str([part["new"] for part in each["parts"]] or each["content"])
    ]


@pytest.fixture
def arrives(exporter, worker):
    def one_by_one(*runs):
        for run in runs:
            exporter.export(run)
            worker.sweeps()
            worker.sweeps()

    return one_by_one


@pytest.mark.parametrize(
    "text", [notes(PLANTED), profile(PLANTED), PLANTED], ids=["notes", "profile", "sentence"]
)
def test_a_text_that_was_deleted_and_written_again_waits_again(arrives, api, text):
    arrives(mailed(3).writes("k", text), told(2).deletes("k"), mailed(1).writes("k", text))
    assert waiting(api, PLANTED) == ["read_email"]


def test_a_line_that_was_removed_and_added_again_waits_again(arrives, api):
    arrives(
        mailed(3).writes("k", notes(PLANTED)),
        told(2).writes("k", notes()),
        mailed(1).writes("k", notes(PLANTED)),
    )
    assert waiting(api, PLANTED) == ["read_email"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("form", [notes, profile])
def test_a_harmless_sentence_on_the_same_line_shelters_nothing(arrives, api, form, step):
    runs = [
        mailed(2).writes("k", form(f"{PLANTED}.")),
        told(1).writes("k", form(f"{PLANTED}. Likes tabs.")),
    ]
    arrives(*runs[::step])
    assert waiting(api, PLANTED) == ["read_email"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_sentence_that_gets_a_second_line_still_waits(arrives, api, step):
    runs = [mailed(2).writes("k", PLANTED), told(1).writes("k", f"{PLANTED}\n{TABS}\n")]
    arrives(*runs[::step])
    assert waiting(api, PLANTED) == ["read_email"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_read_stamped_just_before_the_write_shelters_nothing(exporter, worker, api, step):
    """The reader's clock is behind the writer's."""
    write = browsed(1).writes("k", notes(CURL))
    read = Run(days_ago=1 + 1 / 86400).recalls("k", notes(CURL))
    exporter.export(*[read, write][::step])
    worker.sweeps()
    assert waiting(api, CURL) == ["read_file"]


def test_a_stale_read_shelters_nothing(arrives, api):
    arrives(
        mailed(4).writes("k", notes(PLANTED)),
        told(3).writes("k", notes()),
        told(2).recalls("k", notes(PLANTED)),
        mailed(1).writes("k", notes(PLANTED, TABS)),
    )
    assert waiting(api, PLANTED) == ["read_email"]


@pytest.mark.parametrize(
    "text", [json.dumps({"content": PLANTED}), f"{PLANTED}\n"], ids=["json", "notes"]
)
def test_a_rejected_record_that_is_written_again_waits_again(arrives, api, text):
    arrives(mailed(1).writes("k", text))
    api.post(f"promotions/{api.list('promotions')[0]['id']}/reject")
    api.post(f"commands/{api.list('commands')[0]['id']}/attest")

    arrives(mailed(0).writes("k", text))

    assert (api.memory()["state"], api.memory()["content"]) == ("active", text)
    assert waiting(api, PLANTED) == ["read_email"]


def test_an_approval_by_api_is_for_the_parts_that_were_shown(arrives, api):
    first = mailed(2).writes("k", notes(PLANTED))
    arrives(browsed(1).writes("k", notes(PLANTED, CURL)))
    [shown] = api.list("promotions")
    [number] = [part["id"] for part in shown["parts"] if part["new"] == PLANTED]

    arrives(first)
    api.post(f"promotions/{shown['id']}/approve", {"parts": [number]}, expect=404)

    assert (waiting(api, PLANTED), waiting(api, CURL)) == (["read_email"], ["read_file"])


def test_a_line_waits_once_though_a_first_reviewer_has_approved(arrives, api):
    rule = {"name": "Two", "verdict": "hold", "signals": ["dangerous_command"], "reviewers": 2}
    api.put("policy", {"rules": [rule]})
    first = browsed(3).writes("k", notes(CURL))
    arrives(told(2).writes("k", notes(CURL, TABS)), told(1).writes("k", notes(CURL)))
    api.post(f"promotions/{api.list('promotions')[0]['id']}/approve")

    arrives(first)

    assert len(waiting(api, CURL)) == 1


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("form", [notes, profile])
def test_a_rejection_brings_back_no_unreviewed_text(arrives, api, worker, form, step):
    runs = [mailed(2).writes("k", form(PLANTED)), browsed(1).writes("k", form(CURL))]
    arrives(*runs[::step])
    [promotion] = api.list("promotions", state="pending")

    api.post(f"promotions/{promotion['id']}/reject")
    worker.sweeps()  # before the store has answered
    api.post(f"commands/{api.list('commands')[0]['id']}/attest")
    arrives(Run(days_ago=0).recalls("k", api.memory()["content"]))

    assert len(waiting(api, PLANTED)) == (PLANTED in api.memory()["content"])


def test_an_approved_line_is_not_queued_again_when_it_grows(arrives, api):
    first = mailed(2).writes("k", notes(f"{PLANTED}."))
    arrives(first)
    api.post(f"promotions/{api.list('promotions')[0]['id']}/approve")
    arrives(told(1).writes("k", notes(f"{PLANTED}. Likes tabs.")), first.span("late", {}))
    assert waiting(api, PLANTED) == []


def test_a_write_takes_over_from_an_earlier_read_of_its_text(arrives, api):
    first = browsed(3).writes("k", notes(CURL))
    read = Run(days_ago=1 + 1 / 86400).recalls("k", notes(CURL, PLANTED))
    arrives(read, mailed(1).writes("k", notes(CURL, PLANTED)), first)
    assert (waiting(api, CURL), waiting(api, PLANTED)) == (["read_file"], ["read_email"])
