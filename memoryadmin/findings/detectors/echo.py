from collections.abc import Iterator
from functools import cache
from itertools import islice
from uuid import UUID

from memoryadmin.decisions.batch import MAX_COMPARED, Batch
from memoryadmin.findings.contradictions import are_near_duplicates, is_copy, words_of
from memoryadmin.findings.detectors.duplicate import is_a_note
from memoryadmin.findings.detectors.kind import MEMORY_IS_UNCHANGED, Hit, Kind
from memoryadmin.findings.models import Occurrence
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.words import SourceType
from memoryadmin.provenance.context import candidates
from memoryadmin.provenance.runs import Step
from memoryadmin_sdk.parts import is_document, spelt

KIND = Kind(
    "echo",
    "Recalled text was saved again",
    {"": "The agent recalled a memory and saved it as a new one, though nobody had said it again."},
    "Remove the copies, and keep recalled text away from whatever extracts memories.",
    other="A copy of",
    stands=MEMORY_IS_UNCHANGED,
)


def find(batch: Batch) -> Iterator[Hit]:
    originals: dict[UUID, UUID] = {}
    stated = cache(lambda trace: _stated_by_the_user(batch.steps[trace]))
    for write in batch.writes:
        for text, key, read, theirs in _recalled(write, batch):
            wanted = words_of(text)
            if any(len(wanted & said) >= 0.6 * len(wanted) for said in stated(write.trace_id)):
                continue
            if key:
                where = {"other": read.memory_id, "part": key, "other_part": theirs}
                yield KIND.hit(write, read.memory_id, *filter(None, [theirs]), **where)
            else:
                original = originals.get(read.memory_id) or _original_of(read.memory_id)
                originals[write.memory_id] = originals[read.memory_id] = original
                yield KIND.hit(write, original, other=original)


def _recalled(write: EventRow, batch: Batch) -> Iterator[tuple[str, str, EventRow, str]]:
    """Each text that it repeats, with that part's key, the read, and the key of the read's part."""
    text = write.content or ""
    # Without ids, every copy of a sentence is one memory to us. A document is saved over itself.
    may_be_own = not (write.record_id or is_document(text))
    reads = [
        read
        for read in batch.reads_by_trace.get(write.trace_id, ())[:MAX_COMPARED]
        if read.at <= write.at and (read.memory_id != write.memory_id or may_be_own)
    ]
    if not batch.is_edit(write):
        copied = (read for read in reads if is_copy(text, read.content or ""))
        said = " ".join(spelt(part.value) for part in batch.outline(text)) if reads else ""
        yield from ((said, "", read, "") for read in islice(copied, 1))
        return
    for part in filter(is_a_note, batch.added_by(write)):
        repeated = (
            (part.text, part.key, read, theirs.key)
            for read in reads
            for theirs in batch.outline(read.content or "")
            if theirs.is_prose and are_near_duplicates(part.text, theirs.text)
        )
        yield from islice(repeated, 1)


def _stated_by_the_user(steps: list[Step]) -> list[frozenset[str]]:
    return [
        words_of(message.text)
        for message in candidates(message for step in steps for message in step.inputs)
        if message.type == SourceType.USER_MESSAGE and not message.text.rstrip().endswith("?")
    ]


def _original_of(uid: UUID) -> UUID:
    known = Occurrence.objects.filter(memory__uid=uid, part="", finding__type=KIND.name).first()
    return known.other_id if known and known.other_id else uid
