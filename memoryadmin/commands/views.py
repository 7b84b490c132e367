from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands import actions
from memoryadmin.commands.models import Copy
from memoryadmin.core.pages import back, reporting


@page(POST=Permission.OPERATE)
def attest(request: PageRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(request.project.commands, pk=pk)
    with reporting(request, "Recorded as attested by you."):
        actions.attest_task(command, actor=request.actor)
    return back(request, command.store.get_absolute_url())


@page(POST=Permission.OPERATE)
def retire(request: PageRequest, pk: int) -> HttpResponse:
    copy = get_object_or_404(Copy, store__project=request.project, pk=pk)
    with reporting(request, "Copy retired. Nothing waits for it any more."):
        actions.retire_copy(copy, actor=request.actor)
    return back(request, copy.store.get_absolute_url())
