"""Removes answers together with what they may quote. A model rewords, so none is only redacted."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryadmin.ledger.models import LegalHold
from memoryadmin.replays.models import Opinion, Replay

OPINION_LIFETIME = timedelta(days=30)


def expired(now: Any) -> list[QuerySet[Any]]:
    """A legal hold keeps spans, and so the answers about them."""
    is_held = Exists(LegalHold.objects.filter(project=OuterRef("project")))
    return [
        Replay.objects.filter(Q(trace__kept_since=None) | Q(call_trace__kept_since=None)),
        Opinion.objects.filter(had_spans=True, trace__kept_since=None),
        Opinion.objects.filter(~is_held, created_at__lt=now - OPINION_LIFETIME),
    ]


def forget_answers_about(document: UUID) -> None:
    """For the erasure of some of its parts."""
    Replay.objects.filter(memory__uid=document).delete()
    Opinion.objects.filter(Q(memory_id=document) | Q(other_id=document)).delete()


def forget_answers_in(traces: Collection[int]) -> None:
    """For runs that stay, but lose the erased parts of a document that they read."""
    Replay.objects.filter(Q(trace__in=traces) | Q(call_trace__in=traces)).delete()
    Opinion.objects.filter(trace__in=traces).delete()
