"""A restore brings back nothing that was erased, and loses nothing else."""

import json
from datetime import timedelta

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone

from memoryadmin.ledger.models import Tombstone
from memoryadmin.privacy.signatures import public_key_of, signer_of
from memoryadmin.stores.commands.models import StoreReplica
from tests.cast import PLANTED, bytes_under, database_text
from tests.privacy.asking import request_deletion, request_of, settle
from tests.privacy.test_portal import Visitor
from tests.recovery.databases import on_a_new_database
from tests.spans import Run

pytestmark = pytest.mark.slow


def everything(directory):
    """Every table as stored and as decrypted, and the database's files."""
    decrypted = [list(model._base_manager.values_list()) for model in apps.get_models()]
    files = bytes_under(directory).decode(errors="replace")
    return database_text() + json.dumps(decrypted, default=repr).lower() + files


def tombstones():
    return set(Tombstone.objects.values_list("digest", "request", "place"))


def held_write(exporter, subject, word):
    context = [{"type": "tool_result", "text": f"{PLANTED} {word}"}]
    write = {"store": "notes", "content": f"{PLANTED} {word}", "context": context}
    exact = {"address": f"/{subject}", "record_id": word, "value": {"content": word}}
    return exporter.post("gate", write | exact | {"subject": subject})["promotion"]


def test_a_backup_from_before_an_erasure_restored_under_a_rotated_secret(
    project, exporter, api, worker, erase_observed, run, backup, journal, settings, tmp_path
):
    early = Run("griselda", says="My canary", thread="canary-1").writes("k1", "Keeps a canary")
    rootless = Run("griselda").writes("k2", "Feeds the canary")
    late_root = Run("griselda").writes("k3", "Lost a canary")
    tenanted = Run("zquist", attributes={"memoryadmin.tenant": "acme"})
    tenanted.writes("k4", "Sold a canary", {"user.id": "zquist"})
    exporter.export(early.calls("order", {"bird": "canary"}, "Done"), *rootless.children)
    exporter.export(*late_root.children, *tenanted.children)
    exporter.export(Run("griselda_old").writes("k1", "Had a canary"))
    exporter.export(Run("bob").writes("k1", "Likes jazz").writes("k2", "Lent griselda a canary"))
    exporter.export(other := Run("cem").writes("k1", "Likes tea").calls("refund", {}, "Done"))
    held_write(exporter, "griselda", "canary")
    api.post(f"promotions/{held_write(exporter, 'griselda', 'canary2')}/approve")
    api.put("facts", {"subject": "griselda", "facts": {"pet": "canary"}})
    api.post("portal-links", {"subject": "griselda"})
    access = request_of(api, "access", "griselda")
    hold = api.post("holds", {"matter": "Case 1", "subject": "griselda"})["id"]
    worker.sweeps()
    bystander = api.memory(subject="cem"), api.get(f"traces/{other.trace_id.hex()}")
    run("backup", backup)

    api.get(f"privacy-requests/{access}/export")
    exporter.export(rootless.root, tenanted.root)
    api.client.delete(f"/api/v1/holds/{hold}")
    api.post("aliases", {"subject": "griselda", "alias": "griselda_old"})
    api.post("opt-outs", {"subject": "griselda", "opted_out": True})
    request = erase_observed("griselda")
    settle(api, request["id"], "erase", memories=[api.memory(subject="bob", q="lent")["id"]])
    assert erase_observed("griselda")["state"] == "completed"
    assert erase_observed("zquist", tenant="acme")["state"] == "completed"
    exporter.export(late_root.root)
    buried = tombstones()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "the new one", [settings.SECRET_KEY]
    run("rotate_secret")

    with on_a_new_database(tmp_path / "new"):
        assert "Erasures applied again: 2." in run("restore", backup)
        settings.SECRET_KEY_FALLBACKS = []

        assert {row["subject"] for row in api.list("memories")} == {"bob", "cem"}
        assert api.list("memories", q="canary") == api.list("promotions") == []
        assert api.list("commands") == api.list("holds") == []
        left = everything(tmp_path / "new").replace("lent griselda a canary", "")
        assert [word for word in ("canary", "griselda", "zquist") if word in left] == []
        assert (api.memory(subject="cem"), api.get(f"traces/{other.trace_id.hex()}")) == bystander
        assert api.memory(q="jazz")["state"] == "active"
        assert tombstones() == buried
        receipt = api.get(f"privacy-requests/{request['id']}")["receipt"]
        assert signer_of(receipt) == public_key_of(project)
        assert api.get("audit/chain")["first_broken_entry"] is None

        exporter.export(*early.children, rootless, Run("griselda_old").writes("k9", "A canary"))
        worker.sweeps()
        assert "canary" not in everything(tmp_path / "new").replace("lent griselda a canary", "")
    assert not any(word in bytes_under(journal) for word in (b"canary", b"griselda", b"notes"))


def test_what_people_did_since_an_earlier_erasure_stands(
    agent, exporter, api, carry_out, run, backup, tmp_path
):
    for name in ("ann", "bob", "cem"):
        agent.hears(name, "Likes tea", id="k")
    carry_out(request_deletion(api, "ann"), agent)
    api.post("opt-outs", {"subject": "bob", "opted_out": True})
    with time_machine.travel(timezone.now() + timedelta(seconds=5)):
        agent.hears("ann", "Likes coffee", id="k")
        run("backup", backup)
        agent.hears("ann", "Likes tea", id="again")
        api.post("opt-outs", {"subject": "bob", "opted_out": False})
        Visitor(api, "cem").asks_to_remove(api.memory(subject="cem")).presses("Yes")
        agent.attends()
        buried, seen = tombstones(), max(command["id"] for command in api.list("commands"))
        tokens = max(StoreReplica.objects.values_list("token", flat=True))
        copy = StoreReplica.objects.get(store__name="support").name

        with on_a_new_database(tmp_path / "new"):
            assert "Erasures applied again: 0. Removed memories: 1." in run("restore", backup)

            assert "coffee" in api.memory(subject="ann")["content"]
            assert api.memory(subject="cem")["state"] == "deleted"
            assert tombstones() == buried
            lease = exporter.post("commands/lease", {"store": "support", "copy": copy})
            [order] = lease["commands"]
            assert (order["kind"], order["id"] > seen, lease["token"] > tokens) == (
                ("delete", True, True)
            )
            done = {"token": lease["token"], "results": [{"id": order["id"], "outcome": "done"}]}
            exporter.post("commands/report", {"store": "support", "copy": copy} | done)
            assert api.list("commands", state="pending") == []


def test_requests_that_were_open_then_or_since(
    exporter, api, worker, erase_observed, administrator, run, backup, tmp_path
):
    exporter.export(*(Run(name).writes("k", f"Is {name}") for name in ("anna", "bert", "cleo")))
    held_write(exporter, "bert", "wren")
    finished, unfinished = request_deletion(api, "anna"), request_deletion(api, "cleo")
    worker.sweeps()
    run("backup", backup)
    erase_observed("anna")
    unknown, stranger = request_deletion(api, "bert"), request_deletion(api, "dora")

    with on_a_new_database(tmp_path / "new"):
        told = run("restore", backup)

        assert {row["id"]: row["state"] for row in api.list("privacy-requests")} == {
            finished: "completed",
            unfinished: "in_stores",
            unknown: "waiting",
        }
        assert f"The deletion request {stranger}" in told
        assert api.list("promotions", state="pending") == []
        assert len(api.list("commands", state="pending")) == 1
        administrator.client.force_login(administrator.user)
        assert "restored from an older backup" in administrator.reads(f"/privacy/{finished}")
        settle(api, unknown, "approve")
        assert {erase_observed(name)["state"] for name in ("bert", "cleo")} == {"completed"}
        assert api.list("memories") == []


def test_an_erasure_is_not_complete_until_the_journal_has_it(
    exporter, api, worker, carry_out, journal, settings
):
    exporter.export(Run("ann").writes("k", "Likes tea"))
    request = request_deletion(api, "ann")
    for task in carry_out(request)["waiting_for"]:
        api.post(f"commands/{task['id']}/attest")

    settings.JOURNAL = journal / "not" / "mounted"
    worker.sweeps(failing=True)
    assert api.get(f"privacy-requests/{request}")["state"] == "in_stores"

    settings.JOURNAL = journal
    assert carry_out(request)["state"] == "completed"


def test_a_backup_warns_of_erasures_that_went_to_another_journal(
    exporter, erase_observed, run, settings, tmp_path
):
    exporter.export(Run("griselda").writes("k", "Keeps a canary"))
    erase_observed("griselda")
    assert "WARNING" not in run("backup", tmp_path / "first")
    settings.JOURNAL = tmp_path / "another machine's"
    assert "lacks erasures of Shop: 1." in run("backup", tmp_path / "second")
