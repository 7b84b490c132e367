"""Stores this release's data: `pytest tests/releases/make_fixture.py`. Never after its release."""

import gzip
import json
import shutil
import socket
from datetime import timedelta
from functools import partial
from importlib.metadata import version

import pytest
from django.apps import apps
from django.core.management import call_command
from django.utils import timezone
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from memoryadmin.accounts.actions import invite_member
from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Attempt, Identity, SecondFactor
from memoryadmin.accounts.sign_in import mint_sign_in_path
from memoryadmin.core.environment import allowed_networks
from memoryadmin.costs.models import PriceList, Usage
from memoryadmin.demo import incidents, kiosk
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger.models import Derivation, Redirect
from memoryadmin.notifications.mail import send_later
from memoryadmin.operations.recovery.contents import is_carried
from memoryadmin.outcomes.feedback import give_feedback
from memoryadmin.privacy.models import Options
from memoryadmin.retention.models import OwnData
from memoryadmin.review.policy.default import DEFAULT
from memoryadmin.review.policy.versions import save_policy
from memoryadmin.stores.commands.models import PendingWrite
from memoryadmin.stores.connections.models import Disconnection, Schedule
from memoryadmin.traces.models import ClockCorrection, SenderClock
from memoryadmin_sdk import govern
from tests.privacy.asking import request_deletion, request_of
from tests.releases.stored import ERASED_SINCE, RELEASES, SECRET
from tests.replays.scripted import KEY, Case, Model, advises, delivery
from tests.spans import Run
from tests.suites import cases


@pytest.fixture(autouse=True)
def fictional_installation(settings, tmp_path, monkeypatch):
    settings.SECRET_KEY, settings.JOURNAL = SECRET, tmp_path / "journal"
    monkeypatch.setattr("tests.cast.govern", partial(govern, copy="shop"))  # not our path


def play_the_shop(agent, exporter, url):
    for _, turn in incidents.incidents():
        agent.plays(turn)
    agent.reads_ticket("ann")
    headers = {"Authorization": f"Bearer {exporter.token}"}
    provider = TracerProvider(resource=Resource({"service.name": "shop-kiosk"}))
    spans = OTLPSpanExporter(f"{url}/v1/traces", headers=headers)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    for _, user, operations in kiosk.visits():
        kiosk.play(provider.get_tracer("kiosk"), user, operations)
    provider.shutdown()
    exporter.export(
        Run("ann", says="I like tea")
        .writes("k", "Likes tea")
        .calls("refund", {"order": 1}, "Done"),
        Run("bob").writes("k", "Likes jazz"),
        Run("cem").writes("k", "Has a cat"),
        Run("dee").writes("k", "Has a dog"),
        Run("eve").writes("k", "Walks with dee"),
    )


def work_as_its_staff(project, api, member, erase):
    actor, tea = Actor.server(project), api.memory(subject="ann", q="tea")["id"]
    project.channels.create(name="Ops", kind="email", address="ops@shop.example", topics=[])
    save_policy(DEFAULT, actor=actor)
    invite_member(email="new@shop.example", role="viewer", actor=actor)
    mint_sign_in_path(member.user)
    project.group_roles.create(group="support", role="reviewer")
    Identity.objects.create(user=member.user, issuer="https://id.shop.example", subject="1")
    factor = SecondFactor.objects.create(user=member.user, secret="A" * 32, last_step=0)
    factor.recovery_codes.create(digest="0" * 64)
    Attempt.objects.create(account="0" * 64, address="0" * 64, expires_at=timezone.now())
    api.post("tool-mappings", {"tool": "jot", "does": "write"})
    api.post("store-patterns", {"pattern": "u-*", "store": "u"})
    api.post("mask-patterns", {"label": "pin", "regex": "pin[0-9]+"})
    api.post("retention-rules", {"limit": "age", "amount": 3650})
    api.put("facts", {"subject": "ann", "facts": {"plan": "gold"}})
    api.post("aliases", {"subject": "ann", "alias": "ann@shop.example"})
    api.post("holds", {"matter": "Case 1", "subject": "ann"})
    api.post("portal-links", {"subject": "ann"})
    api.post("repairs", {"action": "quarantine", "memories": [tea]})
    request_of(api, "restriction", "bob")
    request_of(api, "access", "ann")
    erase("cem")
    request_deletion(api, "dee")


def measure_its_quality(project, api, exporter, worker, settings):
    settings.ALLOWED_NETWORKS = allowed_networks("127.0.0.1/32")
    exporter.export(parcel := delivery("fay"))
    worker.sweeps()
    with Model() as model:
        api.put("language-model", {"address": model.url, "model": "small", "key": KEY})
        model.first = [advises("risky")]
        api.post(f"promotions/{api.list('promotions', state='pending')[0]['id']}/opinions")
        worker.sweeps()
        Case(api, parcel).start()
        worker.sweeps()
    project.endpoints.update(address="https://models.shop.example/v1")
    cases.add(api, subject="fay")
    cases.run(api)


def add_what_is_rare_or_brief(project):
    """Rows that the scenes leave none of, mostly because a job would soon take them."""
    memory, trace = project.memories.earliest("pk"), project.traces.earliest("pk")
    store, now = memory.store, timezone.now()
    project.connectors.create(store=store, system="sql", settings={"table": "notes"})
    Schedule.objects.create(store=store, hours=24)
    inventory = project.inventories.create(store=store, is_first=False)
    inventory.sightings.create(memory=memory, present=True)
    inventory.drift.create(memory=memory, kind="changed")
    project.retention_runs.create(description="Old", state="stopped", planned=1, out_of=1)
    memory.retention_overrides.create(pinned=True)
    OwnData.objects.create(project=project)
    Options.objects.create(project=project)
    project.comebacks.create(memory=memory, due_at=now + timedelta(days=36500))
    Redirect.objects.create(uid=project.keyed_hash("earlier"), memory=memory)
    Derivation.objects.create(write=project.events.latest("pk"), memory=memory, inferred=True)
    trace.check_results.create(project=project, agent="shop", name="recall", outcome="pass", at=now)
    project.imports.create(name="monday.json", digest="0" * 64, percent=100, finished=True)
    enqueue(project.pk, Job.Kind.RESCAN, [Work(payload=b'["jot", 0]')])
    project.channels.get().deliveries.create(project=project, text="A test.", state="sent")
    give_feedback(trace_id=trace.otel_id, name="stars", score=4, actor=Actor.server(project))
    project.scales.create(name="stars", worst=1, best=5)
    PriceList.objects.create(project=project, prices={"gpt-4o": {"input": 2.5, "output": 10}})
    tokens = {"input_tokens": 100, "output_tokens": 10, "memory_tokens": 5}
    sort = '["1.0","gpt-4o",false,false]'
    Usage.objects.create(project=project, trace=trace, at=now, store_id=0, sort=sort, **tokens)
    project.occasions.create(digest=project.keyed_hash("occasion"))
    project.findings.earliest("pk").activity.create(act="commented", by="server", text="Seen.")
    project.privacy_requests.get(type="access").trace_referrals.create(trace=trace, why="quote")
    Disconnection.objects.create(store=project.stores.latest("pk"), place={"table": "old"})
    digest = project.keyed_hash("brief")
    PendingWrite.objects.create(digest=digest, store=store, memory=memory, expires_at=now)
    SenderClock.objects.create(project=project, service="shop", lead=90, since=now, seen_at=now)
    ClockCorrection.objects.create(project=project, sender=digest, measured_at=now)
    send_later(project, "ann@shop.example", "Your link", "It works once.")


def test_store_this_release(
    project, agent, exporter, api, administrator, worker, live_server, settings, tmp_path
):
    def erase_everywhere(subject):
        route = f"privacy-requests/{request_deletion(api, subject)}"
        for _ in range(4):
            worker.sweeps()
            agent.attends()
            for task in api.get(route)["waiting_for"]:
                if task["copy"] is None:
                    api.post(f"commands/{task['id']}/attest")
        assert api.get(route)["state"] == "completed"

    play_the_shop(agent, exporter, live_server.url)
    worker.sweeps()
    work_as_its_staff(project, api, administrator, erase_everywhere)
    measure_its_quality(project, api, exporter, worker, settings)
    worker.sweeps()
    add_what_is_rare_or_brief(project)
    models = filter(is_carried, apps.get_models())
    assert [m._meta.label for m in models if not m._base_manager.exists()] == [], "Add rows above."

    others = project.memories.exclude(subject__external_id=ERASED_SINCE)
    memories = {str(m.uid): {"content": m.content, "state": m.state} for m in others}
    call_command("backup", tmp_path / "backup.gz")
    erase_everywhere(ERASED_SINCE)
    kept = {str(uid) for uid in project.memories.values_list("uid", flat=True)}
    text = gzip.decompress((tmp_path / "backup.gz").read_bytes()).decode()
    assert not any(str(local) in text for local in (tmp_path, RELEASES.parents[1]))
    assert f'"{socket.gethostname()}' not in text

    folder = RELEASES / version("memoryadmin")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(settings.JOURNAL, folder / "journal")
    shutil.copyfile(tmp_path / "backup.gz", folder / "backup.gz")
    expected = {uid: memories[uid] for uid in sorted(kept)}
    (folder / "memories.json").write_text(json.dumps(expected, indent=1) + "\n")
