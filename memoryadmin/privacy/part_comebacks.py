"""Erases a document's parts again when a late span or an inventory shows them."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger.authorship import all_parts
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.tombstones import ANY_PART, buried_parts, cutoffs, lift, part_digest
from memoryadmin.ledger.words import IN_STORE, Op
from memoryadmin.privacy.document_scrub import scrub_document
from memoryadmin.privacy.models import Comeback
from memoryadmin.privacy.part_erasure import order_removal
from memoryadmin.provenance.write_sources import Sourced
from memoryadmin.review.privacy_objections import erased_parts_in
from memoryadmin.stores.commands.models import Command


def with_erased_parts(project: Project, found: Sequence[Sourced]) -> list[Sourced]:
    uids = [(item.event.memory_id, item) for item in found if item.event.memory_id]
    redacted = cutoffs({part_digest(project, uid, ANY_PART) for uid, _ in uids})
    return [
        item
        for uid, item in (uids if redacted else ())
        if part_digest(project, uid, ANY_PART) in redacted and _buried_in(project, uid, item.text)
    ]


def note_part_comeback(project: Project, item: Sourced, due_at: datetime) -> None:
    """Call inside `write_lock`."""
    event = item.event
    user = event.user.person if event.user else None
    added = erased_parts_in(project, event.memory_id, item.text, item.source, user)
    is_new = (digest for digest, at in cutoffs(added).items() if at < event.at)
    lift(project, [digest for digest in is_new if added[digest] and event.op == Op.WRITE])
    which = {"project": project, "memory_id": event.memory_id, "only_parts": True}
    Comeback.objects.get_or_create({"due_at": due_at}, **which)


def remove_part_comeback(project: Project, memory: Memory) -> bool:
    """From the store, and then from here. Returns whether the store was given an order."""
    orders = Command.objects.filter(cause__memory=memory, kind=Command.Kind.WRITE)
    if orders.filter(state=Command.State.PENDING).exists():
        return False
    buried = _buried_in(project, memory.uid, memory.content)
    comeback = project.comebacks.get(memory=memory, only_parts=True)
    last = orders.filter(created_at__gte=comeback.due_at).order_by("pk").last()
    has_failed = last and last.payload["content"] == memory.content
    if buried and memory.state in IN_STORE and not has_failed:
        order_removal(memory, [part for part in all_parts(memory.content) if part.key in buried])
        return True
    scrub_document(project, memory.uid)
    comeback.delete()
    enqueue(project.pk, Job.Kind.PURGE, [Work(project.pk)])
    return False


def _buried_in(project: Project, uid: UUID, text: str) -> dict[str, UUID]:
    return buried_parts(project, uid, (part.key for part in all_parts(text)))
