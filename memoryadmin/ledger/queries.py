"""Ways to look things up in the ledger, shared by pages and the API."""

import re
from typing import Any
from uuid import UUID

import django_filters
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import Http404

from memoryadmin.accounts.models import Project
from memoryadmin.database.search import matching
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Redirect, Store, Trace
from memoryadmin.ledger.words import TOOK_EFFECT, Kind, Op, Scope, SourceType, State

# Thai, Japanese and Chinese: neither index can find a word within these.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def choices(words: Any) -> list[tuple[str, str]]:
    return [(word.value, word.value.replace("_", " ").capitalize()) for word in words]


class MemoryFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="search", label="Words, a subject or a record id")
    subject = django_filters.CharFilter("subject__external_id")
    tenant = django_filters.CharFilter("subject__tenant")
    store = django_filters.CharFilter("store__name")
    state = django_filters.ChoiceFilter(choices=choices(State), empty_label="Any state")
    source = django_filters.ChoiceFilter(
        "source_type", choices=choices(SourceType), empty_label="Any source"
    )
    scope = django_filters.ChoiceFilter(choices=choices(Scope), empty_label="Any scope")
    kind = django_filters.ChoiceFilter(choices=choices(Kind), empty_label="Any kind")
    created_after = django_filters.IsoDateTimeFilter("created_at", lookup_expr="gt")
    created_before = django_filters.IsoDateTimeFilter("created_at", lookup_expr="lte")
    first_seen_after = django_filters.IsoDateTimeFilter("first_seen_at", lookup_expr="gt")
    first_seen_on = django_filters.DateFilter("first_seen_at", lookup_expr="date")
    age_unknown = django_filters.BooleanFilter("created_at", lookup_expr="isnull")
    has_secret = django_filters.BooleanFilter()
    unused = django_filters.BooleanFilter("last_used_at", lookup_expr="isnull")

    agent = django_filters.CharFilter(method="recalled_by", label="A service that retrieved it")

    def recalled_by(self, memories: QuerySet[Memory], _: str, service: str) -> QuerySet[Memory]:
        reads = Event.objects.filter(memory=OuterRef("uid"), op=Op.READ, trace__service=service)
        return memories.filter(Exists(reads))

    def search(self, memories: QuerySet[Memory], _: str, text: str) -> QuerySet[Memory]:
        by_id = Q(subject__external_id=text) | Q(record_id=text)
        if _UNSPACED_SCRIPT.search(text):
            return memories.filter(Q(content__contains=text) | by_id)
        return memories.filter(Q(pk__in=matching("memory_search", text)) | by_id)


class TraceFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="search", label="A trace id, a user, a thread or a name")
    user = django_filters.CharFilter("user__external_id")
    thread = django_filters.CharFilter("thread")
    day = django_filters.DateFilter("started_at", lookup_expr="date")
    memory = django_filters.UUIDFilter(method="with_memory")
    did = django_filters.ChoiceFilter(
        method="with_op",
        choices=[(Op.WRITE.value, "With a write"), (Op.READ.value, "With a retrieval")],
        empty_label="Any activity",
    )

    def search(self, traces: QuerySet[Trace], _: str, text: str) -> QuerySet[Trace]:
        by_id = Q(otel_id__startswith=text.lower()) | Q(thread__icontains=text)
        return traces.filter(by_id | Q(user__external_id__icontains=text) | Q(name__icontains=text))

    def with_memory(self, traces: QuerySet[Trace], _: str, uid: UUID) -> QuerySet[Trace]:
        return traces.filter(pk__in=Event.objects.filter(memory__uid=uid).values("trace"))

    def with_op(self, traces: QuerySet[Trace], _: str, op: str) -> QuerySet[Trace]:
        return traces.filter(Exists(Event.objects.filter(trace=OuterRef("pk"), op=op)))


def uses(events: QuerySet[Event]) -> QuerySet[Event]:
    return events.filter(op=Op.READ, echo=False)


def writes(events: QuerySet[Event]) -> QuerySet[Event]:
    """Those that reached a store."""
    return events.filter(op=Op.WRITE, outcome__in=TOOK_EFFECT, echo=False)


def find_memory(project: Project, uid: UUID) -> Memory:
    """The memory with this uid, or the one that it proved to be."""
    memories = project.memories.select_related("store", "subject")
    successor = Redirect.objects.filter(uid=uid).values("memory")
    memory = memories.filter(uid=uid).first() or memories.filter(uid__in=successor).first()
    if memory is None:
        raise Http404("No such memory. It may have been erased.")
    return memory


def stores_in_use(stores: QuerySet[Store]) -> QuerySet[Store]:
    """Leaves out provisional stores whose every call turned out to be a named store's."""
    return stores.filter(
        Q(provisional=False)
        | Exists(Memory.objects.filter(store=OuterRef("pk")))
        | Exists(Checkpoint.objects.filter(store=OuterRef("pk")))
    )
