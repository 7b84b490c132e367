"""Opening a request, and what a member may settle about it."""

from collections.abc import Sequence
from datetime import date
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.core.sweeps import wake_task
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger import journal
from memoryadmin.ledger.aliases import add_alias, ids_of, subjects_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.stores_and_subjects import subject_ids
from memoryadmin.ledger.tombstones import bury_meanwhile, id_digest, subject_digest
from memoryadmin.ledger.words import IN_STORE, Op
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.privacy import journal_entries, notices, tasks
from memoryadmin.privacy.due_dates import due_on
from memoryadmin.privacy.id_resolution import near_matches_of, resolve
from memoryadmin.privacy.models import Options, PrivacyRequest, Referral
from memoryadmin.privacy.part_erasure import offered_parts
from memoryadmin.privacy.progress import state_in_words
from memoryadmin.privacy.referrals import undecided_traces, under_hold
from memoryadmin.privacy.restriction import unrestrict
from memoryadmin.review.actions import cancel_promotions
from memoryadmin.stores.commands.repairs import delete_all
from memoryadmin.traces.rules import masker_of

MAX_REASON = 1000
SETTLEMENTS = [
    *("approve", "refuse", "extend", "amend", "lift", "recheck"),
    *("erase_parts", "erase", "keep"),
]

State, Type, Identity = PrivacyRequest.State, PrivacyRequest.Type, PrivacyRequest.Identity

_UNANSWERED = (State.WAITING, State.RECEIVED, State.COPY_FIRST, State.IN_STORES, State.DECIDING)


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
    """Asking again returns the open request, with the earlier of the two due dates."""
    actor.require(Permission.PRIVACY)
    project = actor.project
    check_received(received_on)
    with write_lock(project.pk):
        found, options = resolve(project, subject, tenant), Options.of(project)
        person = Person(found.tenant or "", subject)
        digests = [_digest(project, found.tenant, each) for each in (person.canonical, person)]
        same = project.privacy_requests.filter(type=type, digest__in=digests, completed_at=None)
        if request := same.exclude(named=None).first():
            _file_again(request, identity, law, received_on, actor)
            return request
        request = PrivacyRequest(
            project=project,
            type=type,
            named=[found.tenant, subject],
            digest=digests[0],
            identity=identity,
            awaits_approval=options.requires_approval,
            awaits_match=bool(found.near),
            opened_by=actor.reference,
            law=law or options.law,
            received_on=received_on or timezone.now().date(),
        )
        _start_if_ready(request)
        audit.record(f"{type}.requested", actor, request=request.uid)
        if request.needs and not actor.reference.startswith("user:"):
            text = (
                f"{notices.a_request(request)} needs a member's approval. "
                f"It is due on {notices.due_date(request)}."
            )
            notify(project, Topic.PRIVACY, text, path=request.get_absolute_url())
    return request


def approve_request(
    request: PrivacyRequest, *, tenant: str | None = None, match: str | None = None, actor: Actor
) -> None:
    """The member has checked who asked, and lets it start.

    `match` is the look-alike id that is the same person, or "" if none is.
    """
    with write_lock(actor.project_id):
        _require(request, actor, State.WAITING, State.COPY_FIRST)
        request.skips_copy = request.state == State.COPY_FIRST
        project, subject = actor.project, request.named[1]
        if "match" in request.needs:
            _settle_match(request, match, tenant, actor)
        if "tenant" in request.needs:
            if tenant not in {row.tenant for row in resolve(project, subject, None).subjects}:
                raise Refused("This id is known in several tenants. Name one of them.")
            request.named = [tenant, subject]
        request.digest = subject_digest(project, Person(*request.named).canonical)
        if request.identity == Identity.UNVERIFIED:
            request.identity = Identity.VERIFIED
        request.awaits_approval = False
        _start_if_ready(request)
        audit.record("request.approved", actor, request=request.uid)


def amend_request(
    request: PrivacyRequest, *, law: str = "", received_on: date | None = None, actor: Actor
) -> None:
    """Corrects what its due date follows from."""
    check_received(received_on)
    with write_lock(actor.project_id):
        _require(request, actor, *_UNANSWERED)
        if not (law or received_on):
            raise Refused("Give the law, the date on which the request was received, or both.")
        request.law, request.received_on = law or request.law, received_on or request.received_on
        request.save()
        audit.record("request.amended", actor, request=request.uid)


def refuse_request(request: PrivacyRequest, *, reason: str, actor: Actor) -> None:
    """The person is shown the reason."""
    with write_lock(actor.project_id):
        _require(request, actor, State.WAITING)
        request.state, request.completed_at = State.REFUSED, timezone.now()
        _save_with_reason(request, reason, "request.refused", actor)


def extend_request(request: PrivacyRequest, *, reason: str, actor: Actor) -> None:
    with write_lock(actor.project_id):
        _require(request, actor, *_UNANSWERED)
        if request.extended:
            raise Refused("This request was already extended. The law allows that only once.")
        if request.is_overdue:
            raise Refused("This request is overdue. The law allows an extension only before then.")
        request.extended = True
        _save_with_reason(request, reason, "request.extended", actor)


def lift_restriction(request: PrivacyRequest, *, actor: Actor) -> None:
    with write_lock(actor.project_id):
        _require(request, actor, State.COMPLETED)
        if not unrestrict(request, timezone.now()):
            raise Refused("This request has no restriction to lift.")
        audit.record("restriction.lifted", actor, request=request.uid)


def recheck_now(request: PrivacyRequest, *, actor: Actor) -> None:
    with write_lock(actor.project_id):
        _require(request, actor, State.COMPLETED)
        if request.type != Type.DELETION:
            raise Refused("Only a deletion is checked again.")
        request.recheck_at = timezone.now()
        request.save()
        wake_task(tasks.watch)


def decide_referrals(
    request: PrivacyRequest,
    memories: Sequence[UUID],
    traces: Sequence[str] = (),
    *,
    erase: bool,
    only_parts: bool = False,
    actor: Actor,
) -> None:
    with write_lock(actor.project_id):
        _require(request, actor, State.IN_STORES, State.DECIDING)
        referrals = request.referrals.filter(memory__uid__in=memories, erase=None)
        runs = undecided_traces(request).filter(trace__otel_id__in=traces)
        if not (memories or traces):
            raise Refused("Tick at least one memory or trace.")
        if not (referrals or runs):
            raise Refused("None of these waits for a decision. Someone may have decided already.")
        if only_parts and (runs or not all(map(offered_parts, referrals))):
            raise Refused(
                "You can erase only the person's parts where those parts are listed. "
                "Erase the other records whole, or keep them."
            )
        referrals.update(only_parts=only_parts)
        if count := runs.update(erase=erase):
            action = "traces.erased" if erase else "traces.kept"
            audit.record(action, actor, request=request.uid, count=count)
        if erase and under_hold(referrals, held_in(actor.project_id)).exists():
            raise Refused("One of these is under a legal hold, so it can only be kept.")
        for referral in referrals:
            referral.erase = erase
            referral.save()
            # A record that others wrote in goes with the store's erasure, whatever it says by now.
            is_apart = erase and not only_parts and referral.why != Referral.Why.COWRITTEN
            if is_apart and referral.memory and referral.memory.state in IN_STORE:
                delete_all([referral.memory], Op.DELETE)
            action = "referral.erased" if erase else "referral.kept"
            action = "referral.parts_erased" if only_parts else action
            audit.record(action, actor, request=request.uid, memory=referral.memory_id)
        wake_task(tasks.advance)


def settle(
    request: PrivacyRequest,
    do: str,
    *,
    tenant: str | None = None,
    match: str | None = None,
    reason: str = "",
    law: str = "",
    received_on: date | None = None,
    memories: Sequence[UUID] = (),
    traces: Sequence[str] = (),
    actor: Actor,
) -> None:
    """`do` is one of `SETTLEMENTS`."""
    match do:
        case "approve":
            approve_request(request, tenant=tenant, match=match, actor=actor)
        case "amend":
            amend_request(request, law=law, received_on=received_on, actor=actor)
        case "refuse":
            refuse_request(request, reason=reason, actor=actor)
        case "extend":
            extend_request(request, reason=reason, actor=actor)
        case "lift":
            lift_restriction(request, actor=actor)
        case "recheck":
            recheck_now(request, actor=actor)
        case "erase_parts":
            decide_referrals(request, memories, traces, erase=True, only_parts=True, actor=actor)
        case _:
            decide_referrals(request, memories, traces, erase=do == "erase", actor=actor)


def check_received(received_on: date | None) -> None:
    today = timezone.now().date()
    if received_on and not -3650 < (received_on - today).days <= 1:  # tomorrow, in their time zone
        why = "in the future" if received_on > today else "over ten years ago"
        raise Refused(f"It cannot have been received on {received_on}, which is {why}.")


def _digest(project: Project, tenant: str | None, person: Person) -> UUID:
    if tenant is None:
        return id_digest(project, person.external_id)
    return subject_digest(project, person)


def _file_again(
    request: PrivacyRequest, identity: str, law: str, received_on: date | None, actor: Actor
) -> None:
    """A second filing can bring the due date forward, and never puts it off."""
    law, received_on = law or request.law, min(received_on or date.max, request.received_on)
    if due_on(law, received_on) > due_on(request.law, received_on):
        law = request.law
    if (law, received_on) != (request.law, request.received_on):
        request.law, request.received_on = law, received_on
        request.save()
        audit.record("request.amended", actor, request=request.uid)
    if request.identity == Identity.UNVERIFIED != identity:
        request.identity = identity
        _start_if_ready(request)


def _settle_match(
    request: PrivacyRequest, match: str | None, tenant: str | None, actor: Actor
) -> None:
    """The two ids become aliases, so that stores are searched for both."""
    near = near_matches_of(request)
    meant = [row for row in near if row.external_id == match and tenant in (None, row.tenant)]
    if near and match != "" and len(meant) != 1:
        raise Refused(
            "Nothing is known under this id, and other ids look like it. "
            "Say which of them is the same person, or that none is."
        )
    for row in meant:
        request.named = [row.tenant, request.named[1]]
        add_alias(row.person, Person(*request.named), actor=actor)
    request.awaits_match = False


def _require(request: PrivacyRequest, actor: Actor, *states: str) -> None:
    actor.require(Permission.OVERSEE)
    request.refresh_from_db()
    if request.state not in states:
        raise Refused(
            f"That cannot be done, because the request is now “{state_in_words(request)}”."
        )


def _save_with_reason(request: PrivacyRequest, reason: str, action: str, actor: Actor) -> None:
    if not reason.strip():
        raise Refused("Enter a reason. The person is shown it.")
    if len(reason.strip()) > MAX_REASON:
        raise Refused(f"Shorten the reason to {MAX_REASON:,} characters.")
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
        people = ids_of(project, person)
        subject_ids(project, people)  # so that a later hold on them finds their commands
        digests = [subject_digest(project, each) for each in people]
        journal.write_after_commit(project, journal_entries.of_start(request, digests))
        # The tombstone comes first: from here on, nothing old about them gets in.
        subjects, held = subjects_of(project, person), held_in(project.pk)
        if not (held.everything or held.stores or held.subjects & {row.pk for row in subjects}):
            bury_meanwhile(project, digests, timezone.now())
        for subject in subjects:
            cancel_promotions(subject)
    wake_task(tasks.advance)


def note_download(access: PrivacyRequest) -> None:
    PrivacyRequest.objects.filter(pk=access.pk).update(downloaded_at=timezone.now())
    wake_task(tasks.advance)
