"""The lists of the retention pages. Each is paged, and exports the rows that it shows."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from memoryadmin.accounts.access import PageRequest
from memoryadmin.core.pages import paginate
from memoryadmin.core.pagination import Page
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import Op, State
from memoryadmin.retention import selection
from memoryadmin.retention.models import RetentionOverride, Rule, Run
from memoryadmin.retention.results import Result, results_of

RULE_COLUMNS = {
    "Limit": "limit",
    "Amount": "amount",
    "Action": "action",
    "Store": "store__name",
    "Layer": "layer",
    "Kind": "kind",
    "Scope": "scope",
    "Source": "source",
    "Only sensitive": "sensitive",
    "Turned on": "created_at",
}
_MEMORY_COLUMNS = {
    "Memory": "uid",
    "Text": "content",
    "Person": "subject__external_id",
    "Tenant": "subject__tenant",
    "Store": "store__name",
    "Last written": "written_at",
    "Date is the store's": "is_dated_by_store",
    "Last used": "last_used_at",
    "Expires": "expires_at",
}
_THREAD_COLUMNS = {
    "Thread": "thread",
    "Store": "store__name",
    "Checkpoints": "saved",
    "Last active": "last_at",
}
_RUN_COLUMNS = {
    "Rule": "description",
    "State": "state",
    "Due": "planned",
    "Covered": "out_of",
    "Started": "started_at",
}
_TASK_COLUMNS = {
    "Memory": "cause__memory__uid",
    "Text": "cause__memory__content",
    "Task": "kind",
    "Store": "store__name",
    "State": "state",
    "How it was checked": "checked",
    "Finished": "finished_at",
}


def with_dates(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """Says of each whether its age counts from the store's own date, such as a file's."""
    listed = Event.objects.filter(
        memory=OuterRef("uid"), op=Op.LIST, written_at=OuterRef("written_at")
    )
    return memories.select_related("store", "subject").annotate(is_dated_by_store=Exists(listed))


def due(request: PageRequest, rule: Rule, at: datetime) -> Page:
    if rule.is_for_threads:
        # `distinct` keeps the pager from ordering by a checkpoint's id, which would ungroup them.
        threads = selection.overdue_threads(rule, at).distinct().order_by("thread", "store")
        return paginate(request, threads, columns=_THREAD_COLUMNS)
    memories = with_dates(selection.actionable(rule, selection.overdue(rule, at)))
    return paginate(request, memories.order_by("written_at"), columns=_MEMORY_COLUMNS)


def doubted(request: PageRequest) -> QuerySet[Memory]:
    asked = RetentionOverride.objects.filter(asked_at__isnull=False).values("memory")
    memories = request.project.memories.filter(state=State.ACTIVE, uid__in=asked)
    return with_dates(memories).order_by("first_seen_at")


def page_of_doubted(request: PageRequest) -> Page:
    return paginate(request, doubted(request), columns=_MEMORY_COLUMNS)


def page_of_runs(request: PageRequest) -> Page:
    return paginate(request, request.project.retention_runs.order_by("-pk"), columns=_RUN_COLUMNS)


def page_of_tasks(request: PageRequest, run: Run) -> Page:
    tasks = request.project.commands.filter(run=run.pk).order_by("pk")
    tasks = tasks.select_related("store", "copy", "cause__memory")
    return paginate(request, tasks, columns=_TASK_COLUMNS)


def with_results(runs: list[Run]) -> dict[str, Any]:
    results = results_of(runs)
    is_ordering = any(run.state == Run.State.ORDERING for run in runs)
    return {
        "runs": [(run, results.get(run.pk, Result())) for run in runs],
        "is_busy": is_ordering or any(result.waiting for result in results.values()),
    }
