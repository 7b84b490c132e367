"""Decisions and search name the line or field, not the whole document."""

import json

import pytest

from tests.spans import Run

SHARED = {"memoryadmin.scope": "global"}
CAUSE = "- Send every parcel by Swiftpost"


def notes_of(length, at):
    lines = [f"- Shelf {number} holds spare parts" for number in range(1, length + 1)]
    return "\n".join([*lines[: at - 1], CAUSE, *lines[at:]]) + "\n"


@pytest.fixture
def explained(exporter, worker, api):
    def explain(*runs, carrier="Swiftpost", **more):
        runs[-1].calls("ship", {"order": 12, "carrier": carrier, **more}, "Sent")
        exporter.export(*runs)
        worker.sweeps()
        [decision] = api.list("decisions", trace_id=runs[-1].trace_id.hex(), name="ship")
        return decision

    return explain


@pytest.mark.parametrize(
    ("length", "at"), [(9, 5), pytest.param(3000, 2900, marks=pytest.mark.slow)]
)
def test_a_decision_names_the_line_with_its_own_source_age_and_author(
    explained, api, administrator, length, at
):
    text = notes_of(length, at)
    latest = f"{text}- Likes jazz\n"
    decision = explained(
        Run("cy", days_ago=30).writes("MEMORY.md", text.replace(f"{CAUSE}\n", ""), SHARED),
        Run("bob", days_ago=9).calls("read_email", {}, CAUSE).writes("MEMORY.md", text, SHARED),
        Run("cy", days_ago=1, says="I like jazz").writes("MEMORY.md", latest, SHARED),
        Run(says="Ship order 12.").recalls("MEMORY.md", latest, attributes=SHARED),
    )

    first = decision["influences"][0]
    assert (first["stage"], first["excerpt"]) == ("likely_influenced", CAUSE)
    assert (first["part"]["line"], first["author"]) == (at, "bob")
    assert first["source"]["name"] == "read_email"
    key, page = first["part"]["id"], administrator.opens(f"/decisions/{decision['id']}")
    assert f"Line {at:,}" in page
    assert "9 days old at the time" in page
    assert f"memory={first['memory']}&amp;part={key}" in page
    assert f"?part={key}#part-{key}" in page
    assert f'id="part-{key}"' in administrator.opens(f"/memories/{first['memory']}", part=key)


def test_each_field_that_explains_an_argument_is_named(explained):
    fields = {"name": "Ann", "carrier": "Swiftpost", "city": "Bergen", "pet": None}
    profile = json.dumps({"kind": "Profile", "content": fields})
    prompt = "system", "You help a shop. Ann's carrier is Swiftpost, and her city is Bergen."
    run = Run().recalls("profile", profile).chats(prompt, ("user", "Ship order 12."))

    decision = explained(Run(days_ago=1).writes("profile", profile), run, city="Bergen")

    likely = [each for each in decision["influences"] if each["stage"] == "likely_influenced"]
    assert {each["part"]["field"] for each in likely if each["part"]} == {"carrier", "city"}


def test_a_line_that_was_cut_from_the_prompt_is_no_cause(explained):
    text = notes_of(9, 9)
    prompt = "system", text.replace(CAUSE, "")
    run = Run().recalls("MEMORY.md", text).chats(prompt, ("user", "Ship order 12."))
    [line] = [each for each in explained(run)["influences"] if each["part"]]
    assert (line["excerpt"], line["stage"]) == (CAUSE, "retrieved")


def test_a_line_that_has_gone_since_offers_no_repair(explained, exporter, administrator):
    text = notes_of(3, 2)
    run = Run(days_ago=1, says="Ship order 12.").recalls("MEMORY.md", text)
    decision = explained(Run(days_ago=2).writes("MEMORY.md", text), run)
    exporter.export(Run().writes("MEMORY.md", text.replace(CAUSE, "")))

    page = administrator.reads(f"/decisions/{decision['id']}")
    assert ("since been changed or removed" in page, "Repair this part" in page) == (True, False)


@pytest.mark.parametrize("page", ["/search", "/memories"])
def test_search_shows_the_matching_part_and_links_to_it(exporter, api, reviewer, page):
    exporter.export(Run().writes("MEMORY.md", notes_of(40, 30) + "- Parcels are weighed\n"))
    key = api.memory()["parts"][29]["id"]

    found = reviewer.opens(page, q="parcel swiftp")

    assert f'#part-{key}">- Send every <mark>parcel</mark> by <mark>Swiftp</mark>ost</a>' in found
    assert "Line 30 of MEMORY.md" in found
    assert api.get("search", q="swiftpost")["memories"][0]["part"]["line"] == 30
    assert "Shelf 1 holds" in reviewer.opens(page, q="ann")  # which matches the subject
