"""What a person's copy has of the stores' own listings."""

import json

import pytest

from memoryadmin.ledger.models import Span
from memoryadmin.stores.commands.models import Command
from memoryadmin_sdk import export_command, govern
from memoryadmin_sdk.adapters.langgraph.checkpointer import CheckpointerAdapter
from memoryadmin_sdk.conversation import Said
from tests.privacy.asking import application_span, request_of, results
from tests.privacy.test_copy import downloaded, reasons, said_in
from tests.privacy.test_portal import Visitor
from tests.spans import Run

LEASE = {"store": "notes", "copy": "shared"}


def fill(agent, count, text="Note {}"):
    rows = [
        ("memories.ann", f"k{i}", json.dumps({"content": text.format(i)})) for i in range(count)
    ]
    with agent.bare_store._cursor() as cursor:
        cursor.executemany("INSERT INTO store (prefix, key, value) VALUES (?, ?, ?)", rows)


def listed_in(copy, store="support"):
    [listing] = [each for each in copy["stores"] if each["store"] == store]
    return listing


@pytest.fixture
def ask(api, worker):
    def until_completed(agent):
        request = request_of(api, "access", "ann")
        for _ in range(30):
            worker.sweeps()
            if (state := api.get(f"privacy-requests/{request}"))["state"] == "completed":
                return state
            agent.attends()
        raise AssertionError(state)

    return until_completed


@pytest.mark.slow
def test_twenty_thousand_memories_are_all_there(agent, api, ask):
    fill(agent, 20_000, "Note {}: " + "and so on " * 15)

    request = ask(agent)

    places = [(p["found"], p["result"]) for p in request["receipt"]["places"] if p["found"]]
    assert places == [(20_000, "listed")]
    assert api.client.get(f"/api/v1/privacy-requests/{request['id']}/export").streaming
    records = listed_in(json.loads(downloaded(api, request["id"])))["records"]
    assert sorted(record["id"] for record in records) == sorted(f"k{i}" for i in range(20_000))
    assert downloaded(api, request["id"], "html").count(">Note ") == 20_000


@pytest.mark.slow
@pytest.mark.parametrize("kept", [4, 0], ids=["one executor", "another for each page"])
def test_a_listing_comes_in_pages_and_a_long_text_in_parts(agent, api, ask, monkeypatch, kept):
    for name, value in {"PAGE": 4, "MAX_CHARACTERS": 20, "MAX_LISTINGS": kept}.items():
        monkeypatch.setattr(export_command, name, value)
    fill(agent, 3, "Note {} " + "goes on " * 5)

    request = ask(agent)

    listing = listed_in(json.loads(downloaded(api, request["id"])))
    assert [r["text"] for r in listing["records"]] == [
        f"Note {i} " + "goes on " * 5 for i in range(3)
    ]
    assert (listing["complete"], request["receipt"]["places"][0]["found"]) == (True, 3)
    pages = Command.objects.filter(kind="export", store__name="support")
    with_names = sum("records" in page.payload for page in pages)
    assert (len(pages), with_names) == ((3, 1) if kept else (5, 3))


@pytest.mark.parametrize(
    "answer",
    [
        {"value": [{"address": "a", "id": "k", "text": "Likes tea"}], "partial": True},
        {"value": [{"address": "a", "id": "k", "text": "Likes tea"}, "junk"]},
        {"value": {"records": [{"id": "k", "text": "Likes tea"}], "next": ["always", "the same"]}},
    ],
)
def test_a_store_that_was_listed_in_part_says_so(exporter, api, worker, carry_out, answer):
    exporter.post("commands/lease", LEASE)
    request = request_of(api, "access", "ann")
    worker.sweeps()
    while (lease := exporter.post("commands/lease", LEASE))["commands"]:
        done = [{"id": lease["commands"][0]["id"], "outcome": "done", "found": 1, **answer}]
        exporter.post("commands/report", LEASE | {"token": lease["token"], "results": done})

    assert [place["result"] for place in carry_out(request)["receipt"]["places"]] == ["partial"]
    listing = listed_in(json.loads(downloaded(api, request)), "notes")
    assert (listing["complete"], listing["records"][0]["text"]) == (False, "Likes tea")
    assert "could not list everything" in downloaded(api, request, "html")


def test_a_copy_that_is_retired_before_it_answers_is_partial(agent, api, carry_out):
    request = request_of(api, "access", "ann")
    carry_out(request)
    for command in Command.objects.all():
        api.post(f"copies/{command.copy_id}/retire")
    assert set(results(carry_out(request)).values()) == {"partial"}
    assert reasons(json.loads(downloaded(api, request))["gaps"]) == {"partial_store": 2}


@pytest.mark.slow
def test_download_all_this_is_never_an_earlier_listing(agent, api, ask):
    fill(agent, 1, "Has a cat")
    request = ask(agent)["id"]
    agent.bare_store.delete(("memories", "ann"), "k0")
    agent.hears("ann", "Likes tea")
    visitor = Visitor(api)

    now, then = visitor.reads("/download"), visitor.reads(f"/download?request={request}&as=html")

    assert ("Has a cat" in now, "Likes tea" in now) == (False, True)
    assert ("Has a cat" in then, "Listed on" in then) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("writers", "theirs"),
    [
        (["bob", "ann"], "Line 1 by ann"),
        (["ann", "bob"], "Line 0 by ann"),
        (["ann", "hand"], "Line 0 by ann\n"),
        (["hand", "ann", "ann"], "Line 1 by ann\nLine 2 by ann"),
    ],
)
def test_of_a_shared_file_they_get_their_own_lines(agent, api, ask, tmp_path, writers, theirs):
    (tmp_path / "team").mkdir()
    folder = govern(tmp_path / "team", name="team", connection=agent.connection)
    for number, name in enumerate(writers):
        path = (tmp_path / "team" if name == "hand" else folder) / "MEMORY.md"
        with application_span(name), path.open("a") as file:
            file.write(f"Line {number} by {name}\n")
    agent.attends()

    copy = downloaded(api, ask(agent)["id"])

    assert [memory["text"] for memory in json.loads(copy)["memories"]] == [theirs]
    kept = copy + str([command.answer for command in Command.objects.all()])
    assert ("by bob" in kept, "by hand" in kept) == (False, False)
    assert "shared_record" in reasons(json.loads(copy)["withheld"])


@pytest.mark.slow
def test_an_email_in_another_case_gets_each_record_once(agent, api, carry_out, tmp_path):
    (tmp_path / "files" / "Ann@Home.example").mkdir(parents=True)
    options = {"subject": lambda folder: folder.parts[0], "connection": agent.connection}
    files = govern(tmp_path / "files", name="files", **options)
    (files / "Ann@Home.example" / "a.md").write_text("Likes tea")
    agent.attends()
    request = carry_out(request_of(api, "access", "ANN@home.example"), agent)["id"]
    records = listed_in(json.loads(downloaded(api, request)), "files")["records"]
    assert [record["text"] for record in records if record["id"]] == ["Likes tea"]


@pytest.fixture
def stored_thread(agent, monkeypatch):
    """Ann's thread, of which the store has more than any span shows."""
    agent.hears("ann", "Likes tea")
    thread = [
        Said("user_message", "", "Hello"),
        Said("tool_result", "read_ticket", "Carla has asthma"),
        Said("model", "", "Hi."),
        Said("user_message", "", "Bye"),
    ]
    monkeypatch.setattr(CheckpointerAdapter, "transcript", lambda *_: thread)


@pytest.mark.slow
def test_a_stores_messages_join_those_of_spans(stored_thread, agent, exporter, api, ask):
    exporter.export(Run(says="Hello", thread="chat-ann"))
    copy = downloaded(api, ask(agent)["id"])
    assert said_in(json.loads(copy))[:4] == ["Hello", "read_ticket", "Hi.", "Bye"]
    assert "asthma" not in copy


@pytest.mark.slow
def test_a_stores_shared_thread_is_not_even_kept(stored_thread, agent, exporter, api, ask):
    exporter.export(Run("bob", says="Bye", thread="chat-ann"))
    copy = downloaded(api, ask(agent)["id"])
    assert "Bye" not in copy + str([command.answer for command in Command.objects.all()])
    assert listed_in(json.loads(copy), "threads")["records"][0]["withheld"] == "shared_conversation"


@pytest.mark.slow
def test_a_thread_that_proves_shared_later_is_withheld(stored_thread, agent, exporter, api, ask):
    request = ask(agent)["id"]
    exporter.export(Run("bob", says="Bye", thread="chat-ann"))
    assert "Bye" not in downloaded(api, request)


@pytest.mark.slow
@pytest.mark.parametrize("transcript", [lambda *_: None, lambda *_: json.loads("damaged")])
def test_a_store_that_cannot_give_messages_is_partial(agent, api, ask, monkeypatch, transcript):
    agent.hears("ann", "Likes tea")
    monkeypatch.setattr(CheckpointerAdapter, "transcript", transcript)
    assert results(ask(agent)) == {"support": "listed", "threads": "partial"}


@pytest.mark.slow
def test_messages_that_no_span_has_come_from_the_checkpointer(agent, api, ask):
    agent.hears("ann", "Likes tea")
    agent.hears("bob", "Likes jazz")
    Span.objects.all().delete()
    copy = json.loads(downloaded(api, ask(agent)["id"]))
    assert said_in(copy) == ["Likes tea", "manage_memory", "OK."]
