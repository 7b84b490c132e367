import html
import re
from datetime import timedelta
from unittest.mock import ANY

import pytest
import time_machine
from django.core.management import call_command
from django.test import Client

from memoryadmin.accounts.actions import create_project
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from tests.accounts.people import PASSWORD, is_signed_in
from tests.cast import Member, database_text, text_of


def invite(administrator, email):
    page = administrator.submits("/members", email=email, role="reviewer")
    return re.search(r"/join/[\w-]+", page)[0]


def test_a_sign_in_link_works_once(project):
    link, first, second = mint_sign_in_path(installation_owner()), Client(), Client()
    assert link.split("/")[-1].lower() not in database_text()

    first.get(link)
    refusal = second.get(link, follow=True)

    assert first.get("/p/shop/members").status_code == 200
    assert not is_signed_in(second)
    assert b"already used" in refusal.content


def test_a_sign_in_link_expires(db, client):
    link = mint_sign_in_path(installation_owner())
    with time_machine.travel(timedelta(hours=13)):
        client.get(link)
        assert not is_signed_in(client)


def test_the_owner_has_no_password_until_they_set_one(db, client):
    assert not installation_owner().has_usable_password()
    client.get(mint_sign_in_path(installation_owner()))
    client.post("/account", {"email": "Me@Shop.example", "new_password": PASSWORD})

    later = Client()
    later.post("/sign-in", {"username": "ME@shop.example", "password": PASSWORD})
    assert is_signed_in(later)


def test_an_invited_person_joins_with_their_role_and_the_link_is_spent(administrator, api, client):
    link = invite(administrator, "New@Shop.example")

    assert b"too short" in client.post(link, {"new_password": "short"}).content
    client.post(link, {"email": "boss@shop.example", "new_password": PASSWORD})

    assert client.get("/p/shop/review").status_code == 200
    assert client.get("/p/shop/keys").status_code == 403
    joined = {"id": ANY, "email": "new@shop.example", "role": "reviewer", "from_group": False}
    assert api.list("members")[0] == joined
    assert b"already used" in Client().get(link, follow=True).content


def test_an_invitation_does_not_open_an_existing_account(administrator, client):
    existing = Member(create_project("Elsewhere"), "viewer")
    link = invite(administrator, existing.user.email)

    client.post(link, {"new_password": PASSWORD})
    assert not is_signed_in(client)

    existing.client.post(link)
    assert existing.client.get("/p/shop").status_code == 200


def test_a_change_of_role_and_a_removal_apply_at_once(administrator, reviewer):
    administrator.submits(f"/members/{reviewer.row.pk}/role", role="privacy_officer")
    assert reviewer.client.get("/p/shop/privacy").status_code == 200

    administrator.submits(f"/members/{reviewer.row.pk}/remove")
    assert reviewer.client.get("/p/shop").status_code == 404


def test_only_the_owner_creates_projects(administrator, client):
    assert administrator.client.post("/projects", {"name": "Mine"}).status_code == 403

    client.force_login(installation_owner())
    assert client.post("/projects", {"name": "Café 2"}, follow=True).status_code == 200
    assert b"already a project" in client.post("/projects", {"name": "café 2"}).content


@pytest.mark.parametrize(
    ("change", "warning", "left"),
    [("role", "This gives you the viewer role", ["viewer"]), ("remove", "This removes you", [])],
)
def test_an_administrator_is_asked_before_stepping_down(administrator, api, change, warning, left):
    route = f"/members/{administrator.row.pk}/{change}"

    asked = administrator.submits(route, role="viewer")
    assert warning in asked and "only administrator" in asked
    assert [member["role"] for member in api.list("members")] == ["administrator"]

    administrator.submits(route, role="viewer", step_down=1)  # and lands on a page that opens
    assert [member["role"] for member in api.list("members")] == left


def test_so_is_one_who_changes_the_group_that_gives_their_role(company, api):
    leads = api.post("group-roles", {"group": "leads", "role": "administrator"})
    kim = company.signed_in("kim", groups=["leads"])
    lowering = {"mapping-group": "leads", "mapping-role": "viewer"}

    assert "This removes you" in kim.post(f"/p/shop/group-roles/{leads['id']}/remove").text
    assert 'name="mapping-group" value="leads"' in kim.post("/p/shop/group-roles", lowering).text
    assert kim.post("/p/shop/group-roles", lowering | {"mapping-group": "sales"}).status_code == 302
    assert kim.post("/p/shop/group-roles", lowering | {"step_down": 1}).url == "/p/shop"


@pytest.mark.parametrize("change", ["role", "remove"])
def test_a_stale_page_changes_no_member(administrator, reviewer, api, change):
    route = f"/members/{reviewer.row.pk}/{change}"
    seen = re.search(
        rf'{route}".*?name="seen" value="(.*?)"', administrator.opens("/members"), re.S
    )
    api.put(f"members/{reviewer.row.pk}", {"role": "operator"})

    page = administrator.submits(route, role="viewer", seen=html.unescape(seen[1]))

    assert "role changed from “Reviewer” to “Operator”" in page
    reviewer.row.refresh_from_db()
    assert reviewer.row.role == "operator"


def test_the_lost_password_hint_signs_in_the_member_and_not_the_owner(reviewer, client, capsys):
    hint = re.search(r"memoryadmin (sign_in_link .*?)\.", text_of(client.get("/sign-in").text))[1]

    client.get(call_command(*hint.replace("YOUR_ADDRESS", reviewer.user.email).split()))

    assert int(client.session["_auth_user_id"]) == reviewer.user.pk
    assert capsys.readouterr().err == ""
    call_command("sign_in_link")
    assert "signs in as the owner" in capsys.readouterr().err
