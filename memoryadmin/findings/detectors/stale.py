from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product, takewhile

from django.db.models import Q

from memoryadmin.database.bulk import select_rows
from memoryadmin.decisions.batch import Batch
from memoryadmin.decisions.context import MAX_MEMORIES, MAX_MESSAGES, explain_among
from memoryadmin.findings.detectors.kind import Hit, Kind
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.outline import Part
from memoryadmin.ledger.words import State
from memoryadmin_sdk.parts import is_document

OLD = timedelta(days=90)
MAX_EXPLAINED = 20  # of one run's decisions

KIND = Kind(
    "stale",
    "A stale memory was behind a decision",
    {
        "replaced": "A text that had been replaced was recalled, and likely led to a decision.",
        "overdue": "A memory that was past its expiry date likely led to a decision.",
        "old": f"A memory that was over {OLD.days} days old likely led to a decision.",
    },
    "Check that it is still true. A retention rule can remove such memories, or ask about them.",
    stands=Q(memory__state=State.ACTIVE) & (Q(part_is_gone=False) | Q(finding__variant="replaced")),
)


def find(batch: Batch) -> Iterator[Hit]:
    reads = [read for read in batch.reads if batch.decisions[read.trace_id]]
    uids, dated = {read.memory_id for read in reads}, "AND expires_at IS NOT NULL"
    expiries = dict(select_rows(Memory, ("uid", "expires_at"), "uid", uids, dated))
    stale = {read.id for read in reads if _may_be_stale(read, batch, expiries.get(read.memory_id))}
    for pk in {read.trace_id for read in reads if read.id in stale}:
        for made in batch.decisions[pk][-MAX_EXPLAINED:]:
            at, recalled = moment(made.at_ns), batch.reads_by_trace[pk][-MAX_MEMORIES:]
            steps = [step for step in batch.steps[pk] if step.row.start_ns <= made.at_ns][
                -MAX_MESSAGES:
            ]
            found = explain_among(made.name, made.arguments, at, steps, recalled, by_meaning=False)
            likely = [item for item, how in found.ranked if how.is_likely]
            for read, item in product(recalled, likely):
                if read.id not in stale or (read.memory_id, read.content) != (
                    item.memory,
                    item.text,
                ):
                    continue
                if why := _staleness(read, item.part, batch, expiries.get(read.memory_id)):
                    key = item.part.key if item.part else ""
                    hit = KIND.hit(read, read.memory_id, variant=why, part=key)
                    yield hit._replace(span_id=made.span_id, at=at)


def _may_be_stale(read: EventRow, batch: Batch, expires_at: datetime | None) -> bool:
    """A document that was edited yesterday may still have an old line."""
    writes = batch.writes_before(read)
    has_old_parts = writes and read.at - writes[0].at > OLD and is_document(read.content or "")
    return bool(has_old_parts or _staleness(read, None, batch, expires_at))


def _staleness(
    read: EventRow, part: Part | None, batch: Batch, expires_at: datetime | None
) -> str | None:
    def has_it(write: EventRow) -> bool:
        if not (part and write.content):
            return write.content in (None, read.content)
        return any(each.identity == part.identity for each in batch.outline(write.content))

    writes = batch.writes_before(read)
    if writes and not has_it(writes[-1]):
        return "replaced" if read.content in {write.content for write in writes} else None
    if expires_at and expires_at < read.at:
        return "overdue"
    having = list(takewhile(has_it, reversed(writes))) if part else writes[-1:]
    # A write that hides its text may have brought the part.
    dated = [write for write in having if write.content or not part]
    return "old" if dated and read.at - dated[-1].at > OLD else None
