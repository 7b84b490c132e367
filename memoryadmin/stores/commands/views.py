from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.pages import back, paginate, reporting
from memoryadmin.ledger.queries import find_memory
from memoryadmin.stores.commands import actions
from memoryadmin.stores.commands.models import Command, StoreReplica

ATTESTED = "Recorded as done by hand, under your name."
TASK_COLUMNS = {
    "Task": "pk",
    "Kind": "kind",
    "Memory": "cause__memory",
    "Store": "store__name",
    "Copy": "copy__name",
    "State": "state",
    "Ordered": "created_at",
    "Ended": "finished_at",
    "Error": "error",
}


@page(GET=Permission.VIEW)
def tasks(request: PageRequest, pk: int) -> HttpResponse:
    store = get_object_or_404(request.project.stores, pk=pk)
    rows = store.commands.select_related("store", "copy").defer("answer").order_by("-pk")
    if "waiting" in request.GET:
        rows = rows.filter(state=Command.State.PENDING)
    context = {"store": store, "page": paginate(request, rows, columns=TASK_COLUMNS)}
    return render(request, "connections/tasks.html", context)


@page(POST=Permission.OPERATE)
def attest(request: PageRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(request.project.commands, pk=pk)
    with reporting(request, ATTESTED):
        actions.attest_task(command, actor=request.actor)
    return back(request, command.store.get_absolute_url())


@page(POST=Permission.REPAIR)
def restore(request: PageRequest, uid: UUID) -> HttpResponse:
    memory = find_memory(request.project, uid)
    with reporting(request, "It is on its way back to the store."):
        actions.restore_memory(memory, actor=request.actor)
    return redirect("memory", request.project.slug, memory.uid)


@page(POST=Permission.OPERATE)
def retire(request: PageRequest, pk: int) -> HttpResponse:
    copy = get_object_or_404(StoreReplica, store__project=request.project, pk=pk)
    with reporting(request, "The copy is retired. No task or erasure waits for it any more."):
        actions.retire_copy(copy, actor=request.actor)
    return back(request, copy.store.get_absolute_url())
