import socket
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
import time_machine
from django.core.management import CommandError, call_command
from django.test import Client
from joserfc.jwk import ECKey

from memoryadmin.accounts.models import Identity, User
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from memoryadmin.core.environment import identity_provider
from tests.accounts.people import PASSWORD, enter_password, is_signed_in, with_password
from tests.cast import database_text

SUPPORT = {"groups": ["support"]}


@pytest.fixture(autouse=True)
def mapping(api):
    return api.post("group-roles", {"group": "support", "role": "reviewer"})


def roles(api):
    return {member["email"]: member["role"] for member in api.list("members")}


def assert_refused(response, reason, status=403):
    assert (response.status_code, is_signed_in(response.client)) == (status, False)
    assert reason in response.content.decode()


def invitation(api, email):
    return urlsplit(api.post("invitations", {"email": email, "role": "operator"})["url"]).path


def test_a_group_gives_its_role_and_leaving_it_takes_the_role_away(company, api, client):
    earlier = company.signed_in("kim", **SUPPORT)
    assert roles(api) == {"kim@acme.example": "reviewer"}

    assert_refused(company.answer(client, "kim", groups=["sales"]), "None of your groups")

    assert earlier.get("/p/shop").status_code == 404
    assert [entry["action"] for entry in api.list("audit")[:3]] == [
        *("member.removed", "member.joined", "group.mapped")
    ]


@pytest.mark.parametrize("groups", [None, [], ["Support"], {"support": 1}, [["support"], "a\0"]])
def test_no_group_makes_no_account(company, client, groups):
    assert_refused(company.answer(client, "kim", groups=groups), "None of your groups")
    assert "kim@" not in database_text()


def test_editing_the_mapping_applies_at_once(company, api, administrator, mapping):
    kim = company.signed_in("kim", groups=["support", "leads"])

    form = {"mapping-group": "leads", "mapping-role": "administrator"}
    assert "Administrator from a group" in administrator.submits("/group-roles", **form)
    assert kim.get("/p/shop/keys").status_code == 200

    api.post("group-roles", {"group": "leads", "role": "viewer"})
    assert roles(api)["kim@acme.example"] == "reviewer"
    api.put(f"members/{api.list('members')[0]['id']}", {"role": "operator"}, expect=409)

    administrator.submits(f"/group-roles/{mapping['id']}/remove")
    assert roles(api)["kim@acme.example"] == "viewer"
    assert len(api.list("audit", action="group.unmapped")) == 1


def test_a_callback_works_once_and_only_in_the_browser_that_began(company, client):
    callback = company.sends_back(client, "kim", **SUPPORT)
    query = dict(parse_qsl(urlsplit(callback).query))

    assert_refused(Client().get(callback), "another browser")
    assert_refused(client.get("/company/callback", query | {"state": "wrong"}), "another browser")
    assert client.get(callback).status_code == 302
    assert client.get(callback).status_code == 403


@pytest.mark.parametrize(
    "claim",
    [{"aud": "another-app"}, {"iss": "https://other.example"}, {"nonce": "old"}, {"exp": 1000}],
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(company, client, claim, caplog):
    assert_refused(company.answer(client, "kim", **SUPPORT, **claim), "could not be verified")
    assert next(iter(claim)) in caplog.text.rpartition("was refused")[2]


def test_a_token_signed_by_another_key_is_refused(company, client, caplog):
    company.signing_key = ECKey.generate_key("P-256")
    assert_refused(company.answer(client, "kim", **SUPPORT), "could not be verified")
    assert "signature" in caplog.text


def test_claims_that_the_token_lacks_are_asked_for(company, api):
    company.withheld = {"email", "email_verified", "groups"}
    company.signed_in("kim", **SUPPORT)
    assert roles(api) == {"kim@acme.example": "reviewer"}


def test_a_provider_that_is_down_is_named_and_passwords_still_work(company, settings, client):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.OIDC = replace(settings.OIDC, issuer=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert_refused(client.get("/company/sign-in"), "not answering", 503)
    enter_password(client, with_password(installation_owner()).email)
    assert is_signed_in(client)


def test_a_provider_that_fails_midway_changes_no_role(company, api, client, monkeypatch):
    company.signed_in("kim", **SUPPORT)
    callback = company.sends_back(client, "kim", groups=[])

    def time_out(*_, timeout, **__):
        assert timeout == 5
        raise requests.Timeout

    monkeypatch.setattr(requests.Session, "send", time_out)
    assert_refused(client.get(callback), "not answering", 503)
    assert roles(api) == {"kim@acme.example": "reviewer"}


@pytest.mark.parametrize(("wanted", "reached"), [("/account", "/account"), ("//a.example", "/")])
def test_sign_in_leads_only_to_our_own_pages(company, client, wanted, reached):
    assert company.answer(client, "kim", next=wanted, **SUPPORT).url == reached


@pytest.mark.parametrize(
    ("mark", "trusts", "status"),
    [(False, False, 403), (None, False, 403), ("false", True, 403), (None, True, 302)],
)
def test_a_new_account_needs_a_verified_address(company, settings, client, mark, trusts, status):
    settings.OIDC = replace(settings.OIDC, trusts_email=trusts)
    assert company.answer(client, "kim", email_verified=mark, **SUPPORT).status_code == status


def test_an_address_opens_nobodys_account(company, administrator, client):
    company.signed_in("kim", **SUPPORT)
    for email in ("owner@localhost", administrator.user.email.upper(), "kim@acme.example"):
        assert_refused(company.answer(client, "eve", email=email, **SUPPORT), "Another account")


def test_an_account_follows_its_subject_and_takes_only_a_free_address(company, api):
    company.signed_in("kim", **SUPPORT)
    company.signed_in("kim", email="kim.lee@acme.example", **SUPPORT)
    later = company.signed_in("kim", email="owner@localhost", **SUPPORT)

    assert roles(api) == {"kim.lee@acme.example": "reviewer"}
    assert later.post("/projects", {"name": "Mine"}).status_code == 403


def test_another_issuers_subject_is_another_person(company, client):
    kim = company.signed_in("kim", **SUPPORT)
    Identity.objects.update(issuer="earlier")

    assert not is_signed_in(kim)
    assert_refused(company.answer(client, "kim", **SUPPORT), "Another account")


def test_retiring_an_account_frees_its_address(company, api):
    leaver = company.signed_in("kim", **SUPPORT)

    call_command("retire_account", email="Kim@acme.example")

    assert not is_signed_in(leaver)
    assert roles(api) == {}
    assert is_signed_in(company.signed_in("new-kim", email="kim@acme.example", **SUPPORT))
    with pytest.raises(CommandError, match="cannot be retired"):
        call_command("retire_account", email="owner@localhost")


def test_a_member_connects_by_proving_both_and_gives_up_the_password(company, api, administrator):
    email, client = with_password(administrator.user).email, Client()
    enter_password(client, email)
    with time_machine.travel(timedelta(minutes=16)):
        assert company.answer(client, "kim", email=email).status_code == 403

    assert company.answer(client, "kim", email=email, **SUPPORT).status_code == 302

    assert roles(api) == {email: "administrator"}
    assert enter_password(Client(), email).status_code == 200


def test_the_owner_is_never_connected(company, client):
    client.get(mint_sign_in_path(installation_owner()))
    assert company.answer(client, "eve", email="owner@localhost", **SUPPORT).status_code == 403
    assert not installation_owner().is_from_company


def test_a_company_member_gets_no_other_way_in(company, client):
    kim = company.signed_in("kim", **SUPPORT)
    kim.post("/account", {"new_password": PASSWORD})
    user = User.objects.get(email="kim@acme.example")

    client.get(mint_sign_in_path(user))

    assert not user.has_usable_password()
    assert not is_signed_in(client)
    with pytest.raises(CommandError, match="must use company sign-in"):
        call_command("sign_in_link", email=user.email)


def test_a_session_lasts_its_hours_however_busy(company):
    kim = company.signed_in("kim", **SUPPORT)
    with time_machine.travel(timedelta(hours=7, minutes=59)):
        assert "This session ends on" in kim.get("/account").content.decode()
        kim.get("/company/sign-in")  # writes to the session
    with time_machine.travel(timedelta(hours=8, minutes=1)):
        assert not is_signed_in(kim)


def test_as_the_only_way_it_shuts_out_every_password_but_the_owners(company, settings, reviewer):
    email, client = with_password(reviewer.user).email, Client()
    enter_password(client, email)

    settings.OIDC = replace(settings.OIDC, is_only_way=True)

    assert not is_signed_in(client)
    assert_refused(enter_password(client, email), "the password is wrong", 200)
    client.get(mint_sign_in_path(reviewer.user))
    assert not is_signed_in(client)
    enter_password(client, with_password(installation_owner()).email)
    assert is_signed_in(client)


@pytest.mark.parametrize("groups", [[], ["support"]])
def test_as_the_only_way_an_invitation_goes_through_the_company(
    company, settings, api, client, groups
):
    settings.OIDC = replace(settings.OIDC, is_only_way=True)
    link = invitation(api, "kim@acme.example")

    assert client.post(link, {"new_password": PASSWORD}).url.startswith("/sign-in?next=")
    assert company.answer(client, "kim", next=link, groups=groups).url == link
    client.post(link)

    assert roles(api) == {"kim@acme.example": "operator"}
    with time_machine.travel(timedelta(hours=9)):
        assert not is_signed_in(client)


@pytest.mark.parametrize(
    ("name", "value"),
    [("ISSUER", "http://id.example"), ("CLIENT_ID", ""), ("SESSION_HOURS", "0"), ("ONLY", "ture")],
)
def test_a_wrong_variable_stops_the_start_and_is_named(company, name, value):
    with pytest.raises(SystemExit, match=f"MEMORYADMIN_OIDC_{name} must"):
        identity_provider(company.environment | {f"MEMORYADMIN_OIDC_{name}": value})


def test_claims_about_another_subject_are_refused(company, client, monkeypatch):
    company.withheld = {"groups"}
    redeem = company.redeem
    monkeypatch.setattr(company, "redeem", lambda *sent: redeem(*sent) | {"access_token": "lee"})
    company.employs("lee", **SUPPORT)
    assert_refused(company.answer(client, "kim"), "could not be verified")
