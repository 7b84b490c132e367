"""Has stores take a person's parts out of the documents that a member chose to keep."""

import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.aliases import ids_of, subjects_of
from memoryadmin.ledger.authorship import OwnPart, all_parts, own_parts
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.mentions import mention_of
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.redaction import removal_of
from memoryadmin.ledger.tombstones import bury_meanwhile, part_digest
from memoryadmin.ledger.words import IN_STORE, Op, Outcome
from memoryadmin.privacy.models import PrivacyRequest, Referral
from memoryadmin.privacy.referrals import under_hold
from memoryadmin.privacy.store_steps import commands_of
from memoryadmin.privacy.unnamed_traces import is_searchable
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.outbox import live_copies, order
from memoryadmin.stores.commands.repairs import BY_A_MEMBER, NO_BASE, reviewed_expiry
from memoryadmin_sdk.content import TEXT_KEYS
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.parts import FIELD, Change, is_document


class OfferedPart(NamedTuple):
    text: str
    inferred: bool
    current: bool  # if not, only an earlier version or a held write has it


def offered_parts(referral: Referral) -> list[OfferedPart]:
    """Empty unless the record is a document that can do without them."""
    memory = referral.memory
    if not (memory and is_document(memory.content) and referral.request.person):
        return []
    own, there = _own(referral.request, memory), all_parts(memory.content)
    # One fact, with fields that describe it.
    if any(p.key in own and p.form == FIELD and p.name in TEXT_KEYS for p in there):
        return []
    keys = {part.key for part in there}
    return [OfferedPart(p.shown, inferred, key in keys) for key, (p, inferred) in own.items()]


def order_parts(request: PrivacyRequest) -> None:
    """Call inside `write_lock`. An order that failed, and would again, goes back to the member."""
    for referral, memory in _chosen(request):
        commands = list(orders_of(request).filter(step__who=memory.uid))
        if any(command.state == Command.State.PENDING for command in commands):
            continue
        own = _own(request, memory)
        digests = (part_digest(request.project, memory.uid, key) for key in own)
        bury_meanwhile(request.project, digests, timezone.now())
        is_left = any(part.key in own for part in all_parts(memory.content))
        is_done = commands and all(c.state != Command.State.OVERTAKEN for c in commands)
        if memory.state not in IN_STORE or (is_done and not is_left):
            continue
        Command.objects.filter(pk__in=[command.pk for command in commands]).delete()
        if commands and commands[0].payload["content"] == memory.content:
            referral.erase = None  # `only_parts` stays, to show that it was tried
            referral.save()
            continue
        for command in order_removal(memory, [each.part for each in own.values()]):
            request.steps.create(command=command, who=memory.uid, known_writes=0)


def order_removal(memory: Memory, parts: list[Change]) -> list[Command]:
    """Every copy merges the removals with its record as that stands, and reads it back."""
    keys, there = {part.key for part in parts}, all_parts(memory.content)
    lists = {(part.path, part.form) for part in there if part.form != FIELD}
    going = [part for part in there if part.key in keys]
    keys -= {part.key for part in going}
    # A copy may still have a line that the ledger has seen go.
    going += [part for part in parts if part.key in keys and (part.path, part.form) in lists]
    changes = [removal_of(part) for part in going]
    text = merge(memory.content, changes).text
    source = BY_A_MEMBER | {"parts": {}}
    told: dict[str, Any] = {"content": text, "source": source, "write_id": uuid.uuid4().hex}
    told["expires_at"] = reviewed_expiry(memory)
    cause = record_act(memory, Op.APPROVE, Outcome.ORDERED, subject_id=None, **told)
    payload: dict[str, Any] = {
        "address": memory.address,
        "record_id": memory.record_id,
        "content": memory.content,
        "changes": [change._asdict() for change in changes],
        "erases": True,
        "value": {"value": "", "options": {}},
        "base_hash": NO_BASE,
    }
    copies = live_copies(memory.store) if memory.address else []
    return order(Command.Kind.WRITE, memory.store, copies, payload, cause)


def orders_of(request: PrivacyRequest) -> QuerySet[Command]:
    return commands_of(request).filter(kind=Command.Kind.WRITE)


def withdraw_held_orders(project_id: int) -> None:
    """A hold stops even what was ordered before it. Call inside `write_lock`."""
    chosen = Referral.objects.filter(request__project=project_id, erase=True, only_parts=True)
    for referral in under_hold(chosen, held_in(project_id)):
        orders = orders_of(referral.request).filter(step__who=str(referral.memory_id))
        waiting = orders.filter(state=Command.State.PENDING).values("cause")
        Event.objects.filter(pk__in=waiting).delete()
        refold(project_id, [referral.memory_id] if referral.memory_id else [])


def erased_parts(request: PrivacyRequest) -> dict[UUID, set[str]]:
    """The keys of the parts that go, by memory."""
    return {memory.uid: set(_own(request, memory)) for _, memory in _chosen(request)}


def _chosen(request: PrivacyRequest) -> Iterator[tuple[Referral, Memory]]:
    chosen = request.referrals.filter(erase=True, only_parts=True).select_related("memory__store")
    return ((referral, referral.memory) for referral in chosen if referral.memory)


def _own(request: PrivacyRequest, memory: Memory) -> dict[str, OwnPart]:
    assert request.person
    subjects = {subject.pk for subject in subjects_of(request.project, request.person)}
    ids = {each.canonical.external_id for each in ids_of(request.project, request.person)}
    return own_parts(memory.uid, subjects, [mention_of(i) for i in ids if is_searchable(i)])
