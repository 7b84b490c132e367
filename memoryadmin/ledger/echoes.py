"""When two instrumentations report one call, one report counts and the other is its echo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Protocol, TypeVar

from memoryadmin.ledger.ancestry import Family, Person
from memoryadmin.ledger.observations import MemoryEvent, StoreName
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin_sdk.parts import is_document


class Report(Protocol):
    event: MemoryEvent
    store: StoreName
    span_id: str
    subject: Person | None


R = TypeVar("R", bound=Report)


def find_echoes(family: Family, reports: Sequence[R]) -> dict[R, R]:
    """Each echo, with the report that it repeats."""
    by_span: dict[str, list[R]] = defaultdict(list)
    for report in reports:
        by_span[report.span_id].append(report)
    if len(by_span) < 2:
        return {}
    echoes = dict(_nested(family, by_span))
    unrepeated = [group for group in by_span.values() if group[0] not in echoes]
    return echoes | dict(_side_by_side(family, unrepeated)) | dict(_listed_in_prompt(reports))


def _nested(family: Family, by_span: dict[str, list[R]]) -> Iterator[tuple[R, R]]:
    """Where a tool's span wraps the store's own span of the call, the inner one knows more.

    Unless it is blank, as the span that an MCP client nests in the tool's.
    """
    for span_id, inner in by_span.items():
        for ancestor in family.line(span_id):
            if ancestor.span_id != span_id and (outer := by_span.get(ancestor.span_id)):
                is_blank = _is_blank(inner[0]) and not family.spans[span_id].failed
                yield from _pairs(inner, outer) if is_blank else _pairs(outer, inner)


def _is_blank(report: Report) -> bool:
    event = report.event
    is_unanswered = report.store.provisional and event.outcome == Outcome.FAILED
    return is_unanswered and event.content is None and not event.record_id


def _listed_in_prompt(reports: Sequence[R]) -> Iterator[tuple[R, R]]:
    """A record that a prompt lists is the one that the store's own span names."""
    for echo in reports:
        if echo.event.op == Op.LIST:
            named = (r for r in reports if not r.store.provisional and r is not echo)
            if original := next((r for r in named if _same_id(echo.event, r.event)), None):
                yield echo, original


def _side_by_side(family: Family, groups: list[list[R]]) -> Iterator[tuple[R, R]]:
    """Spans of one tool call that are not nested: the same call id, or the same work at once."""
    alike: dict[object, list[list[R]]] = defaultdict(list)
    for group in groups:
        first = group[0].event
        if group[0].store.provisional or first.call_id:
            alike[first.op, first.content, first.record_id if first.op == Op.DELETE else ""].append(
                group
            )

    for candidates in (found for found in alike.values() if len(found) > 1):
        candidates.sort(
            key=lambda group: (family.spans[group[0].span_id].start_ns, group[0].span_id)
        )
        for one, other in pairwise(candidates):
            ids = {one[0].event.call_id, other[0].event.call_id}
            overlap = family.spans[other[0].span_id].start_ns < family.spans[one[0].span_id].end_ns
            if (len(ids) == 1) if "" not in ids else overlap:
                # The later one counts, unless it knows less.
                echoes, originals = sorted((one, other), key=_knowledge)
                if one[0].subject == other[0].subject:
                    yield from _pairs(echoes, originals)


def _knowledge(group: list[R]) -> tuple[bool, bool, int]:
    first = group[0]
    return first.event.outcome != Outcome.FAILED, not first.store.provisional, len(group)


def _pairs(echoes: list[R], originals: list[R]) -> Iterator[tuple[R, R]]:
    """The surest matches are made first. Only a search or a document has several echoes."""
    left = {echo: [r for r in originals if _may_repeat(echo, r)] for echo in echoes}
    taken: set[R] = set()
    for fits in (_same_id, _same_content, _could_be_same):
        for echo, candidates in list(left.items()):
            free = (r for r in candidates if r.event.op == echo.event.op and r not in taken)
            if original := next((r for r in free if fits(echo.event, r.event)), None):
                taken.add(original)
                del left[echo]
                yield echo, original
    for echo, candidates in left.items():
        if original := next((r for r in candidates if _includes(r, echo)), None):
            yield echo, original


def _includes(original: Report, echo: Report) -> bool:
    # A tool may dress up what it found, but all its results come from the inner search.
    if echo.event.op == Op.READ:
        return original.event.op == Op.SEARCH
    # A tool's lines are one edit of the store's document, even those that the gate held.
    event = original.event
    is_edit = event.op == Op.WRITE and bool(event.patch or is_document(event.content or ""))
    is_line = echo.event.op == Op.WRITE and not echo.event.record_id
    return is_edit and is_line and echo.store.provisional and not original.store.provisional


def _may_repeat(echo: Report, original: Report) -> bool:
    return echo.store.provisional or echo.store == original.store


def _same_id(one: MemoryEvent, other: MemoryEvent) -> bool:
    return bool(one.record_id) and one.record_id == other.record_id


def _same_content(one: MemoryEvent, other: MemoryEvent) -> bool:
    return one.content is not None and one.content == other.content


def _could_be_same(one: MemoryEvent, other: MemoryEvent) -> bool:
    return not (one.record_id and other.record_id)
