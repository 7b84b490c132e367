from collections.abc import Iterator
from uuid import UUID

from django.db.models import Q

from memoryadmin.investigate.batch import Batch, Seen
from memoryadmin.investigate.claims import are_near_duplicates, words_of
from memoryadmin.investigate.findings.kind import Hit, Kind
from memoryadmin.investigate.models import Occurrence
from memoryadmin.ledger.words import SourceType, State
from memoryadmin.provenance.context import candidates

KIND = Kind(
    "echo",
    "Recalled text was saved again",
    {"": "The agent recalled a memory and saved it as a new one, though nobody had said it again."},
    "Remove the copies, and keep recalled text away from whatever extracts memories.",
    other="A copy of",
    stands=Q(memory__state=State.ACTIVE),
)


def find(batch: Batch) -> Iterator[Hit]:
    originals: dict[UUID, UUID] = {}
    for write in batch.writes:
        if (read := _recalled_as(write, batch)) and not _was_said_again(write, batch):
            original = originals.get(read.memory_id) or _original_of(read.memory_id)
            originals[write.memory_id] = originals[read.memory_id] = original
            yield KIND.hit(write, original, other=original)


def _recalled_as(write: Seen, batch: Batch) -> Seen | None:
    # Without ids, every copy of a text is one memory to us.
    others = (
        read
        for read in batch.reads_by_trace.get(write.trace_id, ())
        if read.at <= write.at and (read.memory_id != write.memory_id or not write.record_id)
    )
    return next(
        (r for r in others if are_near_duplicates(write.content or "", r.content or "")), None
    )


def _was_said_again(write: Seen, batch: Batch) -> bool:
    wanted = words_of(write.content or "")
    said = (
        s.message for step in batch.steps[write.trace_id] for s in step.said() if s.at <= write.at
    )
    return any(
        message.type == SourceType.USER_MESSAGE
        and not message.text.rstrip().endswith("?")
        and len(wanted & words_of(message.text)) >= 0.6 * len(wanted)
        for message in candidates(said)
    )


def _original_of(uid: UUID) -> UUID:
    known = Occurrence.objects.filter(memory__uid=uid, finding__type=KIND.name).first()
    return known.other_id if known and known.other_id else uid
