"""Opening a request, and what a member may settle about it."""

from collections.abc import Sequence
from datetime import date
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.commands.repairs import delete_all
from memoryadmin.core.errors import Refused
from memoryadmin.core.jobs import ring
from memoryadmin.database.locks import writing
from memoryadmin.ingest.rules import masker_of
from memoryadmin.ledger import journal
from memoryadmin.ledger.aliases import ids_of, subjects_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.directory import subject_ids
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.tombstones import bury_meanwhile, id_digest, subject_digest
from memoryadmin.ledger.words import IN_STORE, Op
from memoryadmin.notify.notices import Topic, notify
from memoryadmin.privacy import journaling
from memoryadmin.privacy.models import Options, PrivacyRequest
from memoryadmin.privacy.naming import tenant_of
from memoryadmin.privacy.restricting import unrestrict
from memoryadmin.review.actions import cancel_promotions

MAX_REASON = 1000
SETTLEMENTS = ["approve", "refuse", "extend", "lift", "recheck", "erase", "keep"]

State, Type, Identity = PrivacyRequest.State, PrivacyRequest.Type, PrivacyRequest.Identity


def open_request(
    type: str,
    subject: str,
    *,
    tenant: str | None = None,
    identity: str = Identity.VOUCHED,
    law: str = "",
    received_on: date | None = None,
    actor: Actor,
) -> PrivacyRequest:
    """Asking again returns the open request."""
    actor.require(Permission.PRIVACY)
    project, today = actor.project, timezone.now().date()
    if received_on and not -3650 < (received_on - today).days <= 1:  # tomorrow, in their time zone
        raise Refused(f"It cannot have been received on {received_on}.")
    with writing(project.pk):
        tenant, options = tenant_of(project, subject, tenant), Options.of(project)
        digest = id_digest(project, subject)
        if tenant is not None:
            digest = subject_digest(project, Person(tenant, subject))
        same = project.privacy_requests.filter(type=type, digest=digest, completed_at=None)
        if request := same.exclude(named=None).first():
            if request.identity == Identity.UNVERIFIED != identity:
                request.identity = identity
                _start_if_ready(request)
            return request
        request = PrivacyRequest(
            project=project,
            type=type,
            named=[tenant, subject],
            digest=digest,
            identity=identity,
            awaits_approval=options.requires_approval,
            opened_by=actor.reference,
            law=law or options.law,
            received_on=received_on or today,
        )
        _start_if_ready(request)
        audit.record(f"{type}.requested", actor, request=request.uid)
        if request.needs and not actor.reference.startswith("user:"):
            text = f"A {type} request waits for a member. It is due on {request.due_on}."
            notify(project, Topic.PRIVACY, text, path=request.get_absolute_url())
    return request


def approve_request(request: PrivacyRequest, *, tenant: str | None = None, actor: Actor) -> None:
    """The member has checked who asked, and lets it start."""
    with writing(actor.project_id):
        _require(request, actor, State.WAITING)
        if "tenant" in request.needs:
            subject = request.named[1]
            if not actor.project.subjects.filter(external_id=subject, tenant=tenant).exists():
                raise Refused("This id is known in several tenants. Name one of them.")
            request.named = [tenant, subject]
            request.digest = subject_digest(actor.project, Person(*request.named))
        if request.identity == Identity.UNVERIFIED:
            request.identity = Identity.VERIFIED
        request.awaits_approval = False
        _start_if_ready(request)
        audit.record("request.approved", actor, request=request.uid)


def refuse_request(request: PrivacyRequest, *, reason: str, actor: Actor) -> None:
    """The person is shown the reason."""
    with writing(actor.project_id):
        _require(request, actor, State.WAITING)
        request.state, request.completed_at = State.REFUSED, timezone.now()
        _save_with_reason(request, reason, "request.refused", actor)


def extend_request(request: PrivacyRequest, *, reason: str, actor: Actor) -> None:
    with writing(actor.project_id):
        _require(request, actor, State.WAITING, State.RECEIVED, State.IN_STORES, State.DECIDING)
        if request.extended or request.is_overdue:
            raise Refused("A request can be extended once, and only before it is due.")
        request.extended = True
        _save_with_reason(request, reason, "request.extended", actor)


def lift_restriction(request: PrivacyRequest, *, actor: Actor) -> None:
    with writing(actor.project_id):
        _require(request, actor, State.COMPLETED)
        if not unrestrict(request):
            raise Refused("This request restricts nothing.")
        audit.record("restriction.lifted", actor, request=request.uid)


def recheck_now(request: PrivacyRequest, *, actor: Actor) -> None:
    with writing(actor.project_id):
        _require(request, actor, State.COMPLETED)
        if request.type != Type.DELETION:
            raise Refused("Only a deletion is checked again.")
        request.recheck_at = timezone.now()
        request.save()
        ring("privacy.watch")


def decide_referrals(
    request: PrivacyRequest, memories: Sequence[UUID], *, erase: bool, actor: Actor
) -> None:
    with writing(actor.project_id):
        _require(request, actor, State.IN_STORES, State.DECIDING)
        referrals = request.referrals.filter(memory__uid__in=memories, erase=None)
        if not referrals:
            raise Refused("Name the memories, from among those that wait for a decision.")
        if erase and referrals.filter(
            held_in(actor.project_id).rows("memory__store", "memory__subject")
        ):
            raise Refused("One of these is under a legal hold, so it can only be kept.")
        for referral in referrals:
            referral.erase = erase
            referral.save()
            if erase and referral.memory and referral.memory.state in IN_STORE:
                delete_all([referral.memory], Op.DELETE)
            action = "referral.erased" if erase else "referral.kept"
            audit.record(action, actor, request=request.uid, memory=referral.memory_id)
        ring("privacy.advance")


def settle(
    request: PrivacyRequest,
    do: str,
    *,
    tenant: str | None = None,
    reason: str = "",
    memories: Sequence[UUID] = (),
    actor: Actor,
) -> None:
    """`do` is one of `SETTLEMENTS`."""
    match do:
        case "approve":
            approve_request(request, tenant=tenant, actor=actor)
        case "refuse":
            refuse_request(request, reason=reason, actor=actor)
        case "extend":
            extend_request(request, reason=reason, actor=actor)
        case "lift":
            lift_restriction(request, actor=actor)
        case "recheck":
            recheck_now(request, actor=actor)
        case _:
            decide_referrals(request, memories, erase=do == "erase", actor=actor)


def _require(request: PrivacyRequest, actor: Actor, *states: str) -> None:
    actor.require(Permission.OVERSEE)
    request.refresh_from_db()
    if request.state not in states:
        raise Refused(f"That cannot be done now. Its state is “{request.get_state_display()}”.")


def _save_with_reason(request: PrivacyRequest, reason: str, action: str, actor: Actor) -> None:
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise Refused(f"Give the person a reason, of up to {MAX_REASON:,} characters.")
    request.reason = masker_of(actor.project).text(reason.strip())
    request.save()
    audit.record(action, actor, request=request.uid)


def _start_if_ready(request: PrivacyRequest) -> None:
    request.state = State.WAITING if request.needs else State.RECEIVED
    request.save()
    project, person = request.project, request.person
    if request.needs or person is None:
        return
    if request.type == Type.DELETION:
        subject_ids(project, [person])  # so that a later hold on them finds their commands
        digests = [subject_digest(project, each) for each in ids_of(project, person)]
        journal.write_after_commit(project, journaling.of_start(request, digests))
        # The tombstone comes first: from here on, nothing old about them gets in.
        subjects, held = subjects_of(project, person), held_in(project.pk)
        if not (held.everything or held.stores or held.subjects & {row.pk for row in subjects}):
            bury_meanwhile(project, digests, timezone.now())
        for subject in subjects:
            cancel_promotions(subject)
    ring("privacy.advance")
