"""What can be wrong with a memory, as filters. The quality page counts with the lists' own."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import django_filters
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.detectors.stale import OLD
from memoryadmin.findings.models import Finding, Occurrence
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.queries import MemoryFilter
from memoryadmin.ledger.words import Layer, State

_WHOLE = {"memory": Q(part=""), "other": Q(other_part="")}


class Flaw(NamedTuple):
    label: str
    meaning: str
    types: tuple[str, ...] = ()  # of the open findings that show it
    sides: Mapping[str, Q] = {"memory": Q()}  # of their occurrences, each with a condition
    otherwise: Callable[[], Q] = Q


def _is_older(side: str, opposite: str) -> Q:
    """Only if we know when both were written."""
    return Q((f"{side}__written_at__lt", F(f"{opposite}__written_at")), *_WHOLE.values())


def _is_old() -> Q:
    now = timezone.now()
    # From midnight, so that a figure and the list that it opens agree.
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return Q(version_at__lt=midnight - OLD + timedelta(1)) | Q(expires_at__lt=now)


FLAWS = {
    "unsupported": Flaw(
        "Unsupported", "The conversation does not appear to bear the memory out.", ("unsupported",)
    ),
    "conflicting": Flaw(
        "Conflicting",
        "The memory appears to contradict another, or the application's record.",
        ("conflict",),
        {"memory": Q(), "other": Q()},
    ),
    "outdated": Flaw(
        "Outdated",
        "The memory is the older of two that conflict.",
        ("conflict",),
        {"memory": _is_older("memory", "other"), "other": _is_older("other", "memory")},
    ),
    "duplicated": Flaw("Duplicated", "The memory repeats an earlier one.", ("duplicate", "echo")),
    "stale": Flaw(
        "Stale",
        f"The memory is past its expiry date, or has not changed for {OLD.days} days.",
        otherwise=_is_old,
    ),
    "unused": Flaw(
        "Never used", "No trace shows the memory being used.", otherwise=lambda: Q(use_count=0)
    ),
}


def recallable(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    return memories.filter(state=State.ACTIVE, layer=Layer.LONG_TERM)


def is_flawed(name: str, *, in_parts: bool = True) -> Q:
    """Without `in_parts`, a document with one flawed line is left out."""
    flaw, shown = FLAWS[name], []
    for type_ in flaw.types:
        open_ones = Occurrence.objects.filter(
            finding__type=type_, finding__state=Finding.State.OPEN
        )
        for side, condition in flaw.sides.items():
            whole = Q() if in_parts else _WHOLE[side]
            shown.append(open_ones.filter(KINDS[type_].standing, condition, whole).values(side))
    return Q(uid__in=shown[0].union(*shown[1:])) if shown else flaw.otherwise()


class FlawFilter(MemoryFilter):
    flaw = django_filters.ChoiceFilter(
        method="with_flaw",
        choices=[(name, flaw.label) for name, flaw in FLAWS.items()],
        empty_label="Any quality",
    )
    q = django_filters.CharFilter(method="search", label="Words, a subject or a record id")  # last

    def __init__(self, *args: Any, in_parts: bool = True, **options: Any) -> None:
        super().__init__(*args, **options)
        self._in_parts = in_parts

    def with_flaw(self, memories: QuerySet[Memory], _: str, name: str) -> QuerySet[Memory]:
        return recallable(memories).filter(is_flawed(name, in_parts=self._in_parts))
