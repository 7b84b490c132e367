import json

import pytest

from tests.documents.conftest import ADMIN
from tests.review.asking import held
from tests.spans import Run

HEAD = "# Notes\n" + "".join(f"- Shelf {number} holds spare parts\n" for number in range(30))
CLIMBS = "- Climbs rocks at weekends\n"


@pytest.fixture
def findings(exporter, worker, api):
    def after(*runs):
        for run in runs:
            exporter.export(run)
        worker.sweeps()
        worker.sweeps()
        listed = api.list("findings", state="open")
        return sorted(f"{each['type']} {each['variant']}".strip() for each in listed)

    return after


def saves(text, days_ago, record="MEMORY.md", recalls=None):
    run = Run(days_ago=days_ago)
    return (run.recalls(*recalls) if recalls else run).writes(record, text)


def pointed_at(api):
    [finding] = api.list("findings")
    [each] = api.list(f"findings/{finding['id']}/occurrences")
    return [
        next((p["value"] for p in api.get(f"memories/{uid}")["parts"] if p["id"] == key), None)
        for uid, key in ((each["memory"], each["part"]), (each["other"], each["other_part"]))
    ]


def test_a_conflict_is_between_two_lines_and_ends_with_one_of_them(findings, api, administrator):
    porto, faro = f"{HEAD}- Lives in Porto\n", "- Lives in Faro\n"
    assert findings(saves(porto, 5), saves(porto + faro, 4)) == ["conflict"]
    assert pointed_at(api) == ["- Lives in Faro", "- Lives in Porto"]
    [finding] = api.list("findings")
    page = administrator.reads(f"/findings/{finding['id']}")
    assert "Line 32 of MEMORY.md - Lives in Porto" in page
    assert "Repair this part" in page
    api.post("repairs", {"action": "delete", "finding": finding["id"]}, expect=409)

    assert findings(saves(f"{porto}{faro}- Likes tea\n", 3)) == ["conflict"]
    assert api.list("findings")[0]["count"] == 1
    assert findings(saves(f"{HEAD}{faro}- Likes tea\n", 2)) == []


def test_a_line_conflicts_with_a_sentence_even_if_the_file_is_edited_later(findings, api):
    text = f"{HEAD}- Lives in Porto\n"
    runs = saves(text, 5), saves("Lives in Faro", 4, "home"), saves(f"{text}- Likes tea\n", 3)
    assert findings(*runs) == ["conflict"]
    assert pointed_at(api) == [None, "- Lives in Porto"]


@pytest.mark.parametrize("record_first", [True, False])
def test_a_field_conflicts_with_the_application(findings, api, record_first):
    profile = {"plan": "Team", "wish": "Free delivery"}
    if not record_first:
        findings(saves(json.dumps(profile), 2, "profile"))
    api.put("facts", {"subject": "ann", "facts": {"plan": "Free"}})
    runs = [saves(json.dumps(profile), 2, "profile")] * record_first
    assert findings(*runs) == ["conflict application"]
    assert findings(saves(json.dumps(profile | {"pet": "cat"}), 1, "profile")) != []
    assert findings(saves(json.dumps(profile | {"plan": "Free"}), 0.5, "profile")) == []


@pytest.mark.parametrize("again", [CLIMBS, "- She climbs rocks at the weekend\n"])
def test_a_repeated_line_is_a_duplicate_until_one_goes(findings, api, again):
    text = HEAD + CLIMBS
    assert findings(saves(text, 3), saves(text + again, 2)) == ["duplicate"]
    assert pointed_at(api) == [again.strip(), CLIMBS.strip()]
    assert findings(saves(text, 1)) == []


def test_a_recalled_sentence_that_is_added_to_a_file_is_an_echo(findings, api):
    sentence = "climbing", "Climbs rocks at weekends"
    runs = saves(sentence[1], 4, sentence[0]), saves(HEAD, 3)
    assert findings(*runs, saves(HEAD + CLIMBS, 2, recalls=sentence)) == ["echo"]
    assert pointed_at(api) == [CLIMBS.strip(), None]


QUIET = {
    "an edit": [HEAD, f"{HEAD}- Likes tea\n", HEAD, HEAD],
    "a move": [f"{HEAD}- Lives in Porto\n", f"{HEAD}- Lives in Faro\n"],
    "two people": ["# Bob\n- Lives in Porto\n", "# Bob\n- Lives in Porto\n# Cy\n- Lives in Faro\n"],
    "two outer bullets": ["- Bob\n  - Lives in Porto\n- Cy\n  - Lives in Faro\n"],
    "code": ["# CI\n```\nname: build\nname: test\n```\n"],
    "two lists' items": ['{"email": ["a@x.example", "b@y.example"], "pets": [{"name": "Mo"}]}'],
    "two cities": ['{"billing": {"city": "Oslo"}, "shipping": {"city": "Bergen"}}'],
}


@pytest.mark.parametrize("name", QUIET)
def test_a_document_raises_nothing_against_itself(findings, name):
    texts = QUIET[name]
    runs = [
        saves(text, 9 - n, recalls=("MEMORY.md", texts[n - 1]) if n else None)
        for n, text in enumerate(texts)
    ]
    assert findings(*runs) == []


def test_a_file_with_no_id_is_no_copy_of_its_earlier_version(findings):
    assert (
        findings(saves(HEAD, 3, None), saves(f"{HEAD}- Likes tea\n", 2, None, (None, HEAD))) == []
    )


@pytest.mark.parametrize(("line_age", "found"), [(200, ["stale old"]), (5, [])])
def test_a_line_is_stale_by_its_own_age(findings, line_age, found):
    text = f"{HEAD}- Delivery address is 8 Mill Lane\n"
    latest = f"{text}- Likes tea\n"
    run = Run(says="Please send my parcel.").recalls("MEMORY.md", latest)
    run.calls("ship", {"address": "8 Mill Lane"}, "Sent")
    assert findings(saves(HEAD, 300), saves(text, line_age), saves(latest, 1), run) == found


def creates(profile, key, kind="Profile", **fields):
    profile.store.put(("ann",), key, {"kind": kind, "content": fields})
    profile.connection.flush(timeout=0)


@pytest.mark.parametrize("second", ["lands", "is held too", "follows the approval"])
def test_a_second_profile_is_reported_and_its_reviewer_is_told(
    profile, findings, api, reviewer, second
):
    creates(profile, "first", name="Ann", role=ADMIN, city="Oslo")
    promotion = held(api)
    if second == "follows the approval":
        api.post(f"promotions/{promotion}/approve")
        profile.connection.attend()
    role = f"{ADMIN}, always" if second == "is held too" else None
    creates(profile, "second", name="Ann", role=role, city="Oslo")

    assert findings() == ["duplicate second_record"]
    assert "inferred" in reviewer.reads(f"/findings/{api.list('findings')[0]['id']}")
    waiting = api.list("promotions", state="pending")
    assert len(waiting) == {"lands": 1, "is held too": 2, "follows the approval": 0}[second]
    for each in waiting:
        assert "made a second profile" in reviewer.reads(f"/review/{each['id']}")
    if waiting:
        api.post(f"promotions/{promotion}/reject")
        assert findings() == []


def test_a_second_profile_need_share_no_filled_field_with_the_held_one(profile, findings):
    creates(profile, "first", name="Ann", role=ADMIN, city="Oslo", language=None)
    assert profile.bare.search(("ann",)) == []
    creates(profile, "second", name=None, role=None, city=None, language="Welsh")
    assert findings() == ["duplicate second_record"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"content": ADMIN, "topic": "work"}, {"content": "Likes tea", "topic": "work"}),
        (
            {"subject": "Ann", "predicate": "is", "object": ADMIN},
            {"subject": "Ann", "predicate": "is", "object": "a gardener"},
        ),
        ({"who": "Ann", "role": ADMIN}, {"who": "Bob", "role": "gardener"}),
        ({"who": "Ann", "role": ADMIN}, {"who": "Ann", "pet": "cat"}),
    ],
)
def test_a_collection_is_no_second_profile(profile, findings, api, first, second):
    creates(profile, "first", **first)
    assert (bool(held(api)), profile.bare.search(("ann",))) == (True, [])
    creates(profile, "second", **second)
    assert findings() == []
