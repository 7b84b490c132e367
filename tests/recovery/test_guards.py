"""A restore undoes no revocation, removal, hold or restriction, nor the end of one."""

import pytest
from django.test import Client

from memoryadmin.accounts.actions import create_project
from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.models import User
from memoryadmin.accounts.two_factor.codes import set_second_factor, spend_code
from memoryadmin.ledger.aliases import remove_alias
from memoryadmin.operations.server.onboarding import starter_key
from tests.accounts.people import SECRET, enter_password, is_signed_in, with_password
from tests.cast import Key, Member, bytes_under
from tests.privacy.asking import request_deletion, request_of, settle
from tests.recovery.databases import on_a_new_database
from tests.review.asking import ask
from tests.spans import Run

pytestmark = pytest.mark.slow


def delete(api, route):
    assert api.client.delete(f"/api/v1/{route}").status_code == 204


def signs_in(email, *password):
    enter_password(client := Client(), email, *password)
    return is_signed_in(client)


def test_access_that_was_taken_away_stays_away(project, api, run, backup, journal, tmp_path):
    removed, lowered, retired, changed, reset = (
        Member(project, role)
        for role in ("viewer", "administrator", "operator", "reviewer", "privacy_officer")
    )
    for member in (retired, changed, reset):
        with_password(member.user)
    set_second_factor(reset.user, secret=SECRET, step=0)
    [spent, unspent, *_] = set_second_factor(removed.user, secret=SECRET, step=0)
    revoked, rotated, elsewhere = (
        Key(each, "admin") for each in (project, project, create_project("Other"))
    )
    api.post("invitations", {"email": "new@shop.example", "role": "viewer"})
    group = api.post("group-roles", {"group": "staff", "role": "administrator"})["id"]
    rule = api.post("retention-rules", {"limit": "age", "amount": 30})["id"]
    channel = project.channels.create(name="Ops", kind="email", address="a@shop.example")
    store = project.stores.create(name="notes")
    connector = project.connectors.create(store=store, system="sql", settings={})
    run("backup", backup)

    for route in (
        *(f"keys/{revoked.row.pk}", f"members/{removed.row.pk}", f"group-roles/{group}"),
        *(f"channels/{channel.pk}", f"connections/{connector.pk}", f"retention-rules/{rule}"),
    ):
        delete(api, route)
    delete(elsewhere, f"keys/{elsewhere.row.pk}")
    starter_key(project)
    delete(api, f"keys/{project.keys.get(name='Starter key').pk}")
    api.post(f"keys/{rotated.row.pk}/rotate", {"overlap_hours": 0})
    api.put(f"members/{lowered.row.pk}", {"role": "viewer"})
    api.put("policy", {"rules": [{"name": "All", "verdict": "hold", "reviewers": 2}]})
    run("retire_account", "--email", retired.user.email)
    run("reset_two_factor", "--email", reset.user.email)
    assert spend_code(removed.user, spent)
    enter_password(changed.client, changed.user.email)
    changed.client.post("/account", {"new_password": "another long phrase"})
    routes = ("members", "group-roles", "channels", "connections", "retention-rules", "policy")
    before, files = [api.get(route) for route in routes], bytes_under(journal)

    with on_a_new_database(tmp_path / "new"):
        run("restore", backup)

        assert [api.get(route) for route in routes] == before
        for key in (revoked, rotated, elsewhere):
            assert key.client.get("/api/v1/keys").status_code == 401
        assert starter_key(project) is None
        assert api.list("invitations") == []
        assert not is_signed_in(lowered.client)
        assert not signs_in(retired.user.email) and not signs_in(changed.user.email)
        assert signs_in(changed.user.email, "another long phrase")
        assert not User.objects.get(pk=reset.user.pk).has_second_factor
        assert [spend_code(removed.user, code) for code in (spent, spent)] == [False, False]
        assert bytes_under(journal) == files
        assert spend_code(removed.user, unspent)
        assert api.get("audit/chain")["first_broken_entry"] is None
    assert b"shop.example" not in files


def test_holds_restrictions_and_aliases_stand_as_they_last_did(
    project, exporter, api, worker, carry_out, run, backup, journal, tmp_path
):
    names = ("annabelle", "annabelle_old", "bert", "cleo", "dora", "dora_old", "emil")
    exporter.export(*(Run(name).writes("k", f"Is {name}") for name in names))
    released = api.post("holds", {"matter": "Ended", "subject": "cleo"})["id"]
    api.post("aliases", {"subject": "dora", "alias": "dora_old"})
    lifted = request_of(api, "restriction", "dora")
    worker.sweeps()
    lifted_unfinished = request_of(api, "restriction", "emil")
    run("backup", backup)

    api.post("aliases", {"subject": "annabelle", "alias": "annabelle_old"})
    for name in ("annabelle", "stranger"):
        api.post("holds", {"matter": f"Lawsuit of {name}", "subject": name})
    delete(api, f"holds/{released}")
    restrictions = [request_of(api, "restriction", name) for name in ("bert", "newcomer")]
    held_deletion = request_deletion(api, "stranger")
    worker.sweeps()
    for request in (lifted, lifted_unfinished):
        settle(api, request, "lift")
    remove_alias(project.subjects.get(external_id="dora"), actor=Actor.server(project))
    holds = api.list("holds")
    assert [
        word for word in (b"annabelle", b"lawsuit", b"newcomer") if word in bytes_under(journal)
    ] == []

    with on_a_new_database(tmp_path / "new"):
        assert "Open it again" not in run("restore", backup)

        def blocked():
            everyone = (*names, "newcomer", "stranger")
            return {n for n in everyone if ask(exporter, "Hi", subject=n)["verdict"] == "block"}

        assert api.list("holds") == holds
        assert blocked() == {"bert", "newcomer", "stranger"}
        worker.sweeps()
        assert blocked() == {"bert", "newcomer", "stranger"}
        assert api.get(f"privacy-requests/{held_deletion}")["state"] == "waiting"
        for request in restrictions:
            settle(api, request, "lift")
        assert blocked() == {"stranger"}
        assert project.subjects.exclude(alias_of=None).count() == 1
        assert carry_out(request_deletion(api, "annabelle_old"))["state"] == "restricted"


def test_an_erasure_takes_the_name_out_and_a_later_hold_stands(
    project, exporter, api, worker, erase_observed, run, backup, tmp_path
):
    exporter.export(*(Run(name).writes("k", "Likes tea") for name in ("zelda", "annabelle")))
    run("backup", backup)
    api.post("aliases", {"subject": "zelda", "alias": "zelda_old"})
    request_of(api, "restriction", "zelda")
    hold = api.post("holds", {"matter": "Case of zelda", "subject": "zelda"})["id"]
    worker.sweeps()
    delete(api, f"holds/{hold}")
    assert {erase_observed(name)["state"] for name in ("zelda", "annabelle")} == {"completed"}
    store = project.stores.create(name="later")
    api.post("holds", {"matter": "New case", "subject": "annabelle"})
    api.post("holds", {"matter": "Store case", "store": store.name})

    with on_a_new_database(tmp_path / "new"):
        run("restore", backup)
        assert api.list("memories") == []
        assert [subject.external_id for subject in project.subjects.all()] == ["annabelle"]
        assert project.holds.get(matter="Store case").store.name == "later"
        assert project.holds.get(matter="New case").subject.external_id == "annabelle"

        project.journal_files.all().delete()
        decrypted = repr(list(guards.adopt_newer(project)))
        assert "annabelle" in decrypted and "zelda" not in decrypted
