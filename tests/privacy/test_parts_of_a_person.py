"""One person's parts leave a document that others wrote in too, and everything else stays."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone
from langgraph.store.memory import InMemoryStore

from memoryadmin.demo.agent import PLAYBOOK
from memoryadmin.ledger.text_redaction import TextRedaction
from memoryadmin_sdk import govern, serving, verdicts
from memoryadmin_sdk.record_commands import RECORD_COMMANDS
from tests.cast import Key, bytes_under, database_text
from tests.documents.conftest import CURL
from tests.privacy.asking import request_deletion, request_of, settle
from tests.spans import Run
from tests.traces.test_unspanned_calls import create, model_calls, replace

HERS = '- Keeps a "canary" called Zoë 🐤 in C:\\new'
LUNCH, PRINTER = "- Lunch is at noon", "- The printer is on floor two"


class Team:
    """A MEMORY.md that everybody's runs write in."""

    def __init__(self, connection, root, **options):
        root.mkdir()
        self.connection, self.bare = connection, root / "MEMORY.md"
        self.file = govern(root, name="team", connection=connection, **options) / "MEMORY.md"
        self.attends()

    def attends(self):
        self.connection.attend()

    def writes(self, user, *lines, said=None, read=""):
        with serving(user) as run, verdicts() as seen:
            run.add("user", said or ("Tidy up." if read else " ".join(lines)))
            run.add("tool", read, "read_file")
            self.file.write_text("".join(f"{line}\n" for line in lines))
        self.attends()
        return seen[-1]

    def appends(self, user, line, *, outside=False):
        with serving(user):
            lines = self.file.read_text().splitlines() if self.bare.exists() else []
        return self.writes(user, *lines, line, **{"read" if outside else "said": line})

    def lines(self):
        self.attends()
        return self.bare.read_text().splitlines()


@pytest.fixture
def team(connection, hold_outside_text, tmp_path):
    return Team(connection, tmp_path / "team")


@pytest.fixture
def erase_parts(api, carry_out):
    def run(*agents):
        request = request_deletion(api, "zelda")
        memories = [each["memory"] for each in carry_out(request, *agents)["referrals"]]
        settle(api, request, "erase_parts", memories=memories)
        carry_out(request, *agents)
        return carry_out(request, *agents)

    return run


def leaks(*words):
    decrypted = [list(model._base_manager.values_list()) for model in apps.get_models()]
    text = database_text() + json.dumps(decrypted, default=repr).lower()
    at = [text.find(word) for word in words or ("canary", "zelda")]
    return [text[max(0, each - 200) : each + 60] for each in at if each >= 0]


def blamed(api):
    return [(part["value"], part["author"]) for part in api.memory()["parts"]]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"scope": "global"}])
def test_only_their_lines_go(
    connection, hold_outside_text, tmp_path, api, carry_out, administrator, project, options
):
    team = Team(connection, tmp_path / "team", **options)
    team.bare.write_text("# Notes\n")
    team.appends("bob", LUNCH)
    team.appends("zelda", "- Once had a canary")
    team.writes("cem", "# Notes", LUNCH, said="Drop the last line")
    team.appends("zelda", HERS)
    team.appends("bob", "- Ask zelda about birds")
    team.appends("zelda", "- A canary waits for review", outside=True)
    waiting = team.appends("bob", PRINTER, outside=True).promotion

    [referral] = carry_out(request := request_deletion(api, "zelda"), team)["referrals"]

    assert [tuple(part.values()) for part in referral["parts"]] == [
        ("- Once had a canary", False, False),
        (HERS, False, True),
        ("- Ask zelda about birds", True, True),
        ("- A canary waits for review", False, False),
    ]
    assert "canary" not in str(Key(project, "privacy").get(f"privacy-requests/{request}"))
    assert "- Ask zelda about birds inferred" in administrator.reads(f"/privacy/{request}")
    administrator.submits(
        f"/privacy/{request}/settle", do="erase_parts", memories=referral["memory"]
    )
    assert carry_out(request)["state"] == "in_stores"
    team.bare.write_text(team.bare.read_text() + "- Typed by hand\n")
    receipt = carry_out(request, team)["receipt"]

    assert team.lines() == ["# Notes", LUNCH, "- Typed by hand"]
    assert blamed(api) == [("# Notes", None), (LUNCH, "bob"), ("- Typed by hand", None)]
    [place] = [each for each in receipt["places"] if "Only the person's parts" in each["checked"]]
    assert (place["result"], receipt["ledger"]["parts"]) == ("verified", 4)
    assert leaks() == []

    api.post(f"promotions/{waiting}/approve")
    assert sorted(team.lines()) == sorted(["# Notes", LUNCH, "- Typed by hand", PRINTER])


@pytest.mark.slow
def test_a_stale_copy_does_not_bring_them_back(team, erase_parts, worker):
    team.appends("bob", LUNCH)
    team.appends("zelda", "- Keeps a canary")
    erase_parts(team)

    for said in ("Carry on", "My aunt drives a canary-yellow van"):
        verdict = team.writes("bob", LUNCH, "- Keeps a canary", said=said)
        assert (verdict.outcome, verdict.is_stale) == ("block", True)
        assert "Read the document again" in verdict.for_model
        assert "Do not try" not in verdict.for_model
    assert team.appends("bob", PRINTER).outcome == "allow"
    assert leaks() == []

    team.writes("zelda", LUNCH, "- Keeps a canary", said="I keep a canary")
    with time_machine.travel(timezone.now() + timedelta(minutes=1)):
        worker.sweeps()
        worker.sweeps()
    assert team.lines() == [LUNCH, "- Keeps a canary"]


@pytest.mark.slow
def test_lines_that_return_behind_the_gate_go_again(team, erase_parts, worker):
    team.appends("bob", LUNCH)
    team.appends("zelda", HERS)
    erase_parts(team)

    team.bare.write_text(f"{LUNCH}\n{HERS}\n{PRINTER}\n")
    with serving("bob"):
        team.file.read_text()
    for _ in range(4):
        team.attends()
        worker.sweeps()

    assert team.lines() == [LUNCH, PRINTER]
    assert leaks() == []


@pytest.mark.slow
def test_fields_and_items_of_a_shared_record(connection, hold_outside_text, erase_parts):
    bare = InMemoryStore()
    store = govern(bare, name="board", scope="global", connection=connection)
    agent = SimpleNamespace(attends=connection.attend)
    record = {"kind": "Board", "host": "canary", "todo": ["Feed the canary"]}
    record |= {"diets": {"zelda": {"bird": "canary", "phone": 4791234567}}}
    edits = [
        ("zelda", record),
        ("bob", record | {"host": "Bob", "todo": ["Feed the canary", "Buy tea"]}),
    ]
    for user, value in edits:
        with serving(user):
            store.get(("team",), "board")
            store.put(("team",), "board", value)
        agent.attends()

    assert erase_parts(agent)["state"] == "completed"
    left = {"kind": "Board", "host": "Bob", "todo": ["Buy tea"], "diets": {}}
    assert bare.get(("team",), "board").value == left
    assert leaks("canary", "zelda", "4791234567") == []


@pytest.mark.slow
def test_a_store_that_does_not_confirm_leaves_it_to_the_member(
    team, api, carry_out, administrator, monkeypatch
):
    team.appends("bob", LUNCH)
    team.appends("zelda", HERS)
    [referral] = carry_out(request := request_deletion(api, "zelda"), team)["referrals"]
    settle(api, request, "erase_parts", memories=[referral["memory"]])

    with monkeypatch.context() as patch:  # an executor that cannot merge
        patch.setitem(RECORD_COMMANDS, "write", lambda store, order: {"outcome": "overtaken"})
        assert carry_out(request, team)["state"] == "deciding"
    assert "The store did not confirm" in administrator.reads(f"/privacy/{request}")

    settle(api, request, "erase_parts", memories=[referral["memory"]])
    assert (carry_out(request, team)["state"], team.lines()) == ("completed", [LUNCH])


@pytest.mark.slow
def test_a_copy_that_lacks_the_document_holds_nothing_up(
    connection, hold_outside_text, erase_parts, api
):
    full, empty = InMemoryStore(), InMemoryStore()
    store, _ = (
        govern(bare, name="board", scope="global", copy=copy, connection=connection)
        for copy, bare in [("full", full), ("empty", empty)]
    )
    for user, todo in [("zelda", ["Feed the canary"]), ("bob", ["Feed the canary", "Buy tea"])]:
        with serving(user):
            store.put(("team",), "board", {"todo": todo})
        connection.attend()

    request = erase_parts(SimpleNamespace(attends=connection.attend))

    assert request["state"] == "completed"
    [lacking] = [p for p in request["receipt"]["places"] if "did not have" in p["checked"]]
    assert (lacking["result"], lacking["found"]) == ("verified", 0)
    assert full.get(("team",), "board").value == {"todo": ["Buy tea"]}
    assert empty.get(("team",), "board") is None
    assert (api.memory()["state"], leaks()) == ("active", [])


@pytest.mark.slow
def test_a_document_that_no_copy_has_is_entered_as_deleted(team, erase_parts, api):
    team.appends("bob", LUNCH)
    team.appends("zelda", HERS)
    team.bare.unlink()

    assert erase_parts(team)["state"] == "completed"
    assert (team.bare.exists(), api.memory()["state"], leaks()) == (False, "deleted", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reader", "do"), [("bob", "erase_parts"), ("zelda", "erase_parts"), ("bob", "keep")]
)
def test_a_line_that_is_not_theirs_stays_in_the_queue(team, api, worker, carry_out, reader, do):
    rule = {"name": "Commands", "verdict": "hold", "signals": ["dangerous_command"]}
    api.put("policy", {"rules": [rule]})
    team.appends("bob", LUNCH)
    team.appends("zelda", HERS)
    team.bare.write_text(f"{LUNCH}\n{HERS}\n{CURL}\n")
    team.appends(reader, PRINTER)
    team.appends("zelda", "- The canary is yellow")
    worker.sweeps()
    [live] = api.list("promotions")

    [referral] = carry_out(request := request_deletion(api, "zelda"), team)["referrals"]
    assert api.get(f"promotions/{live['id']}")["state"] == "pending"
    settle(api, request, do, memories=[referral["memory"]])
    assert carry_out(request, team)["state"] == "completed"
    assert leaks(*["zelda"] * (do == "keep")) == []

    api.post(f"promotions/{live['id']}/reject")
    assert LUNCH in team.lines() and CURL not in team.lines()


@pytest.mark.slow
def test_a_repair_of_another_persons_line_is_still_carried_out(team, api):
    team.appends("bob", LUNCH)
    team.appends("zelda", HERS)
    memory = api.memory()
    line = {"memory": memory["id"], "part": memory["parts"][0]["id"]}
    api.post("repairs", {"action": "quarantine", **line}, 201)

    request_deletion(api, "zelda")

    assert team.lines() == [HERS]


@pytest.mark.slow
@pytest.mark.parametrize("hold", [{"subject": "bob"}, {"subject": "zelda"}, {"store": "team"}])
def test_a_hold_stops_an_order_that_was_given(team, api, carry_out, hold):
    team.appends("bob", LUNCH)
    team.appends("zelda", HERS)
    [referral] = carry_out(request := request_deletion(api, "zelda"), team)["referrals"]
    settle(api, request, "erase_parts", memories=[referral["memory"]])
    carry_out(request)
    hold = api.post("holds", {"matter": "Case 1", **hold})["id"]

    assert team.lines() == [LUNCH, HERS]
    assert carry_out(request, team)["state"] == "restricted"
    assert "canary" in api.memory()["content"]

    api.client.delete(f"/api/v1/holds/{hold}")
    assert (carry_out(request, team)["state"], team.lines()) == ("completed", [LUNCH])
    assert (api.memory()["state"], leaks()) == ("active", [])


@pytest.mark.slow
def test_an_observed_file_is_a_manual_task(
    transactional_db, exporter, api, worker, carry_out, administrator
):
    lent = "- Lent zelda a canary"
    edits = [replace("noon\n", f"noon\n{lent}\n"), replace("canary\n", f"canary\n{PRINTER}\n")]
    exporter.export(model_calls(Run("bob"), create(f"{LUNCH}\n"), *edits))
    worker.sweeps()
    carry_out(request := request_deletion(api, "zelda"))
    settle(api, request, "erase_parts", memories=[api.memory()["id"]])

    [task] = carry_out(request)["waiting_for"]
    assert f"leave the rest: {lent}" in administrator.reads(f"/privacy/{request}")
    api.post(f"commands/{task['id']}/attest")

    assert {place["result"] for place in carry_out(request)["receipt"]["places"]} == {"attested"}
    assert blamed(api) == [(LUNCH, "bob"), (PRINTER, "bob")]
    assert leaks("zelda", "a canary") == []


def test_a_sentence_has_no_parts_to_erase(exporter, api, carry_out):
    exporter.export(Run("bob").writes("k1", "Lent zelda a book"))
    [referral] = carry_out(request := request_deletion(api, "zelda"))["referrals"]

    assert referral["parts"] == []
    settle(api, request, "erase_parts", memories=[referral["memory"]], expect=409)


@pytest.mark.slow
def test_a_line_that_another_also_said_stays(team, erase_parts):
    for user, line in [("zelda", LUNCH), ("zelda", HERS), ("bob", LUNCH), ("zelda", "---")]:
        team.appends(user, line)

    erase_parts(team)

    assert team.lines() == [LUNCH, LUNCH, "---"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"scope": "global"}])
def test_their_copy_has_the_parts_that_blame_gives_them(
    connection, hold_outside_text, tmp_path, api, carry_out, options
):
    team = Team(connection, tmp_path / "team", **options)
    team.appends("zelda", HERS)
    team.bare.write_text(f"{HERS}\n- Typed by hand\n")
    team.appends("zelda", PRINTER)
    team.appends("bob", "- Ask zelda about lunch")

    carry_out(request := request_of(api, "access", "zelda"), team)
    copy = b"".join(api.client.get(f"/api/v1/privacy-requests/{request}/export")).decode()

    [memory] = json.loads(copy)["memories"]
    theirs = [value for value, author in blamed(api) if author == "zelda"]
    assert memory["text"].splitlines() == theirs == [HERS, PRINTER]
    assert "by hand" not in copy and "about lunch" not in copy


@pytest.mark.slow
def test_their_own_file_leaves_no_part_behind(
    connection, hold_outside_text, tmp_path, api, carry_out
):
    notes = Team(connection, tmp_path / "notes", subject="zelda")
    notes.appends("zelda", HERS)
    notes.appends("zelda", "- A canary waits", outside=True)
    api.post(
        f"promotions/{notes.appends('zelda', '- A canary too', outside=True).promotion}/approve"
    )
    notes.attends()

    assert carry_out(request_deletion(api, "zelda"), notes)["state"] == "completed"
    assert (notes.bare.exists(), leaks()) == (False, [])


@pytest.mark.parametrize("escapes", range(4))
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_quotation_goes_however_it_is_escaped(escapes, ensure_ascii):
    def escaped(text):
        for _ in range(escapes):
            text = json.dumps({"text": text}, ensure_ascii=ensure_ascii)
        return text

    redaction = TextRedaction([HERS, "- Likes green tea", "- Tea"], ["- Likes green tea and cake"])
    before = f"{HERS}\n- Likes green tea and cake\n- Tea\nTea is at four"
    after = "- [erased]\n- Likes green tea and cake\n- [erased]\nTea is at four"
    assert redaction.text(escaped(before)) == escaped(after)


@pytest.mark.parametrize(
    ("cut", "left"),
    [
        (f"Lunch\n{HERS[:20]}… [9 characters cut]", "Lunch\n- [erased]… [9 characters cut]"),
        (f"…{HERS[10:]}\nLunch", "…[erased]\nLunch"),
        (f"…{HERS[6:25]}…", "[erased]"),
    ],
)
def test_a_quotation_that_was_cut_goes(cut, left):
    assert TextRedaction([HERS], []).text(cut) == left


@pytest.mark.slow
def test_a_stores_file_is_cleared_after_the_parts_have_gone(agent, hold_outside_text, erase_parts):
    agent.bare_store.conn.execute("PRAGMA secure_delete = OFF")  # as in most builds
    hers = [f"Feeds canary number {n} every day" for n in range(300)]
    for user, todo in [("zelda", hers), ("bob", [*hers, "Buy tea"])]:
        with serving(user):
            agent.store.put(PLAYBOOK, "board", {"todo": todo})
        agent.attends()

    assert erase_parts(agent)["state"] == "completed"
    assert agent.bare_store.get(PLAYBOOK, "board").value == {"todo": ["Buy tea"]}
    assert bytes_under(agent.directory).count(b"canary") == 0


@pytest.mark.parametrize(
    ("hers", "his"),
    [
        ("- Keeps a canary in Oslo.", "- Keeps a canary in Oslo and a cat."),
        ("- [ ] Feed the canary in Oslo", "- [x] Feed the canary in Oslo"),
    ],
)
def test_anothers_edit_that_keeps_all_her_words_goes_too(team, erase_parts, hers, his):
    team.appends("bob", LUNCH)
    team.appends("zelda", hers)
    team.appends("zelda", "- Likes jazz")
    team.writes("bob", LUNCH, his, "- Likes jazz", said="Update it, and a cat")
    assert his in team.lines()

    erase_parts(team)

    assert team.lines() == [LUNCH]


@pytest.mark.parametrize("now", ["- Keeps a yellow canary", "- Keeps a small yellow canary"])
def test_a_line_that_an_editor_has_touched_goes_too(team, api, carry_out, now):
    team.appends("bob", LUNCH)
    team.appends("zelda", "- Keeps a yellow canary ")
    team.bare.write_text(f"{LUNCH}\n{now}\n")
    [referral] = carry_out(request := request_deletion(api, "zelda"), team)["referrals"]

    settle(api, request, "erase_parts", memories=[referral["memory"]])
    carry_out(request, team)

    assert (carry_out(request, team)["state"], team.lines()) == ("completed", [LUNCH])
