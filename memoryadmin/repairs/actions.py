"""Previews a repair, orders it, and follows it into the store."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import Count, QuerySet

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.bulk import chunks, insert_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.decisions.batch import are_different_people
from memoryadmin.ledger.blame import events_with_part
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Trace
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import RESUMES, Op, Outcome, State
from memoryadmin.repairs.models import Repair, RepairOrder
from memoryadmin.repairs.parts import plan_part, without_removed_parts
from memoryadmin.stores.commands import repairs
from memoryadmin.stores.commands.models import Command
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.parts import Change

MAX_THREADS = 50

Action = Repair.Action


class RepairPlan(NamedTuple):
    memory: Memory
    obstacle: str = ""
    text: str = ""  # what it becomes
    source: Source | None = None
    change: Change | None = None  # if it is for one part
    left_out: int = 0  # the removed parts that a rollback does not bring back


class AffectedThread(NamedTuple):
    """A conversation that had a memory's text, which no repair of the memory takes out."""

    thread: str
    store: str  # empty if no span shows where it is kept
    checkpoints: int


def plan_repair(
    action: str,
    memories: Sequence[Memory],
    *,
    text: str = "",
    version: int | None = None,
    part: str = "",
    actor: Actor,
) -> list[RepairPlan]:
    """Without `version`, rolling back goes to the one before the last."""
    if (action == Action.CORRECT or version or part) and len(memories) != 1:
        raise Refused("Choose a single memory to correct it, pick a version or repair a part.")
    held, plans = held_in(actor.project_id), []
    for memory in memories:
        try:
            if action not in (Action.QUARANTINE, Action.RESTORE) and held.covers(
                memory.store_id, memory.subject_id
            ):
                raise Refused("It is under a legal hold.")
            if part:
                plans.append(_plan_part(action, memory, part, text, actor))
            else:
                plans.append(_plan(action, memory, text, version, actor))
        except Refused as refusal:
            plans.append(RepairPlan(memory, str(refusal)))
    return plans


def digest_of(action: str, plans: Sequence[RepairPlan]) -> str:
    """What was previewed, so that nothing else is carried out."""
    return hash_of(
        [action, [[str(p.memory.uid), p.memory.content, p.text] for p in plans if not p.obstacle]]
    )


def order_repair(action: str, plans: Sequence[RepairPlan], *, actor: Actor) -> Repair:
    """Call inside the `write_lock` in which they were planned."""
    actor.require(Permission.REPAIR)
    if not (due := [plan for plan in plans if not plan.obstacle]):
        raise Refused(f"There is nothing to do. {plans[0].obstacle if plans else ''}".strip())
    memories = [plan.memory for plan in due]
    with write_lock(actor.project_id):
        if change := due[0].change:
            is_kept = action == Action.QUARANTINE
            causes = [
                repairs.change_parts(memories[0], [change], due[0].source, quarantines=is_kept)
            ]
        elif action in (Action.QUARANTINE, Action.DELETE):
            causes = repairs.delete_all(memories, Op(action))
        elif action == Action.RESTORE:
            causes = [repairs.restore(memory) for memory in memories]
        else:
            causes = [repairs.rewrite(plan.memory, plan.text, plan.source) for plan in due]
        repair = actor.project.repairs.create(action=action, created_by=actor.reference)
        insert_rows(
            RepairOrder, [{"repair_id": repair.pk, "cause_id": cause.pk} for cause in causes]
        )
        only = memories[0].uid if len(memories) == 1 else None
        audit.record(f"repair.{action}", actor, repair=repair.uid, count=len(due), memory=only)
    return repair


def commands_of(repair: Repair) -> QuerySet[Command]:
    return Command.objects.filter(cause__repair_order__repair=repair)


def progress_of(repairs: Iterable[Repair]) -> dict[int, dict[str, int]]:
    """Each one's commands by state."""
    found = {repair.pk: dict.fromkeys(Command.State.values, 0) for repair in repairs}
    orders = RepairOrder.objects.filter(repair__in=found, cause__commands__isnull=False)
    counts = orders.values_list("repair", "cause__commands__state").annotate(Count("pk"))
    for pk, state, count in counts:
        found[pk][state] = count
    return found


def affected_threads(targets: Sequence[tuple[Memory, Change | None]]) -> list[AffectedThread]:
    """Inferred from the latest runs that wrote or recalled each memory, or its one changed part.

    The stores are not searched.
    """
    threads: dict[str, Trace] = {}
    whole = (memory.uid for memory, change in targets if not change)
    parts = {(memory, change.inverse().key) for memory, change in targets if change}
    for events in (
        *(Event.objects.filter(memory__uid__in=uids) for uids in chunks(whole)),
        *(events_with_part(memory, key) for memory, key in parts),
    ):
        met = events.exclude(trace=None).order_by("-pk")
        runs = Trace.objects.filter(pk__in=list(met.values_list("trace", flat=True)[:500]))
        threads |= {run.thread: run for run in runs.exclude(thread="").order_by("-started_at")}
    found = []
    for thread, first in list(threads.items())[:MAX_THREADS]:
        saved = Checkpoint.objects.filter(store__in=first.project.stores.all(), thread=thread)
        kept = saved.filter(at__gte=first.started_at, expired_at=None).exclude(
            operation__in=RESUMES
        )
        by_store = kept.values_list("store__name").annotate(Count("pk"))
        stores = by_store if saved.exists() else [("", 0)]
        found += [AffectedThread(thread, *row) for row in stores]
    return found


def _plan_part(action: str, memory: Memory, key: str, text: str, actor: Actor) -> RepairPlan:
    if memory.state != State.ACTIVE:
        raise Refused(f"This memory is {memory.state}, not active.")
    change, source = plan_part(action, memory, key, text, masker_of(actor.project))
    merged = merge(memory.content, [change])
    if merged.clashes:
        raise Refused("Its field has another value by now. Correct that one.")
    return RepairPlan(memory, text=merged.text, source=source, change=change)


def _plan(action: str, memory: Memory, text: str, version: int | None, actor: Actor) -> RepairPlan:
    if action == Action.RESTORE:
        repairs.check_restorable(memory)
        return RepairPlan(memory)
    if memory.state != State.ACTIVE:
        raise Refused(f"This memory is {memory.state}, not active.")
    if action in (Action.QUARANTINE, Action.DELETE):
        return RepairPlan(memory)
    if memory.evidence == Outcome.ORDERED:
        raise Refused("The store has not confirmed its last change yet.")
    source: Source | None = repairs.BY_A_MEMBER
    left_out = 0
    if action == Action.ROLL_BACK:
        landed = history.landed if (history := history_of(memory)) else []
        number = version or len(landed) - 1
        if not (0 < number <= len(landed) and landed[number - 1].content):
            raise Refused("This memory has no such earlier version whose text is known.")
        if are_different_people(landed[number - 1].decisive.subject_id, memory.subject_id):
            raise Refused("That version was another person's.")
        text, left_out = without_removed_parts(memory, landed[number - 1])
        source = repairs.source_for_reuse(landed[number - 1])
    edit = repairs.checked_edit(memory.content, text, masker_of(actor.project))
    if edit == memory.content:
        raise Refused("It has this text already.")
    return RepairPlan(memory, text=edit, source=source, left_out=left_out)
