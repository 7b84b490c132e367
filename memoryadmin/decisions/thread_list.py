"""A project's threads, each as its latest run. No table has them, so pages read the traces."""

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from memoryadmin.accounts.models import Project
from memoryadmin.core.pagination import Page, page_of
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.queries import TraceFilter

RUNS_A_PAGE = 900


def runs_of_threads(project: Project, search: str) -> QuerySet[Trace]:
    """Every run of each thread in which any run matches."""
    runs = project.traces.all()
    if not search.strip():
        return runs
    matching = TraceFilter({"q": search}, runs).qs
    few = list(matching.values_list("thread", flat=True)[:RUNS_A_PAGE])
    if len(few) < RUNS_A_PAGE:
        return runs.filter(thread__in=set(few) - {""})
    return runs.filter(Exists(matching.filter(thread=OuterRef("thread"))), thread__gt="")


def latest_runs(runs: QuerySet[Trace]) -> QuerySet[Trace]:
    """Those of `runs` that end their thread, the newest first, with when the thread began."""
    same = Trace.objects.filter(project=OuterRef("project"), thread=OuterRef("thread"))
    is_later = Q(started_at__gt=OuterRef("started_at")) | Q(pk__gt=OuterRef("pk"))
    later = same.filter(is_later, started_at__gte=OuterRef("started_at"))
    began = Subquery(same.order_by("started_at").values("started_at")[:1])
    latest = runs.exclude(thread="").filter(~Exists(later)).annotate(began_at=began)
    return latest.select_related("user").order_by("-started_at", "-pk")


def page_of_threads(runs: QuerySet[Trace], cursor: str, size: int) -> Page:
    """It looks at `RUNS_A_PAGE` runs at most, so among very long threads a page is short."""
    keys = runs.order_by("-started_at", "-pk").values("started_at", "pk")
    stretch = page_of(keys, cursor, RUNS_A_PAGE)
    within = Trace.objects.filter(pk__in=[run["pk"] for run in stretch])
    page = page_of(latest_runs(within), cursor, size)
    page.previous, page.next = page.previous or stretch.previous, page.next or stretch.next
    return page
