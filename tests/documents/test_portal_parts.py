import json

import pytest

from memoryadmin.database.locks import write_lock
from memoryadmin.ledger import journal
from memoryadmin.ledger.models import Memory
from memoryadmin.operations.recovery.erasure_replay import ErasureReplay
from memoryadmin.privacy.journal_entries import of_part_removal
from memoryadmin_sdk import serving
from tests.documents.conftest import ADMIN, README
from tests.privacy.test_portal import Visitor
from tests.review.asking import held
from tests.screen import Screen
from tests.spans import Run


def page_for(api, act, value):
    memory = api.memory()
    key = next(part["id"] for part in memory["parts"] if part["value"] == value)
    return f"/memories/{memory['id']}/{act}?part={key}"


def test_each_line_is_shown_with_how_it_was_learned(notes, api):
    notes.bare.write_text("# Notes\n")
    notes.appends("- Prefers short commit messages", said="I prefer short commit messages.")
    notes.appends("- The padding library pads strings", read=README)

    old, said, read = Visitor(api).reads().split("Edit Remove")[:3]

    assert "Notes We do not know how" in old
    assert "when you said: I prefer short commit messages." in said
    assert "pads strings Noted on" in read
    assert "a message or record that the assistant read" in read


def test_a_line_is_corrected_in_its_place_and_removed_with_its_copies(notes, api):
    notes.appends("- Likes tabs", "- Likes tea", "- Likes jazz", "- Likes tea")
    visitor = Visitor(api)

    visitor.submits(page_for(api, "correct", "- Likes tabs"), text="Likes\r\nspaces")
    removal = page_for(api, "remove", "- Likes tea")
    assert "Likes tea" not in Screen(visitor, removal).presses("Yes").text

    assert notes.lines() == ["- Likes spaces", "- Likes jazz"]
    assert "has changed since" in visitor.submits(removal)


def test_a_correction_of_a_field_passes_the_gate(profile, api):
    profile.sets(name="Ann", role="gardener")
    visitor = Visitor(api)

    told = visitor.submits(page_for(api, "correct", "gardener"), text=ADMIN)
    assert f"being checked: {ADMIN}" in told.partition("Role: gardener")[2]
    visitor.submits(page_for(api, "correct", "Ann"), text="Anna")
    assert profile.fields() == {"name": "Anna", "role": "gardener"}

    api.post(f"promotions/{held(api)}/approve")
    assert profile.fields() == {"name": "Anna", "role": ADMIN}


def test_a_removed_field_does_not_linger_in_the_quote_of_another(profile, api):
    with serving("ann") as run:
        run.add("user", "I am Annika from Tromso")
        fields = {"name": "Annika", "city": "Tromso"}
        profile.store.put(("ann",), "profile", {"kind": "Profile", "content": fields})
    profile.connection.flush(timeout=0)
    visitor = Visitor(api)
    assert "when you said: I am Annika from Tromso" in visitor.reads()

    Screen(visitor, page_for(api, "remove", "Tromso")).presses("Yes")

    assert profile.fields() == {"name": "Annika"}
    page = visitor.reads()
    assert "Name: Annika" in page
    assert [word for word in ("Tromso", "City", "Profile") if word in page] == []


@pytest.mark.parametrize(
    ("old", "typed", "new"),
    [
        (41, ["42"], 42),
        (41, ["many"], "Enter a number."),
        (41, ["NaN"], "Enter a number."),
        (True, ["no"], False),
        (True, ["maybe"], "Enter yes or no."),
        ("Oslo", [" "], "It is empty."),
        ("Oslo", ["4242 4242 4242 4242"], "contain a card number"),
        ([{"age": 3, "pet": "Mo"}], ["4", "Mo"], [{"age": 4, "pet": "Mo"}]),
    ],
)
def test_a_value_keeps_its_type_or_the_person_is_told_why_not(exporter, api, old, typed, new):
    exporter.export(Run().writes("profile", json.dumps({"a": old, "name": "Ann"})))
    page = page_for(api, "correct", old[0] if isinstance(old, list) else old)

    told = Visitor(api).submits(page, text=typed)

    is_refused = isinstance(new, str)
    assert json.loads(api.memory()["content"])["a"] == (old if is_refused else new)
    assert (new if is_refused else "Thank you") in told


def test_a_record_goes_whole_with_its_text(exporter, api):
    exporter.export(Run().writes("k", json.dumps({"text": "Likes tea", "topic": "food"})))
    screen = Screen(Visitor(api), page_for(api, "remove", "Likes tea"))
    assert "Topic: food" in screen.text
    screen.presses("Yes")
    assert api.memory()["state"] == "deleted"


def test_a_long_file_is_shown_whole_on_request(exporter, api):
    exporter.export(Run().writes("k", "".join(f"Shelf {n}\n" for n in range(25))))
    visitor = Visitor(api)
    assert "Show 5 more parts" in visitor.reads()
    assert "Shelf 24" in visitor.reads(f"?all={api.memory()['id']}")
    assert visitor.client.get(f"{visitor.base}?all=x").status_code == 404


def test_a_removal_is_applied_again_to_a_restored_backup(exporter, api, project):
    text = "Likes tea\nLikes jazz\n"
    exporter.export(Run().writes("k", text), Run("bob").writes("k", text))
    ann, bob = (Memory.objects.get(subject__external_id=name) for name in ("ann", "bob"))
    key = api.memory(subject="ann")["parts"][0]["id"]
    Screen(Visitor(api), f"/memories/{ann.uid}/remove?part={key}").presses("Yes")
    assert journal.is_shared(project)
    [entry] = journal.read(project)
    assert entry == of_part_removal(ann, key, entry.at)

    with write_lock(project.pk):  # Bob's file stands for Ann's as a backup has it
        ErasureReplay(project, [entry, of_part_removal(bob, key, entry.at)]).run()

    assert [memory["content"] for memory in api.list("memories")] == ["Likes jazz\n"] * 2


def test_a_rollback_leaves_removed_lines_out_and_history_says_who_acted(notes, api, reviewer):
    notes.appends("- Likes tabs", "- Likes tea", "- Likes jazz", "- Likes figs")
    visitor = Visitor(api)
    Screen(visitor, page_for(api, "remove", "- Likes tea")).presses("Yes")
    notes.connection.attend()
    memory = api.memory()
    api.post(
        "repairs", {"action": "delete", "memory": memory["id"], "part": memory["parts"][1]["id"]}
    )
    notes.connection.attend()
    rollback = {"action": "roll_back", "memory": memory["id"], "version": 1}
    assert "does not bring back" in api.post("repairs", rollback, expect=409)["detail"]
    visitor.submits(page_for(api, "correct", "- Likes tabs"), text="Likes spaces")
    notes.connection.attend()

    preview = reviewer.reads("/findings/repairs/new", **rollback)
    api.post("repairs", rollback)

    assert "2 deleted or quarantined parts will not come back" in preview
    assert notes.lines() == ["- Likes tabs", "- Likes figs"]
    history = reviewer.reads(f"/memories/{memory['id']}")
    assert "The person removed a part of it in the portal" in history
    assert "The person edited it in the portal" in history
    assert history.count("The agent wrote") == 1

    Screen(visitor, f"/memories/{memory['id']}/remove").presses("Yes")
    notes.connection.attend()
    notes.appends("- Likes plums")
    assert "deleted after that version" in api.post("repairs", rollback, expect=409)["detail"]
