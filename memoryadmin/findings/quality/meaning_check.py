"""Compares a memory's new statements, by meaning, with those that are recalled beside them."""

from collections.abc import Callable, Iterator, Sequence

from django.db.models import Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.decisions.batch import MAX_ADDED, MAX_COMPARED
from memoryadmin.findings.contradictions import are_near_duplicates, contradiction, words_of
from memoryadmin.findings.detectors import KINDS, conflict, duplicate, echo
from memoryadmin.findings.detectors.kind import BY_MEANING, Hit
from memoryadmin.findings.finding_state import replace_occurrences
from memoryadmin.findings.meaning.relations import Relation
from memoryadmin.findings.models import Occurrence
from memoryadmin.findings.quality.statements import (
    Statement,
    statements_of,
    undated_statements_of,
)
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import Layer, Scope, State
from memoryadmin_sdk.parts import FIELD

Related = Callable[[str, Sequence[str]], list[Relation]]

MAX_RIVALS = 5

_OF_PAIRS = (conflict.KIND.name, duplicate.KIND.name, echo.KIND.name)


def pairs_with(memory: Memory, related: Related | None) -> list[Hit]:
    """A pair is judged when the second of its two statements is checked."""
    own = list(filter(_is_comparable, statements_of(memory)))
    since = memory.compared_at
    new = [s for s in own if not (s.part.form and since and s.at <= since)][-MAX_ADDED:]
    others = (s for each in _neighbours(memory) for s in undated_statements_of(each))
    earlier = [*filter(_is_comparable, others)][::-1] if new else []
    numbers = {statement.part.number for statement in new}
    earlier += [statement for statement in own if statement.part.number not in numbers]
    hits: list[Hit] = []
    for ours in new:
        if rivals := [theirs for theirs in earlier if _may_compare(ours, theirs)][-MAX_COMPARED:]:
            found = relations_of(ours.part.text, [theirs.part.text for theirs in rivals], related)
            hits += (h for at, kind in found.items() for h in _hit(kind, ours, _dated(rivals[at])))
        earlier.append(ours)
    return hits


def report_pairs(project: Project, hits: Sequence[Hit]) -> None:
    """Not a pair that the analysis has found by its wording. Call inside `write_lock`."""
    replace_occurrences(project, (), [hit for hit in hits if not _is_known(hit)])


def relations_of(text: str, others: Sequence[str], related: Related | None) -> dict[int, str]:
    """By wording too, since a restore or an inventory has no trace for the analysis to read."""
    worded = [index for index, other in enumerate(others) if contradiction(text, other)]
    found: dict[int, str] = (
        {each.index: each.kind for each in related(text, others)} if related else {}
    )
    return found | dict.fromkeys(worded[-MAX_RIVALS:], conflict.KIND.name)


def _neighbours(memory: Memory) -> QuerySet[Memory]:
    """Newest first. A tenant's or an agent's memories are recalled together if at one address."""
    alike = Memory.objects.filter(subject=memory.subject_id, scope=memory.scope)
    if memory.scope != Scope.USER:
        alike = alike.filter(store=memory.store_id)
        alike = alike if memory.scope == Scope.GLOBAL else alike.filter(address=memory.address)
    elif not memory.subject_id:  # it may be anyone's
        return alike.none()
    # An edited document waits to be checked, but only for its new lines.
    checked = alike.filter(state=State.ACTIVE, layer=Layer.LONG_TERM).exclude(compared_at=None)
    return checked.exclude(pk=memory.pk).order_by("-pk")[:MAX_COMPARED]


def _is_comparable(statement: Statement) -> bool:
    part = statement.part
    return not part.form or part.form == FIELD or (part.is_prose and len(words_of(part.text)) > 1)


def _may_compare(ours: Statement, theirs: Statement) -> bool:
    """Two records' fields may be about two things, as may lines under two headings."""
    one, other = ours.part, theirs.part
    return not one.is_apart_from(other) and (one.is_prose or other.is_prose)


def _dated(statement: Statement) -> Statement:
    exact = statements_of(statement.memory) if statement.part.form else []
    return next((each for each in exact if each.part == statement.part), statement)


def _hit(kind: str, *pair: Statement) -> Iterator[Hit]:
    older, newer = sorted(pair, key=lambda each: (each.at, each.memory.pk, each.part.number))
    memory, texts = newer.memory, (newer.part.text, older.part.text)
    group: tuple[object, ...] = older.memory.uid, older.part.key, memory.uid, newer.part.key
    variant = BY_MEANING
    # What the analysis can find too is grouped as it is there, whichever comes first.
    if kind == conflict.KIND.name and (about := contradiction(*texts)):
        variant, group = "", (memory.subject_id or memory.store_id, *about)
    elif kind == duplicate.KIND.name:
        # Each store may need its own copy, and a short line may well recur.
        is_short = any(each.part.form and not duplicate.is_a_note(each.part) for each in pair)
        if is_short or memory.store_id != older.memory.store_id:
            return
        if are_near_duplicates(*texts):
            variant, group = "", (older.memory.uid, *filter(None, [older.part.key]))
    sides = Hit(kind, group, None, "", newer.at, variant, memory.uid, older.memory.uid)
    yield sides._replace(part=newer.part.key, other_part=older.part.key)


def _is_known(hit: Hit) -> bool:
    one_way = Q(memory=hit.memory, part=hit.part, other=hit.other, other_part=hit.other_part)
    other_way = Q(memory=hit.other, part=hit.other_part, other=hit.memory, other_part=hit.part)
    rows = Occurrence.objects.filter(one_way | other_way, finding__type__in=_OF_PAIRS)
    return rows.filter(KINDS[hit.type].standing).exists()
