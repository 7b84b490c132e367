from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q

from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.contradictions import words_of
from memoryadmin.findings.detectors.duplicate import alike
from memoryadmin.findings.detectors.kind import Hit, Kind
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.words import Op, State

SEARCHES = 3
INDEXING = timedelta(seconds=30)  # which a store may take

KIND = Kind(
    "unfound",
    "A write was never found again",
    {"": f"At least {SEARCHES} searches used words from this memory, but none found it."},
    "Check that writes and searches use the same namespace, user id and index.",
    at_least=SEARCHES,
    stands=Q(memory__state=State.ACTIVE, memory__use_count=0),
)


def find(batch: Batch) -> Iterator[Hit]:
    fruitful = {(read.trace_id, read.span_id) for read in batch.reads}
    for search in (event for event in batch.events if event.op == Op.SEARCH):
        theirs = batch.memories_of(search.subject_id)
        unused = [m for m in theirs if not m.use_count and m.store_id == search.store_id]
        wanted = words_of(search.content or "")
        # A search that found others may have ranked it too low, unless it asked for just this.
        enough = len(wanted) if (search.trace_id, search.span_id) in fruitful else len(wanted) / 2
        sought = alike(search.content or "", unused) if wanted else []
        missed = {
            memory: part
            for memory in sought
            for part in batch.outline(memory.content)
            if len(wanted & words_of(part.text)) >= enough
        }
        if not (missed and _shows_results(search, batch)):
            continue
        keys = {memory.id: part.key for memory, part in missed.items()}
        for memory in batch.in_full(list(missed)):
            if memory.written_at and memory.written_at + INDEXING < search.at:
                yield KIND.hit(search, memory.uid, memory=memory.uid, part=keys[memory.pk])


def _shows_results(search: EventRow, batch: Batch) -> bool:
    """A span that hides its content is no sign of an empty result."""
    if not (step := batch.step_of(search)):
        return False
    if step.call:
        return step.call.result is not None
    attributes = step.span.attributes
    return (
        "gen_ai.memory.records" in attributes or attributes.get("gen_ai.memory.record.count") == 0
    )
