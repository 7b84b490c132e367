import re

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
