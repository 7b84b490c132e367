from collections.abc import Iterator

from django.db.models import Q

from memoryadmin.database.bulk import select_rows
from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.detectors.kind import Hit, Kind
from memoryadmin.ledger.history import REMOVALS, EventRow
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.stores.commands.repairs import quarantined_parts
from memoryadmin_sdk.parts import is_document, parts_of

KIND = Kind(
    "resurrection",
    "A removed memory was used again",
    {
        str(state): f"It had been {state}, and a later search returned it all the same."
        for state in REMOVALS.values()
    }
    | {"part": "A part of it had been quarantined, and a later read returned that part."},
    "Look for a cache, a search index or another copy of the store that the removal did not reach.",
    is_serious=True,
    advice_by_variant={
        "part": "An old copy of the document may have been put back, as by git checkout. Take an "
        "inventory of the store. If the part is there, it returns to the review queue."
    },
)


def find(batch: Batch) -> Iterator[Hit]:
    yield from _records(batch)
    yield from _parts(batch)


def _parts(batch: Batch) -> Iterator[Hit]:
    reads = [read for read in batch.reads if is_document(read.content or "")]
    uids, ours = {read.memory_id for read in reads}, f"AND op = '{Op.APPROVE}'"
    edited = {uid for (uid,) in select_rows(Event, ["memory_id"], "memory_id", uids, ours)}
    memories = Memory.objects.in_bulk(edited, field_name="uid")
    for read in reads:
        memory = memories.get(read.memory_id)
        if not (memory and read.content != memory.content and (step := batch.step_of(read))):
            continue
        shown, known = (
            {part.key for part in parts_of(text or "")}
            for text in (read.content, batch.text_before(read))
        )
        if not (unexpected := shown - known):
            continue
        for change in quarantined_parts(memory, gone_by=moment(step.row.start_ns)):
            if change.new is not None and change.key in unexpected:
                yield KIND.hit(read, read.memory_id, variant="part", part=change.key)


def _records(batch: Batch) -> Iterator[Hit]:
    for read in batch.reads:
        changes = batch.before(read)
        if not (changes and (removal := changes[-1]).op in REMOVALS):
            continue
        # Other text under the same id is a write that we missed.
        texts = {change.content for change in changes} - {None}
        is_the_same = not texts or read.content is None or read.content in texts
        step = batch.step_of(read)
        if (
            is_the_same
            and step
            and removal.at <= moment(step.row.start_ns)
            and not _was_put_back(removal, read)
        ):
            yield KIND.hit(read, read.memory_id, variant=str(REMOVALS[removal.op]))


def _was_put_back(removal: EventRow, read: EventRow) -> bool:
    """By a write that we allowed or ordered, and have yet to hear the end of."""
    since = Event.objects.filter(memory__uid=read.memory_id, at__range=(removal.at, read.at))
    return since.filter(Q(op=Op.APPROVE) | Q(op=Op.PROPOSE, outcome=Outcome.ALLOWED)).exists()
