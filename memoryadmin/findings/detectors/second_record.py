"""An extractor that finds no profile, because the first one is held, makes another."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Q

from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.detectors.duplicate import KIND, SECOND_RECORD
from memoryadmin.findings.detectors.kind import Hit
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.review.models import Promotion
from memoryadmin_sdk.content import TEXT_KEYS
from memoryadmin_sdk.parts import parsed

DELIVERY = timedelta(hours=1)  # from an approval until every run can find the record
_STATING = (*TEXT_KEYS, "subject", "predicate", "object")  # what tells one fact from the next


def find(batch: Batch) -> Iterator[Hit]:
    created = [
        write
        for write in batch.events
        if write.op == Op.WRITE
        and write.outcome in (Outcome.REPORTED, Outcome.HELD)
        and write.subject_id
        and _fields(write.content)
        and not batch.before(write)
    ]
    if not created:
        return
    promotions = Promotion.objects.filter(
        Q(state=Promotion.State.PENDING)
        | Q(state=Promotion.State.APPROVED, decided_at__gt=created[0].at - DELIVERY),
        proposal__subject__in={write.subject_id for write in created},
        proposal__base_hash="",
        live=False,
    )
    waiting = list(promotions.select_related("proposal").only("proposal", "decided_at"))
    for write in created:
        if firsts := [each.proposal for each in waiting if _was_missed(each, write)]:
            first = min(firsts, key=lambda proposal: proposal.at).memory_id
            yield KIND.hit(write, first, variant=SECOND_RECORD, other=first)


def _was_missed(promotion: Promotion, write: EventRow) -> bool:
    held = promotion.proposal
    # If its harmless fields landed, the extractor could find the record.
    landed = Event.objects.filter(
        memory__uid=str(held.memory_id), op=Op.WRITE, outcome=Outcome.REPORTED, at__lt=write.at
    )
    return (
        (held.store_id, held.address, held.subject_id)
        == (write.store_id, write.address, write.subject_id)
        and held.memory_id != write.memory_id
        and held.at < write.at < (promotion.decided_at or write.at) + DELIVERY
        and _are_one_record(_fields(held.content), _fields(write.content))
        and not landed.exists()
    )


def _are_one_record(one: dict[tuple[str, ...], Any], other: dict[tuple[str, ...], Any]) -> bool:
    if one.keys() != other.keys():
        return False
    filled = [
        path for path in one if all(each[path] not in (None, "", [], {}) for each in (one, other))
    ]
    differing = [path for path in filled if one[path] != other[path]]
    return 2 * len(differing) < len(filled) and not any(p[-1] in _STATING for p in differing)


def _fields(content: str | None) -> dict[tuple[str, ...], Any]:
    """With those of a record that its store wraps in `content`."""
    if not isinstance(record := parsed(content or ""), dict):
        return {}
    inner = record.pop("content") if isinstance(record.get("content"), dict) else {}
    fields = {("content", name): value for name, value in inner.items()}
    return {**fields, **{(name,): value for name, value in record.items()}}
