"""What memory adds to prompts, and what is kept for nothing."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum
from django.db.models.functions import Coalesce, Length

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.queries import uses
from memoryadmin.ledger.words import Op, Outcome, State

CHARACTERS_A_TOKEN = 4
TOP = 10
GROUPS = {"agent": "trace__service", "store": "store__name", "memory": "memory"}


class Cost(NamedTuple):
    name: str
    retrievals: int
    tokens: int


def tokens_by(group: str, project: Project, since: datetime) -> list[Cost]:
    """An estimate, counted once for each retrieval. The costliest first."""
    reads = uses(project.events.filter(at__gte=since)).values_list(GROUPS[group])
    sums = reads.annotate(count=Count("pk"), size=Coalesce(Sum(Length("content")), 0))
    return [
        Cost(str(name), count, round(size / CHARACTERS_A_TOKEN))
        for name, count, size in sums.order_by("-size")[:TOP]
        if name
    ]


def tokens_in_all(project: Project, since: datetime) -> int:
    size = uses(project.events.filter(at__gte=since)).aggregate(size=Sum(Length("content")))["size"]
    return round((size or 0) / CHARACTERS_A_TOKEN)


def never_used(project: Project) -> QuerySet[Memory]:
    return project.memories.filter(state=State.ACTIVE, last_used_at=None)


def searches(project: Project, since: datetime) -> QuerySet[Event]:
    return project.events.filter(op=Op.SEARCH, outcome=Outcome.REPORTED, echo=False, at__gte=since)


def empty_searches(project: Project, since: datetime) -> QuerySet[Event]:
    """Those whose span shows no result, whether it found none or hides them."""
    hits = Event.objects.filter(trace=OuterRef("trace"), span_id=OuterRef("span_id"), op=Op.READ)
    return searches(project, since).exclude(trace=None).filter(~Exists(hits))
