"""A store's name is given to another place."""

import pytest

from memoryadmin.stores.connections.places import place_of
from memoryadmin_sdk.adapters import systems
from tests.screen import Screen


@pytest.fixture
def folders(tmp_path, settings):
    """Two folders, each with a file of Ann's."""
    settings.ALLOWED_PATHS = [tmp_path]
    for name in "ab":
        (tmp_path / name / "ann").mkdir(parents=True)
        (tmp_path / name / "ann" / f"{name}.md").write_text(f"Likes {name}")
    return tmp_path / "a", tmp_path / "b"


def connect(api, root, expect=201, **more):
    body = {"name": "files", "system": "directory", "settings": {"root": str(root)}, **more}
    return api.post("connections", body, expect)


def roots(project):
    return {row.store.name: row.settings["root"] for row in project.connectors.all()}


def erase(api):
    return api.post("privacy-requests", {"type": "deletion", "subject": "ann"})["id"]


def files_in(folders):
    return [file.name for folder in folders for file in folder.rglob("*.md")]


def test_the_api_does_not_repoint_a_store_unasked(folders, api, project):
    old, new = folders
    connect(api, old)
    assert "another Directory" in connect(api, new, 400)["old_connection"][0]
    connect(api, f"{old}/")
    assert roots(project) == {"files": str(old)}


def test_an_erasure_still_reaches_the_place_that_was_replaced(
    folders, api, administrator, project, settles
):
    old, new = folders
    connect(api, old)
    screen = Screen(administrator, "/stores/new?system=directory")
    screen.fills(store_name="files", root=str(new)).presses("Connect and test")
    assert f"from {old} to {new}" in screen.text
    assert roots(project) == {"files": str(old)}

    screen.presses("Replace the connection")
    request = erase(api)
    settles()

    places = api.get(f"privacy-requests/{request}")["receipt"]["places"]
    assert {(p["store"], p["result"]) for p in places} == {
        ("files", "verified"),
        ("files (old 1)", "verified"),
    }
    assert files_in(folders) == []


def test_an_erasure_under_way_reaches_both_places(folders, api, worker, settles):
    old, new = folders
    connect(api, old)
    request = erase(api)
    worker.sweeps()
    connect(api, new, old_connection="keep")
    settles()
    assert api.get(f"privacy-requests/{request}")["state"] == "completed"
    assert files_in(folders) == []


def test_a_waiting_deletion_is_not_confirmed_by_the_new_place(folders, api, settles):
    old, new = folders
    connect(api, old)
    settles(4)
    api.post("repairs", {"action": "delete", "memory": api.memory()["id"]})
    connect(api, new, old_connection="keep")
    settles(2)
    [task] = api.list("commands", state="pending")
    assert (task["kind"], task["copy"]) == ("delete", None)


def test_a_store_that_moved_leaves_no_old_connection(folders, api, administrator, project):
    old, new = folders
    api.post(f"stores/{connect(api, old)['store']}/inventories")
    screen = Screen(administrator, "/stores/new?system=directory&name=files")
    screen.fills(root=str(new)).presses("Connect and test")
    screen.fills(old_connection="forget").presses("Replace the connection")
    assert roots(project) == {"files": str(new)}
    assert [inventory["state"] for inventory in api.list("inventories")] == ["listing", "failed"]


def test_a_held_stores_data_is_not_moved_out_from_under_the_hold(folders, api, project):
    old, new = folders
    project.holds.create(matter="Case 7", store_id=connect(api, old)["store"])
    assert "legal hold" in str(connect(api, new, 400, old_connection="keep"))
    assert roots(project) == {"files": str(old)}


def test_disconnecting_first_does_not_hide_a_replacement(folders, api, administrator):
    old, new = folders
    for _ in range(2):  # the same place may come back unasked
        made = connect(api, old)
        api.client.delete(f"/api/v1/connections/{made['id']}")
    assert "old_connection" in connect(api, new, 400)
    assert "cannot be kept" in str(connect(api, new, 400, old_connection="keep"))

    screen = Screen(administrator, f"/stores/{made['store']}")
    assert str(old) in screen.text
    screen.presses("Confirm that it is empty")
    connect(api, new)


def test_a_disconnected_place_is_a_task_in_every_erasure(folders, api, worker):
    made = connect(api, folders[0])  # no inventory has shown Ann's file
    api.client.delete(f"/api/v1/connections/{made['id']}")
    request = erase(api)
    worker.sweeps()
    [task] = api.get(f"privacy-requests/{request}")["waiting_for"]
    assert (task["kind"], task["copy"]) == ("erase", None)


def test_a_new_password_is_not_a_replacement(api, project):
    for password in ("first", "second"):
        url = f"postgresql://app:{password}@db.example/shop"
        settings = {"url": url, "table": "notes"}
        api.post("connections", {"name": "notes", "system": "sql", "settings": settings})
    assert project.connectors.get().settings["url"] == url


DATABASE = {"url": "postgresql://app:one@db.example/shop", "table": "notes"}
AWS = {"memory_id": "m", "namespaces": "/", "access_key_id": "A", "secret_access_key": "one"}


@pytest.mark.parametrize(
    ("key", "before", "change", "is_same"),
    [
        ("sql", DATABASE, {"url": "postgresql://app:two@DB.example/shop?sslmode=require"}, True),
        ("sql", DATABASE, {"written_at": "at"}, True),
        ("sql", DATABASE, {"url": "postgresql://app:one@db.example/staging"}, False),
        ("sql", DATABASE, {"table": "facts"}, False),
        ("sql", DATABASE, {"subject": "owner"}, False),
        ("bedrock-agentcore", AWS, {"access_key_id": "B", "secret_access_key": "two"}, True),
        ("letta", {"url": "https://letta.example", "api_key": "one"}, {"api_key": "two"}, True),
        ("zep", {"api_key": "one"}, {"api_key": "two"}, False),  # the key picks the project
    ],
)
def test_only_what_leads_to_other_data_is_another_place(key, before, change, is_same):
    system = systems()[key]
    old, new = (place_of(system, system.checked(given)) for given in (before, before | change))
    assert (old == new) == is_same
    assert ":one" not in str(old) and "one" not in old.values()


def test_a_connection_that_changed_meanwhile_is_not_overwritten(folders, api, administrator):
    old, new = folders
    connect(api, old)
    screen = Screen(administrator, "/stores/new?system=directory&name=files")
    connect(api, new, old_connection="forget")

    assert "the connection of “files” changed" in screen.presses("Connect and test").text
