from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client

from tests.accounts.people import PASSWORD, code, halfway, with_password
from tests.cast import PLANTED

UNDONE = "Nothing was done, because you had been signed out"


@pytest.fixture
def held(exporter):
    context = [{"type": "tool_result", "text": PLANTED}]
    answer = exporter.post("gate", {"store": "notes", "content": PLANTED, "context": context})
    return f"/p/shop/review/{answer['promotion']}"


def destination(address):
    return parse_qs(urlsplit(address).query)["next"][0]


def sign_in(client, address, user):
    return client.post(address, {"username": user.email, "password": PASSWORD}, follow=True)


def test_a_late_verdict_returns_to_its_page_and_says_so(client, reviewer, api, held):
    address = client.post(f"{held}/approve", headers={"Referer": f"http://testserver{held}"}).url
    assert "so nothing was done" in client.get(address).text

    page = sign_in(client, address, with_password(reviewer.user))

    assert (page.status_code, page.request["PATH_INFO"]) == (200, held)
    assert UNDONE in page.text
    assert len(api.list("promotions", state="pending")) == 1


def test_it_is_said_after_the_second_factor_too(reviewer, held):
    halfway(reviewer.user)
    client = Client()
    assert UNDONE not in sign_in(client, client.post(f"{held}/reject").url, reviewer.user).text
    assert UNDONE in client.post("/two-factor", {"code": code()}, follow=True).text


def test_it_is_said_after_company_sign_in_too(company, api, client, held):
    api.post("group-roles", {"group": "support", "role": "reviewer"})
    wanted = destination(client.post(f"{held}/reject").url)
    company.answer(client, "kim", next=wanted, groups=["support"])
    assert UNDONE in client.get(held).text


@pytest.mark.parametrize(
    ("route", "referrer", "page"),
    [
        ("/p/shop/copies/1/retire", "http://testserver/p/shop/stores?a=1", "/p/shop/stores?a=1"),
        ("/p/shop/members/1/role", "", "/p/shop/members"),
        ("/p/shop/keys", "https://elsewhere.example/p/shop/members", "/p/shop/keys"),
        ("/p/shop/group-roles", "http://testserver/p/shop/group-roles", "/p/shop"),
        ("/p/caf%C3%A9/keys/1/revoke", "", "/p/caf%C3%A9/keys"),
        ("/two-factor/off", "http://testserver/account", "/account"),
    ],
)
def test_the_way_back_is_always_a_page_of_ours(db, client, route, referrer, page):
    assert destination(client.post(route, headers={"Referer": referrer}).url) == page


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_htmx_is_told_to_leave_the_whole_page(db, client, method):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/p/shop/imports?page=2"}
    response = client.generic(method, "/p/shop/imports", headers=headers)
    assert destination(response["HX-Redirect"]) == "/p/shop/imports?page=2"


def test_signing_in_for_another_page_says_nothing(client, reviewer, held):
    client.post(f"{held}/approve")
    address = client.get("/p/shop/memories").url
    assert "nothing was done" not in client.get(address).text
    assert UNDONE not in sign_in(client, address, with_password(reviewer.user)).text
