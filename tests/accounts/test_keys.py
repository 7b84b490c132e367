import re
from datetime import timedelta

import time_machine
from django.test import Client

from tests.cast import Key, database_text
from tests.spans import Run


def test_a_key_is_shown_once_and_stored_as_a_hash(administrator):
    page = administrator.submits("/keys", name="Reports", role="admin")
    token = re.search(r"ma_admin_[\w-]{43}", page)[0]

    assert Client().get("/api/v1/status", headers={"Authorization": f"Bearer {token}"}).json()
    assert token not in administrator.reads("/keys")
    assert token.lower() not in database_text()


def test_a_revoked_key_is_told_so(administrator, api):
    administrator.submits(f"/keys/{api.row.pk}/revoke")

    response = api.client.get("/api/v1/status")
    assert (response.status_code, response.json()["detail"]) == (401, "This API key was revoked.")


def test_a_bound_key_keeps_to_its_stores(project, api):
    key = Key(project, "agent", stores=["mine"])

    key.post("gate", {"store": "mine", "content": "Likes tea"})
    key.post("gate", {"store": "theirs", "content": "Likes tea"}, expect=403)
    key.post("commands/lease", {"store": "theirs", "copy": "a"}, expect=403)
    answer = key.export(Run(store="mine").writes("k", "A"), Run(store="theirs").writes("k", "B"))

    assert b"not bound" in answer.content
    assert [memory["store"] for memory in api.list("memories")] == ["mine"]


def test_the_schema_describes_the_api_without_warnings(api, capsys):
    schema = api.get("schema")

    assert {"/api/v1/gate", "/api/v1/memories", "/api/v1/privacy-requests"} <= set(schema["paths"])
    assert "context" in schema["components"]["schemas"]["Question"]["properties"]
    assert capsys.readouterr().err == ""


def status_with(token):
    return Client().get("/api/v1/status", headers={"Authorization": f"Bearer {token}"})


def test_a_rotated_key_works_for_the_overlap_and_no_longer(administrator, api):
    page = administrator.submits(f"/keys/{api.row.pk}/rotate", overlap_hours=2)
    new = re.search(r"ma_admin_[\w-]{43}", page)[0]

    assert "rotated stops in 1 h" in page
    with time_machine.travel(timedelta(minutes=119)):
        assert status_with(api.token).status_code == status_with(new).status_code == 200
    with time_machine.travel(timedelta(minutes=121)):
        assert "was rotated" in status_with(api.token).json()["detail"]
        assert status_with(new).status_code == 200


def test_rotation_keeps_the_role_and_stores_and_is_audited(project, api):
    old = Key(project, "agent", stores=["mine"])

    new = api.post(f"keys/{old.row.pk}/rotate")

    assert (new["role"], new["stores"], new["expires_at"]) == ("agent", ["mine"], None)
    assert new["old_key_expires_at"] == api.list("keys")[1]["expires_at"]
    [entry] = api.list("audit", action="key.rotated")
    assert entry["ids"] == {"key": str(old.row.pk), "successor": str(new["id"]), "hours": "24"}


def test_rotation_neither_prolongs_nor_revives_a_key(project, api):
    rotated, revoked = Key(project, "admin"), Key(project, "admin")
    api.post(f"keys/{rotated.row.pk}/rotate", {"overlap_hours": 721}, expect=400)
    api.post(f"keys/{rotated.row.pk}/rotate", {"overlap_hours": 0})
    api.client.delete(f"/api/v1/keys/{revoked.row.pk}")

    for key in (rotated, revoked):
        api.post(f"keys/{key.row.pk}/rotate", expect=409)
        assert status_with(key.token).status_code == 401
