import re
from datetime import timedelta

import pytest
import time_machine

from memoryadmin.accounts.actions import create_project
from tests.accounts.people import SECRET, code, enter_password, with_password

KEY = {"name": "Reports", "role": "admin"}
TOKEN = r"ma_admin_[\w-]{43}"


@pytest.mark.parametrize(
    ("route", "form", "secret"),
    [
        ("/p/shop/keys", KEY, TOKEN),
        ("/p/shop/keys/{key}/rotate", {"overlap_hours": 1}, TOKEN),
        ("/p/shop/members", {"email": "new@shop.example", "role": "viewer"}, r"/join/[\w-]+"),
        ("/two-factor/set-up", {"secret": SECRET}, r'recovery-codes">[\w-]+'),
    ],
)
def test_the_page_after_the_redirect_shows_it_once(administrator, api, client, route, form, secret):
    enter_password(client, with_password(administrator.user).email)
    address = client.post(route.format(key=api.row.pk), form | {"code": code()}).url
    waiting = str(dict(client.session))

    shown = re.search(secret, client.get(address).text)[0]

    assert shown[-20:] not in waiting
    assert not re.search(secret, client.get(address).text)


def test_it_waits_for_its_own_page(administrator):
    create_project("Other").members.create(user=administrator.user, role="administrator")
    address = administrator.client.post("/p/shop/keys", KEY).url

    assert not re.search(TOKEN, administrator.client.get("/p/other/keys").text)
    assert not re.search(TOKEN, administrator.client.get(address, HTTP_HX_REQUEST="true").text)
    assert re.search(TOKEN, administrator.client.get(address).text)


def test_it_does_not_wait_for_long(administrator):
    administrator.client.post("/p/shop/keys", KEY)
    with time_machine.travel(timedelta(minutes=6)):
        assert not re.search(TOKEN, administrator.reads("/keys"))
