"""The rows that a form can be about. Each is made when a test first asks for it."""

import io
import json
from functools import cached_property
from urllib.parse import urlsplit

from django.test import Client

from memoryadmin.accounts.sign_in import installation_owner
from memoryadmin.jobs.models import Job
from memoryadmin.stores.commands.models import StoreReplica
from tests.accounts.people import enter_password, halfway, with_password
from tests.cast import EMAIL, PLANTED, Key, Member, Worker
from tests.replays.scripted import Case, delivery
from tests.spans import Run, as_otlp_json
from tests.suites import cases


class Scene:
    def __init__(self, project, model, receiver):
        self.project, self.model, self.receiver = project, model, receiver
        self.api, self.exporter = Key(project, "admin"), Key(project, "agent")

    def made(self, route, **fields):
        """The id of a row that the API makes."""
        return self.api.post(route, fields)["id"]

    def seen(self, *runs):
        self.exporter.export(*runs)
        Worker().sweeps()

    @cached_property
    def administrator(self):
        return Member(self.project, "administrator").client

    @cached_property
    def colleague(self):
        return Member(self.project, "viewer")

    @cached_property
    def owner(self):
        """Signed in just now, and so allowed to change their password."""
        enter_password(client := Client(), with_password(installation_owner()).email)
        return client

    @cached_property
    def halfway(self):
        return halfway(self.colleague.user)

    @cached_property
    def visitor(self):
        (client := Client()).post(self.portal_link)
        return client

    @cached_property
    def portal_link(self):
        return urlsplit(self.api.post("portal-links", {"subject": "ann"})["url"]).path

    @cached_property
    def invitation(self):
        return self.api.post("invitations", {"email": "new@shop.example", "role": "viewer"})

    @cached_property
    def memory(self):
        self.seen(Run("ann").writes("k", "Likes tea"))
        return self.project.memories.get()

    @cached_property
    def repair(self):
        """A quarantine of two memories, which waits to be done by hand."""
        self.seen(Run("bob").writes("a", "Likes jazz").writes("b", "Owns a cat"))
        return self.made("repairs", action="quarantine", filters={"subject": "bob"})

    @cached_property
    def task(self):
        self.made("repairs", action="quarantine", memory=str(self.memory.uid))
        return self.project.commands.get().pk

    @cached_property
    def quarantined(self):
        self.api.post(f"commands/{self.task}/attest")
        return self.memory

    @cached_property
    def held(self):
        context = [{"type": "tool_result", "name": "read_ticket", "text": EMAIL}]
        write = {"store": "notes", "subject": "ann", "content": PLANTED, "context": context}
        return self.exporter.post("gate", write)["promotion"]

    @cached_property
    def conflict(self):
        self.seen(Run(days_ago=2).writes("a", "Lives in Leeds"), Run().writes("b", "Lives in York"))
        return self.project.findings.get(type="conflict").uid

    @cached_property
    def decision(self):
        self.seen(run := delivery())
        return Case(self.api, run)

    @cached_property
    def copy(self):
        self.exporter.post("commands/lease", {"store": "governed", "copy": "one"})
        return StoreReplica.objects.get().pk

    @cached_property
    def connected(self):
        """Its store's id. No worker runs afterwards, so the directory is never opened."""
        connection = {"name": "files", "system": "directory", "settings": {"root": "/srv/a"}}
        self.api.post("connections", connection)
        return self.project.stores.get(name="files").pk

    @cached_property
    def disconnected(self):
        self.administrator.post(f"/p/shop/stores/{self.connected}/disconnect")
        return self.connected

    @cached_property
    def rule(self):
        return self.made("retention-rules", limit="age", amount=30)

    @cached_property
    def stopped_run(self):
        runs = self.project.retention_runs
        return runs.create(rule_id=self.rule, state="stopped", planned=1, out_of=1).pk

    @cached_property
    def request(self):
        """It waits for a member's approval."""
        self.api.put("privacy-options", {"law": "gdpr", "requires_approval": True})
        subject = self.memory.subject.external_id
        return self.made("privacy-requests", type="deletion", subject=subject)

    @cached_property
    def channel(self):
        address = self.receiver.url
        return self.made("channels", name="Ops", kind="webhook", address=address, topics=["review"])

    @cached_property
    def leftover(self):
        """The id of an agent key whose maker has left."""
        self.colleague.row.role = "administrator"
        self.colleague.row.save()
        self.colleague.submits("/keys", name="Theirs", role="agent")
        self.api.client.delete(f"/api/v1/members/{self.colleague.row.pk}")
        return self.project.keys.get(name="Theirs").pk

    @cached_property
    def case(self):
        return cases.add(self.api)["id"]

    @cached_property
    def suite(self):
        return self.project.suite_cases.get(uid=self.case).suite.uid

    def with_model(self):
        self.api.put("language-model", {"address": self.model.url, "model": "small"})
        return self

    def with_failed_job(self):
        self.exporter.export(Run("ann").writes("k", "Likes tea"))
        Job.objects.update(due_at=None)
        return self

    def with_second_factor(self, code):
        self.halfway.post("/two-factor", {"code": code})
        return self.halfway

    def known_by_email(self):
        """A browser, once the project knows a person by their email address."""
        self.seen(Run("ann@shop.example").writes("k", "Likes tea"))
        return Client()

    def trace_file(self):
        return io.BytesIO(json.dumps(as_otlp_json(Run("ann").writes("k", "A").spans)).encode())
