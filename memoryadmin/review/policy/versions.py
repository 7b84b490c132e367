"""A project's policy, as it is and as it was."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.review.models import PolicyVersion
from memoryadmin.review.policy.default import DEFAULT
from memoryadmin.review.policy.rules import Policy

WATCH_DAYS = 7


@dataclass(frozen=True)
class InForce:
    policy: Policy = DEFAULT
    number: int = 0
    watch_until: datetime | None = None

    @property
    def is_watching(self) -> bool:
        return bool(self.watch_until and self.watch_until > timezone.now())


def in_force(project: Project) -> InForce:
    columns, latest = ("document", "number", "watch_until"), "ORDER BY number DESC LIMIT 1"
    for document, *rest in select_rows(PolicyVersion, columns, "project_id", [project.pk], latest):
        return InForce(Policy.from_document(document), *rest)
    return InForce()


def save_policy(policy: Policy, *, replacing: int | None = None, actor: Actor) -> InForce:
    """`replacing` is the version that was edited, if the caller knows it."""
    with write_lock(actor.project_id):
        current = in_force(actor.project)
        if replacing not in (None, current.number):
            raise Refused(
                f"Nothing was saved. Someone saved version {current.number} after you began this "
                "draft. Look at that version first, because your draft would replace it."
            )
        return add_version(InForce(policy, current.number + 1, current.watch_until), actor)


def watch_only(days: int, *, actor: Actor) -> InForce:
    """Judge every write, and stop none but those with a secret. Zero days ends it."""
    with write_lock(actor.project_id):
        current = in_force(actor.project)
        until = timezone.now() + timedelta(days=days) if days else None
        return add_version(InForce(current.policy, current.number + 1, until), actor)


def add_version(version: InForce, actor: Actor) -> InForce:
    """Call inside `write_lock`."""
    actor.require(Permission.ADMINISTER)
    terms: dict[str, Any] = {
        "number": version.number,
        "document": version.policy.as_document(),
        "watch_until": version.watch_until,
    }
    actor.project.policies.create(**terms, created_by=actor.reference)
    guards.note(actor.project, guards.Guard.POLICY, "", **terms)
    audit.record("policy.saved", actor, version=version.number, watching=version.is_watching)
    return version
