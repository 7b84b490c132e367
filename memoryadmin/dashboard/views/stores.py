from functools import partial
from os.path import commonprefix
from string import digits
from typing import Any

from django.db.models import Count, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.core.stale_pages import snapshot
from memoryadmin.database.totals import totals_by
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import backlog_of
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.queries import stores_in_use
from memoryadmin.ledger.twins import likely_twin, merge_stores, possible_twins
from memoryadmin.ledger.words import State
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.connections.views import panels_of
from memoryadmin.traces import coverage
from memoryadmin.traces.forms import StorePatternForm
from memoryadmin.traces.views import grouping_facts

COLUMNS = {
    "Store": "name",
    "System": "system",
    "Layer": "layer",
    "Control": "control",
    "Last heard from": "heard_at",
    "Active memories": "active",
    "Checkpoints": "checkpoint_count",
    "Tasks waiting": "waiting",
}


@page(GET=Permission.VIEW)
def stores(request: PageRequest) -> HttpResponse:
    project, search = request.project, request.GET.get("q", "").strip()
    found = stores_in_use(project.stores.filter(name__icontains=search))
    rows = paginate(
        request, found.order_by("name"), columns=COLUMNS, complete=partial(_add_figures, project)
    )
    # A full page of names that begin alike is an application with a store id for each user.
    names = [store.name for store in rows][5:-5] if rows.next else []
    prefix = commonprefix(names).rstrip(digits)  # noqa: RUF071
    context = {
        "page": rows,
        "patterns": project.store_patterns.order_by("pk"),
        "seen": snapshot(grouping_facts(project)),
        "form": StorePatternForm(initial={"pattern": f"{prefix}*"} if prefix else None),
        "backlog": backlog_of(project.pk, Job.Kind.RESCAN, Job.Kind.REREAD, Job.Kind.TIDY),
    }
    return render(request, "dashboard/stores.html", context)


def _add_figures(project: Project, rows: list[Any]) -> None:
    shown, pk = [store.pk for store in rows], project.pk
    copies = StoreReplica.objects.filter(store__in=shown, retired_at=None)
    connectors = project.connectors.filter(store__in=shown).only("project", "store", "error")
    figures: dict[str, dict[int, Any]] = {
        "active": totals_by("store_id", pk, "memories", store_id__in=shown, label=State.ACTIVE),
        "checkpoint_count": totals_by("store_id", pk, "checkpoints", store_id__in=shown),
        "waiting": totals_by("store_id", pk, "pending_commands", store_id__in=shown),
        "is_connected": {connector.store_id: True for connector in connectors},
        "is_failing": {connector.store_id: bool(connector.error) for connector in connectors},
        "heard_at": dict(copies.values_list("store").annotate(Max("heard_at"))),
    }
    for name, values in figures.items():
        for store in rows:
            setattr(store, name, values.get(store.pk, None if name == "heard_at" else 0))
    for store in rows:
        store.control = "governed" if store.heard_at else "observed"
        if store.is_connected:
            store.control = "connection fails" if store.is_failing else "connected"


@page(GET=Permission.VIEW)
def store(request: PageRequest, pk: int) -> HttpResponse:
    store = get_object_or_404(request.project.stores, pk=pk)
    commands = store.commands.filter(inventory=None).select_related("store", "copy")
    namesakes = request.project.stores.filter(name=store.name).exclude(pk=pk)
    pending = Q(state=Command.State.PENDING)
    context = {
        **panels_of(store),
        "store": store,
        # The list of memories knows a store by its name alone.
        "has_namesake": stores_in_use(namesakes).exists(),
        "twins": possible_twins(store)[:200],
        "likely_twin": likely_twin(store),
        "shortfalls": coverage.of_store(store),
        "copies": store.copies.filter(retired_at=None).order_by("name"),
        "states": totals_by("label", store.project_id, "memories", store_id=pk).items(),
        "memories": store.memories.select_related("store", "subject").order_by("-first_seen_at")[
            :10
        ],
        "threads": _latest_threads(store),
        "commands": [
            *commands.filter(pending).order_by("pk")[:50],
            *commands.exclude(pending).order_by("-pk")[:10],
        ],
    }
    return render(request, "dashboard/store.html", context)


@page(POST=Permission.OPERATE)
def merge(request: PageRequest, pk: int) -> HttpResponse:
    twin, into = get_object_or_404(request.project.stores, pk=pk), request.POST.get("into", "")
    chosen = next((store for store in possible_twins(twin)[:200] if str(store.pk) == into), None)
    done = f"Merged “{twin}” into “{chosen}”, which now lists the memories of both."
    with reporting(request, done):
        if not chosen:
            raise Refused("Choose the store to merge this one into.")
        merge_stores(twin, chosen, actor=request.actor)
        return redirect(chosen)
    return redirect(twin)


def _latest_threads(store: Store) -> Any:
    recent = store.checkpoints.order_by("-at").values_list("thread", flat=True)[:1000]
    theirs = store.checkpoints.filter(thread__in=list(dict.fromkeys(recent))[:10])
    return theirs.values("thread").annotate(count=Count("id"), at=Max("at")).order_by("-at")
