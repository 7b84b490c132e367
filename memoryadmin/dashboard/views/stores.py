from os.path import commonprefix
from string import digits

from django.db.models import Count, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands.models import Command
from memoryadmin.connect.views import panels_of
from memoryadmin.core.pages import paginate
from memoryadmin.ingest import coverage
from memoryadmin.ingest.backlog import backlog_of
from memoryadmin.ingest.forms import StorePatternForm
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.queries import stores_in_use
from memoryadmin.ledger.words import State


@page(GET=Permission.VIEW)
def stores(request: PageRequest) -> HttpResponse:
    project, search = request.project, request.GET.get("q", "").strip()
    found = stores_in_use(project.stores.filter(name__icontains=search))
    rows = paginate(request, found.order_by("name"))
    shown = Store.objects.filter(pk__in=[store.pk for store in rows])
    figures = {
        "active": Count("memories", filter=Q(memories__state=State.ACTIVE)),
        "checkpoint_count": Count("checkpoints"),
        "waiting": Count("commands", filter=Q(commands__state=Command.State.PENDING)),
        "is_connected": Count("connector"),
        "heard_at": Max("copies__heard_at", filter=Q(copies__retired_at=None)),
    }
    # One query a figure: joined in one, the rows would multiply.
    for name, figure in figures.items():
        values = dict(shown.values_list("pk").annotate(value=figure))
        for store in rows:
            setattr(store, name, values.get(store.pk))
    # A full page of names that begin alike is an application with a store id for each user.
    names = [store.name for store in rows][5:-5] if rows.has_next() else []
    prefix = commonprefix(names).rstrip(digits)  # noqa: RUF071
    context = {
        "page": rows,
        "patterns": project.store_patterns.order_by("pk"),
        "form": StorePatternForm(initial={"pattern": f"{prefix}*"} if prefix else None),
        "backlog": backlog_of(project) if project.rescans.exists() else 0,
    }
    return render(request, "dashboard/stores.html", context)


@page(GET=Permission.VIEW)
def store(request: PageRequest, pk: int) -> HttpResponse:
    store = get_object_or_404(request.project.stores, pk=pk)
    commands = store.commands.filter(inventory=None).select_related("store", "copy")
    pending = Q(state=Command.State.PENDING)
    context = {
        **panels_of(store),
        "store": store,
        "shortfalls": coverage.of_store(store),
        "copies": store.copies.filter(retired_at=None).order_by("name"),
        "states": store.memories.values_list("state").annotate(Count("id")).order_by("state"),
        "memories": store.memories.select_related("store", "subject").order_by("-first_seen_at")[
            :10
        ],
        "threads": store.checkpoints.values("thread")
        .annotate(count=Count("id"), at=Max("at"))
        .order_by("-at")[:10],
        "commands": [
            *commands.filter(pending).order_by("pk")[:50],
            *commands.exclude(pending).order_by("-pk")[:10],
        ],
    }
    return render(request, "dashboard/store.html", context)
