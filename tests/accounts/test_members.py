import re
from datetime import timedelta
from unittest.mock import ANY

import time_machine
from django.test import Client

from memoryadmin.accounts.actions import create_project
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from tests.accounts.people import PASSWORD, is_signed_in
from tests.cast import Member, database_text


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
