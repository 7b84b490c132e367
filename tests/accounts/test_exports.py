"""Each list under Settings exports its rows, and never a secret."""

import pytest

from memoryadmin.accounts.sign_in import installation_owner


@pytest.mark.parametrize(
    ("page", "which", "rows"),
    [
        ("/members", "", ["administrator@shop.example,administrator", "owner@localhost,owner"]),
        ("/members", "invitations", ["new@shop.example,viewer,"]),
        ("/members", "groups", ["support,reviewer"]),
        ("/members", "leftovers", []),
        ("/keys", "", ["admin,"]),
        ("/notifications", "channels", ["Ops,webhook,"]),
        ("/notifications", "", ["This is a test from memoryadmin.,Ops,pending"]),
        ("/status", "", []),
        ("/status", "failures", []),
    ],
)
def test_a_list_exports_its_rows(project, administrator, api, page, which, rows):
    installation_owner()
    link = api.post("invitations", {"email": "new@shop.example", "role": "viewer"})["url"]
    api.post("group-roles", {"group": "support", "role": "reviewer"})
    hook = project.channels.create(name="Ops", kind="webhook", address="hidden", secret="whsec_1")
    api.post(f"channels/{hook.pk}/test")

    response = administrator.client.get(administrator.base + page, {"export": "csv", "list": which})

    _, *lines = (text := response.getvalue().decode()).splitlines()
    assert response["Content-Type"].startswith("text/csv")
    assert all(line.startswith(row) for line, row in zip(lines, rows, strict=True))
    secrets = [link[-20:], api.token, api.row.digest, hook.address, hook.secret]
    assert not any(secret in text for secret in secrets)
