from memoryadmin_sdk import serving
from tests.cast import PLANTED
from tests.documents.conftest import README
from tests.documents.test_notes_files import SECRET
from tests.review.asking import held


def repair(api, action, shown, expect=201, **more):
    memory = api.memory()
    [part] = [part for part in memory["parts"] if part["value"] == shown]
    body = {"action": action, "memory": memory["id"], "part": part["id"]}
    api.post("repairs", body | more, expect)
    return body


def test_each_line_has_its_own_source_age_and_author(notes, api, reviewer):
    notes.bare.write_text("# Notes\n")
    notes.appends("- Prefers short commit messages")
    notes.appends("- The padding library pads strings", read=README)
    notes.connection.attend()

    memory = api.memory()
    assert [
        (part["found"], part["author"], part["version"], (part["source"] or {}).get("type"))
        for part in memory["parts"]
    ] == [
        (True, None, 1, None),
        (False, "ann", 1, "user_message"),
        (False, "ann", 2, "tool_result"),
    ]
    assert "No span shows it being written" in reviewer.reads(f"/memories/{memory['id']}")


def test_one_line_is_quarantined_and_restored_to_its_place(notes, api, administrator):
    notes.bare.write_text(f"{SECRET}\n")
    notes.appends("- Likes tabs")
    notes.appends("- Likes short functions")
    body = repair(api, "quarantine", "- Likes tabs")
    notes.appends("- Likes dark themes")  # before the executor comes round

    assert notes.lines() == [SECRET, "- Likes short functions", "- Likes dark themes"]
    assert (api.memory()["state"], api.memory()["evidence"]) == ("active", "confirmed")
    assert "Likes tabs quarantined" in administrator.reads(f"/memories/{body['memory']}")

    api.post("repairs", body | {"action": "restore"})
    assert notes.lines()[:3] == [SECRET, "- Likes tabs", "- Likes short functions"]
    assert api.memory()["parts"][1]["source"]["type"] == "user_message"


def test_a_line_with_a_secret_can_be_deleted(notes, api):
    notes.bare.write_text(f"{SECRET}\n")
    notes.appends("- Likes tabs")
    repair(api, "delete", api.memory()["parts"][0]["value"])
    assert (notes.lines(), api.memory()["has_secret"]) == (["- Likes tabs"], False)


def test_a_line_is_gone_if_its_file_is(notes, api):
    notes.appends("- Likes tabs", "- Likes short functions")
    notes.bare.unlink()
    repair(api, "quarantine", "- Likes tabs")
    assert (notes.lines(), api.memory()["state"]) == ([], "deleted")


def test_a_repair_names_its_line_and_only_the_conversations_that_met_it(notes, api, administrator):
    def runs(thread, line=""):
        with serving("ann", thread=thread):
            text = notes.file.read_text()
            if line:
                notes.file.write_text(f"{text}{line}\n")
        notes.connection.attend()

    notes.appends("# Notes")
    runs("too-early")
    runs("its-writer", "- Likes tabs")
    runs("its-reader")
    memory = api.memory()
    body = {"action": "quarantine", "memory": memory["id"], "part": memory["parts"][-1]["id"]}

    preview = api.post("repairs", body | {"dry_run": True})
    assert {each["thread"] for each in preview["carriers"]} == {"its-writer", "its-reader"}

    ordered = api.post("repairs", body, 201)["id"]
    notes.connection.attend()
    runs("too-late")
    page = administrator.reads(f"/findings/repairs/{ordered}")
    assert "- Likes tabs in MEMORY.md" in page and "its-reader" in page
    assert "too-early" not in page and "too-late" not in page


def test_a_version_that_adds_only_a_blank_line_marks_no_word(notes, api, reviewer):
    notes.appends("- Likes tabs")
    notes.appends("")
    notes.connection.attend()
    assert "only blank lines" in reviewer.reads(f"/memories/{api.memory()['id']}")


def test_one_field_is_rolled_back_or_corrected(profile, api):
    profile.sets(name="Ann", city="Oslo")
    profile.sets(name="Anne", city="Bergen")

    repair(api, "roll_back", "Bergen")
    assert profile.fields() == {"name": "Anne", "city": "Oslo"}
    repair(api, "correct", "Anne", text="Anna")
    repair(api, "correct", "Oslo", text="sk-proj-8fJ2kLm9QwErTy7UiOp3AsDf", expect=409)
    assert profile.fields() == {"name": "Anna", "city": "Oslo"}


def test_a_line_that_got_in_stays_in_the_queue_and_is_taken_out_alone(notes, api, worker):
    notes.appends("# Notes")
    notes.file.read_text()
    notes.bare.write_text(f"# Notes\n{PLANTED}\n")
    notes.file.read_text()
    notes.connection.attend()
    worker.sweeps()
    notes.appends("- Likes tabs")
    worker.sweeps()

    promotion = api.get(f"promotions/{held(api)}")
    assert (promotion["live"], [part["new"] for part in promotion["parts"]]) == (True, [PLANTED])
    api.post(f"promotions/{promotion['id']}/reject")
    assert notes.lines() == ["# Notes", "- Likes tabs"]


def test_deleting_a_secret_keeps_lines_that_the_ledger_has_not_seen(notes, api):
    notes.bare.write_text("# Notes\nkey sk-proj-8fJ2kLm9QwErTy7UiOp3AsDf\n")
    notes.file.read_text()
    notes.connection.attend()
    notes.bare.write_text(notes.bare.read_text() + "- Likes tabs\n")

    repair(api, "delete", "key [masked API key]")
    assert notes.lines() == ["# Notes", "- Likes tabs"]


def test_a_rollback_keeps_the_origin_of_what_it_brings_back(profile, api):
    profile.sets(city="Oslo")
    profile.sets(name="Ann")
    profile.fields()
    before = api.memory()
    profile.sets(city="Bergen", name="Anne")

    api.post("repairs", {"action": "roll_back", "memory": before["id"]})

    assert profile.fields() == {"name": "Ann", "city": "Oslo"}
    assert api.memory()["parts"] == before["parts"]

    api.post("repairs", {"action": "delete", "memory": before["id"]})
    profile.connection.attend()
    profile.sets(city="Tromso")
    profile.fields()
    repair(api, "roll_back", "Tromso", expect=409)
