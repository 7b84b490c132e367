"""One memory's life in sentences: its writes, their reviews, and what members did to it."""

from collections.abc import Iterator, Sequence

from django.db.models import Q

from memoryadmin.audit.models import Entry
from memoryadmin.ledger.history import History, Version, VersionStatus
from memoryadmin.ledger.models import Event, Memory, Trace
from memoryadmin.ledger.observations import is_by_hand
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.repairs.models import Repair, RepairOrder
from memoryadmin.review.labels import origin_of
from memoryadmin.review.models import Judgement, Promotion
from memoryadmin.review.steps import Step, answers_to, named, steps_of
from memoryadmin.stores.commands.models import Command

LATEST = 20  # of the versions, of the reviews, and of the other changes

# Each act's name, then its sentence after a member's name, and without one.
_REPAIRS: dict[str, tuple[str, str, str]] = {
    Repair.Action.QUARANTINE: ("quarantined", "quarantined {}.", "It was quarantined."),
    Repair.Action.RESTORE: ("restored", "restored {}.", "It was restored."),
    Repair.Action.CORRECT: ("corrected", "corrected {}.", "A change to its text was ordered."),
    Repair.Action.ROLL_BACK: ("rolled_back", "rolled {} back.", "It was rolled back."),
    Repair.Action.DELETE: ("deleted", "deleted {}.", "Its deletion was ordered."),
    Op.EXPIRE: ("expired", "", "It expired, so its deletion was ordered."),
}
_IN_THE_PORTAL = {  # by audit action
    "memory.corrected": ("corrected", "The person edited it in the portal."),
    "memory.part_removed": ("deleted", "The person removed a part of it in the portal."),
    "memory.removed": ("deleted", "The person removed it in the portal."),
}
_SEEN: dict[tuple[str, str], tuple[str, str]] = {
    (Op.DELETE, Outcome.REPORTED): ("deleted", "The agent deleted it."),
    (Op.DELETE, Outcome.LISTED): ("deleted", "It was found to be missing from the store."),
}


def history_steps(memory: Memory, history: History | None) -> list[Step]:
    """Oldest first. A memory that a reviewer moved here begins with that review."""
    reviews = _reviews(memory)
    versions = history.versions if history else []
    steps = [*_writes(versions[-LATEST:], reviews), *_changes(memory, versions)]
    if moved := moved_by(memory):
        steps += [step._replace(moved_to=None) for step in steps_of(moved)]
    for promotion in reviews:
        steps += steps_of(promotion)
    return named(sorted(steps, key=lambda step: step.at))


def review_steps(
    promotion: Promotion, memory: Memory | None, history: History | None
) -> list[Step]:
    """One held write's own steps, then what was done to its memory afterwards."""
    later = _changes(memory, history.versions) if memory and history else []
    since = [step for step in later if step.at > promotion.proposal.at]
    return named(sorted([*steps_of(promotion), *since], key=lambda step: step.at))


def moved_by(memory: Memory) -> Promotion | None:
    """The review in which this memory was approved for fewer people than the agent wrote it for."""
    moves = Command.objects.filter(kind=Command.Kind.MOVE, moved_to=memory.uid)
    causes = list(moves.values_list("cause", flat=True))
    return Promotion.objects.filter(result__in=causes).defer("exact_write").last()


def _reviews(memory: Memory) -> list[Promotion]:
    own = Promotion.objects.filter(proposal__memory=memory)
    reviews = own.select_related("proposal", "seen_in", "result")
    return list(reviews.defer("exact_write").order_by("-pk")[:LATEST])[::-1]


def _writes(versions: Sequence[Version], reviews: Sequence[Promotion]) -> Iterator[Step]:
    """Those that no review or repair accounts for."""
    reviewed = {promotion.proposal_id for promotion in reviews}
    traces = Trace.objects.in_bulk({version.trace_id for version in versions})
    stopped = [f.id for v in versions if v.fate == VersionStatus.BLOCKED for f in v.facts]
    blocks = Judgement.objects.only("rule", "signals").in_bulk(stopped)
    for version in versions:
        told_by = {fact.id for fact in (*version.facts, *version.notes)}
        if told_by & reviewed or _was_ordered(version):
            continue
        trace = traces.get(version.trace_id)
        at, trace_id = version.decisive.at, trace.otel_id if trace else ""
        source = f"It came from {origin_of(version.source)}."
        if block := next((blocks[pk] for pk in told_by if pk in blocks), None):
            text = f"The rule “{block.rule}” blocked a write. {source}"
            yield Step(at, "blocked", text, "", [*block.signals.values()], trace_id)
        elif version.fate == VersionStatus.SIGHTED:
            text = f"Version {version.number} was found in the store. We did not see it written."
            yield Step(at, "found", text, trace_id=trace_id)
        elif version.number:
            text = f"The agent wrote version {version.number}. {source}"
            yield Step(at, "written", text, trace_id=trace_id)


def _was_ordered(version: Version) -> bool:
    """A person's edit in the portal passes the gate before it is ordered."""
    facts = version.facts if is_by_hand(version.source) else version.facts[:1]
    return any(fact.op == Op.APPROVE for fact in facts)


def _changes(memory: Memory, versions: Sequence[Version]) -> list[Step]:
    """Repairs, expiries and deletions. What a verdict ordered is among its review's steps."""
    ops = (Op.APPROVE, Op.QUARANTINE, Op.DELETE, Op.EXPIRE)
    outcomes = (Outcome.ORDERED, Outcome.REPORTED, Outcome.LISTED)
    verdicts = Promotion.objects.filter(proposal__memory=memory, result__isnull=False)
    withdrawn = Q(op__in=(*ops, Op.WRITE), outcome=Outcome.FAILED, span_id="")
    acts = memory.events.filter(Q(op__in=ops, outcome__in=outcomes) | withdrawn, echo=False)
    acts = acts.exclude(pk__in=verdicts.values("result")).order_by("-at")
    latest = list(acts.prefetch_related("commands")[:LATEST])[::-1]
    orders = RepairOrder.objects.filter(cause__in=latest).select_related("repair")
    repairs = {order.cause_id: order.repair for order in orders}
    restores = {version.facts[0].id for version in versions if version.restores}
    by_the_person = _ordered_in_portal(memory, latest)
    steps = []
    for event in latest:
        commands = list(event.commands.all())
        if seen := _SEEN.get((event.op, event.outcome)):
            steps.append(Step(event.at, *seen))
        elif own := by_the_person.get(event.pk):
            steps += [Step(event.at, *own), *answers_to(commands)]
        elif commands:
            action, by = _action(event, repairs.get(event.pk), is_restore=event.pk in restores)
            act, text, otherwise = _REPAIRS[action]
            what = "a part of it" if commands[0].part else "it"
            steps.append(Step(event.at, act, text.format(what) if by else otherwise, by))
            steps += answers_to(commands)
    return steps


def _ordered_in_portal(memory: Memory, events: Sequence[Event]) -> dict[int, tuple[str, str]]:
    """By event. Such an act leaves only an audit entry, just after its order."""
    if not (orders := [event for event in events if event.commands.all()]):
        return {}
    entries = Entry.objects.filter(project_id=memory.project_id, action__in=_IN_THE_PORTAL)
    own = entries.filter(actor="person", ids__memory=str(memory.uid), at__gte=orders[0].at)
    return {
        [order.pk for order in orders if order.at <= entry.at][-1]: _IN_THE_PORTAL[entry.action]
        for entry in own
    }


def _action(event: Event, repair: Repair | None, *, is_restore: bool) -> tuple[str, str]:
    """What was ordered, and by which member if one did."""
    if repair:
        return repair.action, repair.created_by
    if is_restore:  # the memory's own button, which leaves only an audit entry, just before
        entries = Entry.objects.filter(project_id=event.project_id, action="memory.restored")
        own = entries.filter(ids__memory=str(event.memory_id), at__lte=event.at)
        entry = own.order_by("number").last()
        return Repair.Action.RESTORE, entry.actor if entry else ""
    return Repair.Action.CORRECT if event.op in (Op.APPROVE, Op.WRITE) else event.op, ""
