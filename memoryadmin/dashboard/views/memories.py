from collections import Counter
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Max, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.diffs import word_diff
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate
from memoryadmin.dashboard import charts
from memoryadmin.dashboard.links import link, linked_filters
from memoryadmin.dashboard.memory_history import LATEST, history_steps, moved_by
from memoryadmin.database.totals import total
from memoryadmin.findings.flaws import FlawFilter
from memoryadmin.findings.models import Finding, Occurrence
from memoryadmin.ledger.blame import Blamed, blame
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.models import Event, Memory, Subject, Trace
from memoryadmin.ledger.owned_facts import contradicted
from memoryadmin.ledger.queries import find_memory, uses
from memoryadmin.ledger.words import State
from memoryadmin.review.judge import judgement_of
from memoryadmin.review.models import Judgement, Promotion
from memoryadmin.review.steps import trace_of
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import live_copies
from memoryadmin.stores.commands.repairs import check_restorable, quarantined_parts
from memoryadmin_sdk.parts import changes_between, spelt

MAX_VERSIONS, MAX_PARTS = 50, 2000
CHARTED_USES = 2000
COLUMNS = {
    "Memory": "uid",
    "Text": "content",
    "Person": "subject__external_id",
    "Tenant": "subject__tenant",
    "Store": "store__name",
    "Record": "record_id",
    "State": "state",
    "Source": "source_type",
    "Source is inferred": "source_inferred",
    "Support (inferred)": "support",
    "Release": "release",
    "Created": "created_at",
    "Last used": "last_used_at",
    "Uses": "use_count",
}
_ORDERS = {"old": ["first_seen_at"], "used": ["-use_count", "-first_seen_at"]}
_IN_THE_FORM = {"q", "state", "source", "scope", "kind", "flaw", "order", "page"}


class VersionRow(NamedTuple):
    version: Version
    diff: list[tuple[str, str]]
    trace: Trace | None
    promotion: Promotion | None


@page(GET=Permission.VIEW)
def memories(request: PageRequest) -> HttpResponse:
    rows = request.project.memories.select_related("store", "subject")
    filters = FlawFilter(request.GET, rows)
    order = request.GET.get("order", "")
    ordered = filters.qs.order_by(*_ORDERS.get(order, ["-first_seen_at"]))
    is_filtered = any(request.GET.get(name) for name in filters.filters)
    context = {
        "form": filters.form,
        "order": order,
        "is_filtered": is_filtered,
        "page": paginate(request, ordered, columns=COLUMNS),
        "total": 0 if is_filtered else total(request.project.pk, "memories"),
        "linked_filters": linked_filters(filters, _IN_THE_FORM),
    }
    return render(request, "dashboard/memories.html", context)


@page(GET=Permission.VIEW)
def memory(request: PageRequest, uid: UUID) -> HttpResponse:
    project = request.project
    memory = find_memory(project, uid)
    if memory.uid != uid:
        return redirect("memory", project.slug, memory.uid)
    history = history_of(memory)
    shown = _with_links(memory, history.versions if history else [])
    reads = uses(memory.events.order_by("-at"))
    by_day = Counter(at.date() for at in reads.values_list("at", flat=True)[:CHARTED_USES])
    parts = blame(memory, history)
    wanted = next((n for n, p in enumerate(parts) if p.part.key == request.GET.get("part")), 0)
    skipped = wanted - wanted % MAX_PARTS
    naming = Occurrence.objects.filter(Q(memory=memory) | Q(other=memory))
    current = next((row for row in shown if history and row.version is history.current), None)
    trace, judgement = _grounds(memory, current)
    commands = list(Command.objects.filter(cause__memory=memory).order_by("-pk")[:5])
    context: dict[str, Any] = {
        "memory": memory,
        "parts": _with_authors(parts[skipped : skipped + MAX_PARTS]),
        "parts_skipped": skipped,
        "part_count": len(parts),
        "quarantined_parts": quarantined_parts(memory) if memory.state == State.ACTIVE else [],
        "current": current,
        "trace": trace,
        "judgement": judgement,
        "steps": history_steps(memory, history),
        "is_cut": bool(history and len(history.versions) > LATEST),
        "facts": _owned_facts(memory),
        "commands": commands,
        "move": _move_away(memory, commands),
        "unrestorable": _obstacle_to_restore(memory) if memory.state == State.QUARANTINED else "",
        "use_count": reads.count() if memory.use_count <= CHARTED_USES else None,
        "findings": Finding.objects.filter(state="open", pk__in=naming.values("finding"))[:5],
        "keeping": memory.retention_overrides.first(),
        "is_enforced": _restriction_is_enforced(memory),
        "versions": shown,
        "earlier": len(history.versions) - len(shown) if history else 0,
        "heard_at": memory.store.copies.aggregate(at=Max("heard_at"))["at"],
        "usage": charts.daily(by_day, 60, lambda d: link("uses", project, day=d, memory=uid)),
        "charted": CHARTED_USES if memory.use_count > CHARTED_USES else None,
        "uses": _latest(reads),
    }
    return render(request, "dashboard/memory.html", context)


def _grounds(memory: Memory, current: VersionRow | None) -> tuple[Trace | None, Judgement | None]:
    """A text that a reviewer moved here was written and judged under the memory that it left."""
    if not current:
        return None, None
    is_first = (current.version.restores or current.version).number == 1
    if is_first and (moved := moved_by(memory)):
        return trace_of(moved), Judgement.objects.filter(write=moved.proposal_id).first()
    return current.trace, judgement_of(current.version)


def _move_away(memory: Memory, commands: list[Command]) -> Command | None:
    """The move to fewer people, if that is why nothing is left here."""
    is_empty = memory.state in (State.REJECTED, State.DELETED)
    is_moved = commands and commands[0].kind == Command.Kind.MOVE
    cause = commands[0].cause if is_empty and is_moved else None
    is_last_word = cause and (memory.state == State.DELETED or cause.at == memory.evidence_at)
    return commands[0] if is_last_word else None


def _obstacle_to_restore(memory: Memory) -> str:
    try:
        check_restorable(memory)
    except Refused as refusal:
        return str(refusal)
    return ""


def _with_authors(parts: list[Blamed]) -> list[tuple[Blamed, Subject | None, Trace | None]]:
    authors = Subject.objects.in_bulk({part.author_id for part in parts})
    traces = Trace.objects.in_bulk({part.version.trace_id for part in parts})
    return [(p, authors.get(p.author_id), traces.get(p.version.trace_id)) for p in parts]


def _latest(reads: QuerySet[Event]) -> list[Event]:
    """Among the last to arrive, which the index finds without sorting them all."""
    recent = reads.select_related("trace", "user")[:30]
    return sorted(recent, key=lambda read: read.at, reverse=True)[:10]


def _restriction_is_enforced(memory: Memory) -> bool:
    copies = live_copies(memory.store)
    return bool(copies) and all(StoreReplica.Ability.RESTRICT in copy.abilities for copy in copies)


def _owned_facts(memory: Memory) -> list[tuple[str, str]]:
    """The parts of the application's record that this memory contradicts."""
    facts = dict(memory.subject.facts.values_list("name", "value")) if memory.subject else {}
    return [(name, facts[name]) for name in contradicted(memory.content, facts)]


def _with_links(memory: Memory, versions: list[Version]) -> list[VersionRow]:
    """The latest versions, newest first, each beside the content that was in the store before."""
    latest = versions[-MAX_VERSIONS:]
    traces = Trace.objects.in_bulk({version.trace_id for version in latest})
    held = Promotion.objects.filter(proposal__memory__uid=memory.uid)
    promotions = {promotion.proposal_id: promotion for promotion in held.defer("exact_write")}
    before = next((v.content for v in reversed(versions[:-MAX_VERSIONS]) if v.number), None)
    shown = []
    for version in latest:
        content = version.content or ""
        diff = _diff(before, content)
        told_by = (fact.id for fact in version.told_by)
        promotion = next((promotions[pk] for pk in told_by if pk in promotions), None)
        shown.append(VersionRow(version, diff, traces.get(version.trace_id), promotion))
        before = content if version.number else before
    return shown[::-1]


def _diff(before: str | None, content: str) -> list[tuple[str, str]]:
    """Of a document, only the parts that changed."""
    if not (before and content):
        return [("same", content)]
    changes = changes_between(before, content)
    if changes == [] and before != content and before.split() == content.split():
        return [("same", "(only blank lines or spacing changed)")]
    if not changes:
        return word_diff(before, content)
    runs = []
    for change in changes:
        old, new = ("" if side is None else spelt(side) for side in (change.old, change.new))
        runs += [("same", f"{change.name}: ")] * bool(change.name)
        runs += [*word_diff(old, new), ("same", "\n")]
    return runs[:-1]
