"""A part keeps its author when somebody tidies the document."""

import json

import pytest

from memoryadmin.ledger.authorship import all_parts, own_parts
from memoryadmin.ledger.models import Memory, Subject
from tests.spans import Run

HERS, HIS = "Take my canary to the vet", "Lunch is at noon"
SHARED = {"memoryadmin.scope": "global"}


def task(text, done=False):
    return {"text": text, "done": done}


def log(*notes):
    return "".join(json.dumps({"note": note}) + "\n" for note in notes)


EDITS = {
    "he renumbers": [
        ("bob", f"1. {HIS}\n"),
        ("zelda", f"1. {HIS}\n2. {HERS}\n"),
        ("bob", f"1. Buy tea\n2. {HIS}\n3. {HERS}\n"),
    ],
    "she renumbers": [("bob", f"1. {HIS}\n"), ("zelda", f"1. {HERS}\n2. {HIS}\n")],
    "she ticks": [("bob", f"- [ ] {HIS}\n"), ("zelda", f"- [x] {HIS}\n- [ ] {HERS}\n")],
    "he indents": [
        ("bob", f"- {HIS}\n"),
        ("zelda", f"- {HIS}\n- {HERS}\n"),
        ("bob", f"- Pets\n  - {HERS}\n- {HIS}\n"),
    ],
    "he moves": [
        ("bob", {"todo": [HIS], "done": []}),
        ("zelda", {"todo": [HIS, HERS], "done": []}),
        ("bob", {"todo": [HIS], "done": [HERS]}),
    ],
    "each ticks the other's": [
        ("bob", [task(HIS)]),
        ("zelda", [task(HIS, True), task(HERS)]),
        ("bob", [task(HIS, True), task(HERS, True)]),
    ],
    "he closes hers": [
        ("bob", [task(HIS, "open")]),
        ("zelda", [task(HIS, "open"), task(HERS, "open")]),
        ("bob", [task(HIS, "open"), task(HERS, "closed")]),
    ],
    "her field has his old value": [
        ("bob", {"notes": HIS, "caller_wants": HERS}),
        ("zelda", {"notes": HIS, "her_wish": HERS}),
    ],
    "she begins a log": [("zelda", log(HERS)), ("bob", log(HERS, HIS))],
    "he begins a log": [("bob", log(HIS)), ("zelda", log(HIS, HERS))],
    "he shortens a log": [
        ("bob", log(HIS, "Buy tea")),
        ("zelda", log(HIS, "Buy tea", HERS)),
        ("bob", log(HERS)),
    ],
}


def her_parts_after(exporter, edits):
    for day, (user, document) in enumerate(edits):
        text = document if isinstance(document, str) else json.dumps(document)
        exporter.export(Run(user, days_ago=9 - day).writes("team", text, SHARED))

    memory = Memory.objects.get()
    own = own_parts(memory.uid, [Subject.objects.get(external_id="zelda").pk])
    return [part.shown for part in all_parts(memory.content) if part.key in own]


@pytest.mark.parametrize("edits", EDITS.values(), ids=EDITS)
def test_her_part_is_hers_and_no_other(exporter, edits):
    [hers] = her_parts_after(exporter, edits)
    assert HERS in hers


@pytest.mark.parametrize("hers", [HERS, "z.quill@example.org", "人工透析の予約を取る"])
def test_her_item_stays_hers_when_he_closes_it_with_a_note(exporter, hers):
    item = {"about": hers, "status": "open", "updated": "2026-01-05T09:00:00.000000+00:00"}
    closed = {"status": "done", "updated": "2026-01-07 10:00", "note": "Confirmed by phone " * 3}
    edits = [
        ("bob", [task(HIS)]),
        ("zelda", [task(HIS), item]),
        ("bob", [task(HIS), item | closed]),
    ]
    [part] = her_parts_after(exporter, edits)
    assert hers in part


@pytest.mark.parametrize(
    "alike",
    [{"state": "waiting for a callback"}, {"id": "1" * 40}, {"town": "Wolverhampton"}],
    ids=str,
)
def test_his_item_in_the_place_of_hers_is_not_hers(exporter, alike):
    hers, his = {"name": "Zel"}, {"name": "Bob Ray", "topic": "His kettle is broken"}
    edits = [
        ("bob", [task(HIS)]),
        ("zelda", [task(HIS), hers | alike]),
        ("bob", [task(HIS), his | alike]),
    ]
    assert her_parts_after(exporter, edits) == []
