"""What a member made ends with them, or is put to an administrator."""

from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client

from memoryadmin.accounts.actions import create_key, invite_member
from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import User
from memoryadmin.core.environment import allowed_networks
from memoryadmin.notifications.actions import add_channel
from memoryadmin.privacy.portal.links import mint_link
from memoryadmin.stores.connections.actions import connect_store
from tests.accounts.people import PASSWORD
from tests.cast import Member


@pytest.fixture
def kim(project, administrator):
    return Actor.of_user(administrator.user, project)


def key(actor, role, name="CI"):
    return create_key(name=name, role=role, actor=actor)


def is_known(token):
    answer = Client(headers={"Authorization": f"Bearer {token}"}).get("/api/v1/privacy-requests")
    return answer.status_code != 401


def left(api):
    return [each["name"] for each in api.list("leftovers")]


@pytest.mark.parametrize("how", ["removed", "demoted", "retired"])
def test_what_carries_their_rights_ends_and_their_agent_goes_on(api, administrator, kim, how):
    admin, token = key(kim, "admin")
    by_key = Actor.of_key(admin)
    ending = [token, key(kim, "privacy")[1], key(by_key, "admin")[1]]
    agent = key(by_key, "agent", "Shop agent")[1]
    invite_member(email="a@shop.example", role="administrator", actor=kim)
    invite_member(email="b@shop.example", role="administrator", actor=by_key)
    api.post("invitations", {"email": "c@shop.example", "role": "viewer"})
    unused, opened = (mint_link("ann", actor=actor)[0] for actor in (kim, by_key))
    others = urlsplit(api.post("portal-links", {"subject": "ann"})["url"]).path
    (visitor := Client()).post(opened)
    assert visitor.get("/portal/shop").status_code == 200

    if how == "removed":
        api.client.delete(f"/api/v1/members/{administrator.row.pk}")
    elif how == "demoted":
        api.put(f"members/{administrator.row.pk}", {"role": "reviewer"})
    else:
        call_command("retire_account", email=administrator.user.email)

    assert [is_known(each) for each in (*ending, agent)] == [False, False, False, True]
    assert [each["email"] for each in api.list("invitations")] == ["c@shop.example"]
    assert visitor.get("/portal/shop").status_code == 403
    assert [Client().post(link).status_code == 302 for link in (unused, others)] == [False, True]
    assert left(api) == ["The agent key “Shop agent”"]


def test_leaving_a_company_group_ends_them_too(company, project, api, client):
    api.post("group-roles", {"group": "leads", "role": "administrator"})
    company.signed_in("kim", groups=["leads"])
    _, token = key(Actor.of_user(User.objects.get(email="kim@acme.example"), project), "admin")
    company.answer(client, "kim", groups=[])
    assert not is_known(token)


def test_leftovers_wait_for_an_administrator(
    project, api, administrator, kim, worker, settings, tmp_path
):
    settings.ALLOWED_PATHS, settings.ALLOWED_NETWORKS = [tmp_path], allowed_networks("127.0.0.1/32")
    agent, _ = key(kim, "agent")
    project.channels.create(name="Ops", kind="email", address="o@x.example", topics=["digest"])
    hook = add_channel(
        name="Mine", kind="webhook", address="http://127.0.0.1/hook", topics=[], actor=kim
    )
    administrator.submits("/group-roles", **{"mapping-group": "pals", "mapping-role": "viewer"})
    connect_store(name="notes", system="directory", settings={"root": str(tmp_path)}, actor=kim)
    assert left(api) == []
    for route in ("keys", "channels", "connections", "group-roles"):
        assert administrator.user.email in [each["made_by"] for each in api.list(route)]
    for page in ("/keys", "/notifications", "/members"):
        assert f"by {administrator.user.email}" in administrator.reads(page)

    lee = Member(project, "viewer")
    api.put(f"members/{lee.row.pk}", {"role": "administrator"})
    page = lee.submits(f"/members/{administrator.row.pk}/remove")
    assert len(left(api)) == 4 and all(name in page for name in left(api))
    project.connectors.update(test_asked_at=None)
    project.stores.get().schedule.delete()
    worker.sweeps()
    assert project.deliveries.get().text.endswith("(4 in all). Keep or replace each one.")

    lee.submits("/members/keep", kind="channel", id=hook.pk)
    lee.submits(f"/keys/{agent.pk}/rotate", overlap_hours=1)
    for each in api.list("leftovers"):
        api.post("leftovers", each)
    assert left(api) == []
    api.post("leftovers", {"kind": "channel", "id": hook.pk}, expect=409)

    api.client.delete(f"/api/v1/members/{lee.row.pk}")
    assert left(api) == ["The agent key “CI”", "The webhook channel “Mine”"]


def test_what_a_member_left_before_the_upgrade(api, administrator, kim, client):
    row, _ = key(kim, "admin")
    _, token = invite_member(email="a@shop.example", role="administrator", actor=kim)
    administrator.row.delete()

    assert left(api) == ["The admin key “CI”"]
    api.post("leftovers", {"kind": "key", "id": row.pk}, expect=409)
    client.post(f"/join/{token}", {"new_password": PASSWORD})
    assert api.list("members") == []
