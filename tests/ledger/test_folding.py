import pytest

from tests.spans import Run

UID = "6f1c0c5e-7a52-4f0e-9c11-0b7e6a1d2c3f"


def contents(memory):
    return [version["content"] for version in memory["versions"]]


def test_writes_become_versions_and_reads_become_uses(exporter, api):
    exporter.export(
        Run(days_ago=3).writes("home", "Lives in Porto"),
        Run(days_ago=2).recalls("home", "Lives in Porto"),
        Run(days_ago=1).writes("home", "Lives in Faro").recalls("home", "Lives in Faro"),
    )
    memory = api.memory()
    assert contents(memory) == ["Lives in Porto", "Lives in Faro"]
    assert (memory["state"], memory["version_count"], memory["use_count"]) == ("active", 2, 2)
    assert memory["last_used_at"] == max(
        use["at"] for use in api.list(f"memories/{memory['id']}/uses")
    )


def test_writing_the_same_text_again_is_no_new_version(exporter, api):
    exporter.export(Run().writes("k", "Likes tea").writes("k", "Likes tea"))
    assert api.memory()["version_count"] == 1


def test_a_memory_first_seen_in_a_retrieval_has_no_age(exporter, api):
    exporter.export(Run().recalls("k", "Likes tea"))
    memory = api.memory()
    assert (memory["created_at"], memory["versions"][0]["fate"]) == (None, "sighted")


def test_a_retrieval_fills_in_a_write_that_hid_its_content(exporter, api):
    run = Run().memory("create_memory", attributes={"gen_ai.memory.record.id": "k"})
    exporter.export(run.recalls("k", "Likes tea"))
    assert contents(api.memory()) == ["Likes tea"]
    assert api.memory()["created_at"]


def test_a_failed_write_is_not_shown_as_saved(exporter, api):
    exporter.export(Run().writes("k", "Likes tea", failed=True))
    assert api.list("memories") == []


def test_a_deletion_seen_in_a_span_is_not_called_confirmed(exporter, api, administrator):
    exporter.export(Run().writes("k", "Likes tea").deletes("k"))
    memory = api.memory()
    assert (memory["state"], memory["evidence"]) == ("deleted", "reported")
    assert "Not read back" in administrator.reads(f"/memories/{memory['id']}")


def test_a_delete_without_an_id_removes_nothing(exporter, api):
    exporter.export(Run().writes("k", "Likes tea").memory("delete_memory"))
    assert api.memory()["state"] == "active"


@pytest.mark.parametrize("record_id", ["profile", "42", "20240101", "/memories/contact.md"])
def test_a_chosen_id_is_one_memory_for_each_person(exporter, api, record_id):
    exporter.export(Run("ann").writes(record_id, "A"), Run("bob").writes(record_id, "B"))
    assert [api.memory(subject=name)["content"] for name in ("ann", "bob")] == ["A", "B"]


def test_a_generated_id_served_to_someone_else_stays_one_memory(exporter, api):
    exporter.export(
        Run("bob").recalls(UID, "Likes tea"), Run("ann", days_ago=1).writes(UID, "Likes tea")
    )
    assert (api.memory()["subject"], api.memory()["use_count"]) == ("ann", 1)


def test_the_same_id_in_two_tenants_is_two_people(exporter, api):
    for tenant in ("acme", "globex"):
        exporter.export(Run("42", attributes={"memoryadmin.tenant": tenant}).writes("k", tenant))
    assert api.memory(subject="42", tenant="acme")["content"] == "acme"


def test_a_late_root_names_the_subject_and_the_old_address_still_works(
    exporter, api, administrator
):
    run = Run("ann").writes("k", "Likes tea")
    exporter.export(*run.children)
    before = api.memory()
    exporter.export(run.root)

    assert (before["subject"], api.memory()["subject"]) == (None, "ann")
    assert api.get(f"memories/{before['id']}") == api.memory()
    assert "Likes tea" in administrator.reads(f"/memories/{before['id']}")


def test_a_tools_span_and_the_stores_span_of_one_write_count_once(exporter, api):
    run = Run().calls("manage_memory", {"content": "Likes tea"}, "created memory k")
    run.writes("k", "Likes tea", parent=run.spans[1])
    exporter.export(*run.spans[:2])
    exporter.export(run.spans[2])

    assert (api.memory()["store"], api.memory()["version_count"]) == ("notes", 1)
    assert [store["name"] for store in api.list("stores")] == ["notes"]


def test_spans_that_are_each_others_parent_are_stored_and_shown(exporter, api, administrator):
    run = Run().writes("k", "Likes tea")
    run.root.parent_span_id = run.spans[1].span_id
    exporter.export(run)

    assert api.memory()["subject"] == "ann"
    assert "upsert_memory" in administrator.reads(f"/traces/{run.trace_id.hex()}")


def test_with_only_reads_to_go_by_the_latest_read_is_current(exporter, api):
    exporter.export(Run().recalls("k", "Porto").recalls("k", "Faro").recalls("k", "Porto"))
    assert contents(api.memory()) == ["Porto", "Faro", "Porto"]
