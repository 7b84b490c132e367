"""Which run is the turn before another, and which runs a user could have corrected."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db.models import (
    Case,
    DateTimeField,
    Exists,
    ExpressionWrapper,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Coalesce, NullIf

from memoryadmin.database.bulk import chunks
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.models import Span, Trace
from memoryadmin.ledger.words import Role

PAUSE = timedelta(hours=24)  # the longest between two turns that no thread joins

_START = OuterRef("started_at")


def turns_before(trace_pks: Collection[int]) -> dict[int, int | None]:
    earlier = _turns().filter(started_at__lt=_START).order_by("-started_at", "-otel_id")
    before = _nearest(earlier, Q(started_at__gte=_shifted(-PAUSE)))
    return dict(Trace.objects.filter(pk__in=trace_pks).values_list("pk", before))


def answered(trace_pks: Collection[int]) -> set[int]:
    """The turns after which we could read another message of the user's.

    After any other, a correction could not have been seen, so its absence says nothing.
    """
    has_request = Exists(Decision.objects.filter(trace=OuterRef("pk")).exclude(request=""))
    later = Trace.objects.filter(has_request, started_at__gt=_START, serves_several=False)
    after = _nearest(later.order_by("started_at"), Q(started_at__lte=_shifted(PAUSE)))
    turns = _turns().values_list("pk", after)
    found = set[int]()
    for some in chunks(trace_pks):
        next_turns = {pk: then for pk, then in turns.filter(pk__in=some) if then}
        # The user's next message may go on with another thread, and correct that one.
        before = turns_before({*next_turns.values()})
        found.update(pk for pk, then in next_turns.items() if before.get(then) == pk)
    return found


def _turns() -> QuerySet[Trace]:
    """Not background work, nor a trace that only reads or saves something."""
    has_agent = Exists(Span.objects.filter(trace=OuterRef("pk"), role__in=(Role.AGENT, Role.MODEL)))
    served = Trace.objects.filter(origin__isnull=True, serves_several=False)
    return served.filter(has_agent).exclude(kept_since=None)


def _nearest(runs: QuerySet[Trace], is_soon: Q) -> Coalesce:
    """The first of these in the thread, unless it is another person's. Or else the person's own."""
    thread = NullIf(OuterRef("thread"), Value(""), output_field=TextField())
    is_theirs = Q(user=None) | Q(user=Coalesce(OuterRef("user"), "user"))
    in_thread = runs.filter(project=OuterRef("project"), thread=thread)
    of_person = runs.filter(is_soon, user=OuterRef("user"), service=OuterRef("service"))
    return Coalesce(
        Subquery(in_thread.values(theirs=Case(When(is_theirs, then="pk")))[:1]),
        Subquery(of_person.values("pk")[:1]),
    )


def _shifted(by: timedelta) -> "ExpressionWrapper[Any]":
    return ExpressionWrapper(_START + by, DateTimeField())
