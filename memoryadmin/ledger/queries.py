"""Ways to look things up in the ledger, shared by pages and the API."""

import re
from datetime import UTC, date, datetime, time
from typing import Any
from uuid import UUID

import django_filters
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum
from django.http import Http404

from memoryadmin.accounts.models import Project
from memoryadmin.core.datetime_fields import MomentFilter
from memoryadmin.database.models import Total
from memoryadmin.database.rollups import NO_DAY
from memoryadmin.database.search import any_of, search
from memoryadmin.ledger.models import Event, Memory, Redirect, Store, Subject, Trace
from memoryadmin.ledger.words import Kind, Layer, Op, Scope, SourceType, State

MAX_USERS = 100  # whose ids are like the text that traces are searched for

# Thai, Japanese and Chinese: neither index can find a word within these.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def choices(words: Any) -> list[tuple[str, str]]:
    return [(word.value, word.value.replace("_", " ").capitalize()) for word in words]


class DayFilter(django_filters.DateFilter):  # type: ignore[misc]
    """A day in UTC, as a range, which an index serves."""

    def filter(self, rows: QuerySet[Any], day: date | None) -> QuerySet[Any]:
        ends = [datetime.combine(day, end, UTC) for end in (time.min, time.max)] if day else ()
        return rows.filter((f"{self.field_name}__range", ends)) if ends else rows


class DayLimitFilter(django_filters.DateFilter):  # type: ignore[misc]
    """From the start of a day in UTC with `gte`, and to its end with `lte`."""

    def filter(self, rows: QuerySet[Any], day: date | None) -> QuerySet[Any]:
        end = time.min if self.lookup_expr == "gte" else time.max
        limited: QuerySet[Any] = super().filter(rows, day and datetime.combine(day, end, UTC))
        return limited


class PersonFilter(django_filters.CharFilter):  # type: ignore[misc]
    def filter(self, rows: QuerySet[Any], external_id: str) -> QuerySet[Any]:
        return rows.filter(_named(self.field_name, external_id)) if external_id else rows


def _named(link: str, external_id: str) -> Q:
    """With the project, which the index of subjects begins with."""
    return Q((f"{link}__external_id", external_id), (f"{link}__project", F("project")))


def subjects_matching(subjects: QuerySet[Subject], text: str) -> QuerySet[Subject]:
    return (
        search(subjects, "subject_search", text)
        if re.search(r"[^\W_]", text)
        else subjects.filter(external_id=text)
    )


def by_trace_id(text: str) -> list[Q]:
    """The text as a thread, and as the start of a trace's id."""
    digits = text.lower()
    start = Q(otel_id__range=(digits, digits.ljust(32, "f")))
    return [Q(thread=text), *[start] * bool(re.fullmatch("[0-9a-f]{6,32}", digits))]


class MemoryFilter(django_filters.FilterSet):  # type: ignore[misc]
    subject = PersonFilter("subject")
    tenant = django_filters.CharFilter("subject__tenant")
    store = django_filters.CharFilter("store__name")
    state = django_filters.ChoiceFilter(choices=choices(State), empty_label="Any state")
    source = django_filters.ChoiceFilter(
        "source_type", choices=choices(SourceType), empty_label="Any source"
    )
    scope = django_filters.ChoiceFilter(choices=choices(Scope), empty_label="Any scope")
    kind = django_filters.ChoiceFilter(choices=choices(Kind), empty_label="Any kind")
    created_after = MomentFilter("created_at", lookup_expr="gt")
    created_before = MomentFilter("created_at", lookup_expr="lte")
    first_seen_after = MomentFilter("first_seen_at", lookup_expr="gt")
    first_seen_on = DayFilter("first_seen_at")
    written_from = DayLimitFilter("version_at", lookup_expr="gte")
    written_to = DayLimitFilter("version_at", lookup_expr="lte")
    layer = django_filters.ChoiceFilter(choices=choices(Layer))
    release = django_filters.CharFilter()
    release_unknown = django_filters.BooleanFilter("release", lookup_expr="isnull")
    age_unknown = django_filters.BooleanFilter("created_at", lookup_expr="isnull")
    has_secret = django_filters.BooleanFilter()
    unused = django_filters.BooleanFilter(method="never_used")

    agent = django_filters.CharFilter(method="recalled_by", label="A service that retrieved it")
    # Last, since it looks at how many rows the other filters leave.
    q = django_filters.CharFilter(method="search", label="Words, a subject or a record id")

    def never_used(self, memories: QuerySet[Memory], _: str, never: bool) -> QuerySet[Memory]:
        return memories.filter(use_count=0) if never else memories.exclude(use_count=0)

    def recalled_by(self, memories: QuerySet[Memory], _: str, service: str) -> QuerySet[Memory]:
        reads = Event.objects.filter(memory=OuterRef("uid"), op=Op.READ, service=service)
        return memories.filter(Exists(reads))

    def search(self, memories: QuerySet[Memory], _: str, text: str) -> QuerySet[Memory]:
        by_id = _named("subject", text), Q(record_id=text)
        if _UNSPACED_SCRIPT.search(text):
            return any_of(memories, Q(content__contains=text), *by_id)
        return search(memories, "memory_search", text, *by_id)


class TraceFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="search", label="A trace id, user, thread or service")
    user = PersonFilter("user")
    thread = django_filters.CharFilter("thread")
    day = DayFilter("started_at")
    memory = django_filters.UUIDFilter(method="with_memory")
    did = django_filters.ChoiceFilter(
        method="with_op",
        choices=[(Op.WRITE.value, "With a write"), (Op.READ.value, "With a retrieval")],
        empty_label="Any activity",
    )

    def search(self, traces: QuerySet[Trace], _: str, text: str) -> QuerySet[Trace]:
        project = traces.order_by("-started_at").values_list("project", flat=True).first()
        ours = Subject.objects.filter(project=project or 0)
        users = subjects_matching(ours, text).values_list("pk", flat=True)
        by_user = Q(user__in=list(users[:MAX_USERS]))
        return any_of(traces, *by_trace_id(text), _named("user", text), by_user, Q(service=text))

    def with_memory(self, traces: QuerySet[Trace], _: str, uid: UUID) -> QuerySet[Trace]:
        return traces.filter(pk__in=Event.objects.filter(memory__uid=uid).values("trace"))

    def with_op(self, traces: QuerySet[Trace], _: str, op: str) -> QuerySet[Trace]:
        return traces.filter(Exists(Event.objects.filter(trace=OuterRef("pk"), op=op)))


def uses(events: QuerySet[Event]) -> QuerySet[Event]:
    return events.filter(op=Op.READ, echo=False)


def find_memory(project: Project, uid: UUID) -> Memory:
    """The memory with this uid, or the one that it proved to be."""
    memories = project.memories.select_related("store", "subject")
    successor = Redirect.objects.filter(uid=uid).values("memory")
    memory = memories.filter(uid=uid).first() or memories.filter(uid__in=successor).first()
    if memory is None:
        raise Http404("No such memory. It may have been erased.")
    return memory


def stores_in_use(stores: QuerySet[Store]) -> QuerySet[Store]:
    """Leaves out merged stores, and provisional ones whose every call was a named store's."""
    kept = Total.objects.filter(name__in=("memories", "checkpoints"), day=NO_DAY)
    theirs = kept.filter(project_id=OuterRef("project"), store_id=OuterRef("pk"))
    sums = theirs.values("store_id").annotate(Sum("count")).filter(count__sum__gt=0)
    return stores.filter(Q(provisional=False) | Exists(sums), merged_into=None)
