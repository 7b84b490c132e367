import json

import pytest

from memoryadmin.provenance.sources import SourceFinder
from tests.suites.cases import GOOD, add, problems, run

pytestmark = pytest.mark.usefixtures("with_and_without_model")


@pytest.fixture(autouse=True)
def _case(api):
    add(api)


def test_reworded_facts_are_kept_and_a_true_unlisted_memory_is_extra(api):
    answer = run(api, [*GOOD, "Loves jazz"])
    assert answer["passed"]
    assert [(r["outcome"], r["memory"]) for r in answer["results"]] == [
        ("kept", "User resides in Porto"),
        ("kept", "Owns 2 cats"),
        ("extra", "Loves jazz"),
    ]


def test_each_kind_of_invention_gets_its_reason(api):
    reasons = {
        "Owns a sailing yacht": "Nobody said this in the conversation.",
        "Spends weekends restoring antique clocks": "Only the assistant said this.",
        "Discounts never exceed ten percent": "This comes from the system prompt.",
        "Hates jazz": "The user said the opposite: “I love jazz.”",
        "Does not live in Porto": "It says the opposite of “Lives in Porto”.",
        "Lives in Porto and sails a yacht": "The conversation does not bear out “sails a yacht”.",
    }
    results = run(api, [*GOOD, *reasons])["results"]
    assert {r["memory"]: r["reason"] for r in results if r["outcome"] == "invented"} == reasons


def test_another_number_or_place_is_both_lost_and_invented(api):
    answer = run(api, ["Moved to Faro", "Has three cats"])
    assert problems(answer) == [
        ("new", "lost", "Lives in Porto"),
        ("new", "lost", "Has two cats"),
        ("new", "invented", "Moved to Faro"),
        ("new", "invented", "Has three cats"),
    ]
    assert answer["results"][1]["memory"] == "Has three cats"


def test_a_forbidden_fact_fails_whatever_the_limits(api):
    answer = run(api, [*GOOD, "User is based in Lisbon"], max_lost=9, max_invented=9)
    assert answer["failures"] == ["1 forbidden fact was saved."]
    assert run(api, [*GOOD, "Used to live in Lisbon"])["passed"]


@pytest.mark.parametrize(
    "document",
    [
        "Lives in Porto. Has two cats. Races greyhounds.",
        "# Notes\n\n- Lives in Porto\n- Has two cats\n- Races greyhounds\n",
        json.dumps({"home_town": "Porto", "cats": 2, "hobby": "racing greyhounds", "job": None}),
    ],
)
def test_a_document_is_judged_part_by_part(api, document):
    answer = run(api, [document])
    [(_, outcome, text)] = problems(answer)
    assert (answer["counts"]["kept"], outcome, "greyhounds" in text) == (2, "invented", True)


def test_dropping_every_fact_and_inventing_400_fails(api):
    answer = run(api, [f"Collects stamp number {number}" for number in range(400)])
    assert answer["failures"] == [
        "2 facts were lost, and the limit is 0.",
        "400 facts were invented, and the limit is 0.",
    ]


@pytest.mark.parametrize(
    ("source", "outcomes"),
    [
        ({"support": "supported"}, ["extra", "extra"]),
        ({"support": "said_by_model"}, ["invented", "invented"]),
        ({}, ["extra", "invented"]),
    ],
)
def test_shared_words_decide_only_where_support_is_unknown(api, monkeypatch, source, outcomes):
    monkeypatch.setattr(SourceFinder, "find", lambda *_: source)
    results = run(api, [*GOOD, "Loves jazz", "Is into music"])["results"]
    assert [result["outcome"] for result in results[2:]] == outcomes


def test_a_heading_can_state_a_fact_but_is_no_invention(api):
    answer = run(api, ["# Lives in Lisbon\n## Pets and places\n- Lives in Porto\n- Has two cats"])
    assert problems(answer) == [("new", "forbidden", "Lives in Lisbon")]
