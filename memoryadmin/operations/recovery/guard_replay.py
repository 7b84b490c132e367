"""Brings a restored database's keys, members, holds and so on to the journal's state.

Call inside `write_lock`, after the erasures: a hold or a restriction may be newer than an erasure.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.apps import apps
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.departures import settle_role_change, void_approvals
from memoryadmin.accounts.journal.guards import Guard, GuardState
from memoryadmin.accounts.models import Identity, Project, SecondFactor, User
from memoryadmin.audit import log as audit
from memoryadmin.ledger.aliases import remove_alias
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import release_hold
from memoryadmin.ledger.models import Subject
from memoryadmin.ledger.stores_and_subjects import subject_ids
from memoryadmin.notifications.actions import remove_channel
from memoryadmin.operations.recovery.erasure_replay import request_from
from memoryadmin.privacy import receipts, store_steps
from memoryadmin.privacy.footprint import footprint_of
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.restriction import restrict, unrestrict
from memoryadmin.replays.endpoints import remove_endpoint
from memoryadmin.retention.actions import remove_rule
from memoryadmin.review.policy.rules import Policy
from memoryadmin.review.policy.versions import InForce, add_version
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.connections.actions import disconnect_store

Terms = dict[str, Any]
Stage = PrivacyRequest.State

_REMOVERS: dict[str, Any] = {
    "notify.channel": remove_channel,
    "connect.connector": disconnect_store,
    "retention.rule": remove_rule,
    "replays.endpoint": remove_endpoint,
}
_LIFTED = "The person's data was restricted, and the restriction has since been lifted."


class GuardReplay:
    def __init__(self, project: Project, states: Iterable[GuardState]) -> None:
        self.project, self.actor = project, Actor.server(project)
        self._states = [state for state in states if state.terms]
        self._alias_heads: dict[str, int] = {}

    def run(self) -> int:
        """Returns how many it applied."""
        appliers = {
            Guard.ACCOUNT: self._account,
            Guard.GROUP_ROLE: self._group_role,
            Guard.MEMBER: self._member,
            Guard.KEY: self._key,
            Guard.REMOVAL: self._removal,
            Guard.POLICY: self._policy,
            Guard.ALIAS: self._alias,
            Guard.HOLD: self._hold,
            Guard.RESTRICTION: self._restriction,
        }
        self._let_go()
        for guard in Guard:
            for terms in self._terms_of(guard):
                appliers[guard](terms)
            if count := len(self._terms_of(guard)):
                audit.record("guards.reapplied", self.actor, kind=guard, count=count)
        void_approvals(self.project)
        return len(self._states)

    def _terms_of(self, guard: Guard) -> list[Terms]:
        return [state.terms or {} for state in self._states if state.guard == guard]

    def _let_go(self) -> None:
        """An address, an identity or an alias may have passed from one row to another."""
        for terms in self._terms_of(Guard.ACCOUNT):
            User.objects.filter(pk=terms["id"]).update(email=f"restoring {terms['id']}")
            for model in (Identity, SecondFactor):
                model.objects.filter(user=terms["id"]).delete()
        for terms in self._terms_of(Guard.ALIAS):
            remove_alias(Subject.objects.get(pk=self._subject(terms["person"])), actor=self.actor)

    def _account(self, terms: Terms) -> None:
        user = terms["id"]
        if User.objects.filter(pk=user).update(email=terms["email"], password=terms["password"]):
            if terms["identity"]:
                Identity.objects.create(user_id=user, **terms["identity"])
            if terms["factor"]:
                factor = SecondFactor.objects.create(user_id=user, **terms["factor"])
                for digest in terms["codes"]:
                    factor.recovery_codes.create(digest=digest)

    def _group_role(self, terms: Terms) -> None:
        mappings, group = self.project.group_roles, terms["group"]
        if terms["role"]:
            mappings.update_or_create(group=group, defaults={"role": terms["role"]})
        else:
            mappings.filter(group=group).delete()

    def _member(self, terms: Terms) -> None:
        members, user = self.project.members, terms["user"]
        if not terms["member"]:
            members.filter(user=user).delete()
        elif User.objects.filter(pk=user).exists():
            members.update_or_create(user_id=user, defaults=terms["member"])
        settle_role_change(user, actor=self.actor)

    def _key(self, terms: Terms) -> None:
        """One that the backup lacks is entered as revoked, or `serve` could derive it again."""
        self.project.keys.update_or_create(
            digest=terms["digest"],
            defaults={name: terms[name] for name in ("revoked_at", "expires_at")},
            create_defaults=terms | {"revoked_at": terms["revoked_at"] or timezone.now()},
        )

    def _removal(self, terms: Terms) -> None:
        rows = apps.get_model(terms["model"]).objects.filter(project=self.project, pk=terms["id"])
        for row in rows:
            _REMOVERS[terms["model"]](row, actor=self.actor)

    def _policy(self, terms: Terms) -> None:
        until = terms["watch_until"] and datetime.fromisoformat(terms["watch_until"])
        if not self.project.policies.filter(number__gte=terms["number"]).exists():
            policy = Policy.from_document(terms["document"])
            add_version(InForce(policy, terms["number"], until), self.actor)

    def _alias(self, terms: Terms) -> None:
        subject = self._subject(terms["person"])
        if (head := self._alias_heads.setdefault(terms["group"], subject)) != subject:
            Subject.objects.filter(pk=subject).update(alias_of=head)

    def _hold(self, terms: Terms) -> None:
        known = self.project.holds.filter(pk=terms["id"])
        if terms["is_released"]:
            for hold in known:
                release_hold(hold, actor=self.actor)
        elif not known.exists():
            self.project.holds.create(
                pk=terms["id"],
                matter=terms["matter"],
                subject_id=terms["person"] and self._subject(terms["person"]),
                store_id=terms["store"] and self._store(terms["store"]),
            )
            known.update(created_at=terms["created_at"])

    def _restriction(self, terms: Terms) -> None:
        request = request_from(self.project, terms["request"])
        if terms["is_lifted"]:
            if request.pk:
                at = terms.get("lifted_at")  # not in older journals
                self._lift(request, datetime.fromisoformat(at) if at else timezone.now())
            return
        if not request.pk or request.state == Stage.WAITING:
            # The worker then orders the stores again. A deletion waits for a member, as any does.
            is_deletion = terms["type"] == PrivacyRequest.Type.DELETION
            request.type, request.named = terms["type"], terms["named"]
            request.identity, request.awaits_approval = terms["request"]["identity"], is_deletion
            request.awaits_match = False
            request.state = Stage.WAITING if is_deletion else Stage.RECEIVED
            request.save()
        stores = terms["stores"] and [self._store(store) for store in terms["stores"]]
        restrict(request, footprint_of(self.project, Person(*terms["person"])), stores)

    def _lift(self, request: PrivacyRequest, at: datetime) -> None:
        unrestrict(request, at)
        if not request.completed_at:  # or the worker would restrict the person again
            store_steps.commands_of(request).filter(state=Command.State.PENDING).delete()
            request.state, request.completed_at = Stage.COMPLETED, timezone.now()
            body = {"summary": _LIFTED, "places": [], "remaining": []}
            request.receipt = receipts.signed(request, body)
            request.save()

    def _subject(self, named: list[str]) -> int:
        person = Person(*named)
        return subject_ids(self.project, [person])[person]

    def _store(self, named: Terms) -> int:
        return self.project.stores.get_or_create(**named)[0].pk
