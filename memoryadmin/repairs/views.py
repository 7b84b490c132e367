from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import BUTTON, is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import back, paginate, reporting
from memoryadmin.database.locks import write_lock
from memoryadmin.findings.flaws import FlawFilter
from memoryadmin.repairs.actions import (
    RepairPlan,
    affected_threads,
    commands_of,
    digest_of,
    order_repair,
    plan_repair,
    progress_of,
)
from memoryadmin.repairs.models import Repair
from memoryadmin.repairs.retirement import retire
from memoryadmin.repairs.selection import REACHES, MemorySelection
from memoryadmin.repairs.withdrawal import withdraw_task, withdraw_tasks, withdrawable
from memoryadmin.stores.commands.actions import attest_tasks
from memoryadmin.stores.commands.views import ATTESTED, TASK_COLUMNS
from memoryadmin_sdk.parts import parts_of, spelt

SHOWN = 200
COLUMNS = {
    "Repair": "uid",
    "Action": "action",
    "By": "by",
    "Ordered": "created_at",
    "Waiting": "progress__pending",
    "Confirmed by the store": "progress__done",
    "Done by hand": "progress__attested",
    "Skipped": "progress__overtaken",
    "Withdrawn": "progress__withdrawn",
}


class RepairForm(forms.Form):
    action = forms.ChoiceField(choices=Repair.Action.choices, required=False)
    memory = forms.UUIDField(required=False)
    reach = forms.ChoiceField(choices=REACHES.items(), required=False)
    finding = forms.UUIDField(required=False)
    text = forms.CharField(required=False)
    version = forms.IntegerField(required=False, min_value=1)
    part = forms.CharField(required=False)

    def plans(self, request: PageRequest) -> tuple[str, list[RepairPlan]]:
        if not self.is_valid():
            raise Refused(f"This page's address has an invalid {' and '.join(self.errors)}.")
        asked = self.cleaned_data
        filters = {k: v for k, v in request.GET.items() if v and k in FlawFilter.base_filters}
        action, reach = asked["action"] or "quarantine", asked["reach"] or "one"
        selection = MemorySelection(asked["memory"], reach, asked["finding"], filters=filters)
        memories = selection.among(request.project)
        takes_version = action == Repair.Action.ROLL_BACK and len(memories) == 1
        version = asked["version"] if takes_version else None
        text = request.POST.get("text", asked["text"])
        edit = {"text": text, "version": version, "part": asked["part"]}
        return action, plan_repair(action, memories, **edit, actor=request.actor)


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def new(request: PageRequest) -> HttpResponse:
    """Its address says what to repair, and how. Only what was previewed is ordered."""
    form, context = RepairForm(request.GET), dict[str, Any]()
    try:
        if BUTTON in request.POST:
            with write_lock(request.project.pk, in_bulk=True):
                action, plans = form.plans(request)
                if is_confirmed(request, _digest(action, plans)):
                    unticked = _unticked(request, plans)
                    plans = [plan for plan in plans if plan.memory.uid not in unticked]
                    return redirect(order_repair(action, plans, actor=request.actor))
    except Refused as refusal:
        messages.error(request, str(refusal))
    try:
        action, plans = form.plans(request)
        context = {
            "action": Repair.Action(action),
            "is_for_several": len(plans) > 1,
            "plans": plans[:SHOWN],
            "due": sum(not plan.obstacle for plan in plans),
            "unlisted": max(0, len(plans) - SHOWN),
            "previewed": _digest(action, plans),
            # A new preview must not tick again what the member has unticked.
            "unticked": _unticked(request, plans) if BUTTON in request.POST else set(),
            "carriers": affected_threads([(plan.memory, plan.change) for plan in plans[:SHOWN]]),
            "text": request.POST.get("text", _text_to_correct(plans, request.GET.get("part"))),
        }
    except Refused as refusal:
        context = {"problem": str(refusal)}
    context |= {"actions": Repair.Action.choices, "reaches": REACHES}
    return render(request, "repairs/new_repair.html", context)


class RetirementForm(forms.Form):
    memory = forms.UUIDField()
    part, shown = forms.CharField(required=False), forms.CharField(required=False)


@page(POST=Permission.REPAIR)
def retire_side(request: PageRequest, uid: UUID) -> HttpResponse:
    finding, form = (
        get_object_or_404(request.project.findings, uid=uid),
        RetirementForm(request.POST),
    )
    done = "The store was told to quarantine the memory. You can restore it on its page."
    with reporting(request, done):
        if not form.is_valid():
            raise Refused("Choose the memory to retire.")
        retire(finding, **form.cleaned_data, actor=request.actor)
    return redirect(finding)


@page(GET=Permission.VIEW)
def repairs(request: PageRequest) -> HttpResponse:
    newest = request.project.repairs.order_by("-pk")
    rows = paginate(request, newest, 25, columns=COLUMNS, complete=_add_progress)
    return render(request, "repairs/repairs.html", {"page": rows})


def _add_progress(rows: list[Any]) -> None:
    names, progress = actor_names(row.created_by for row in rows), progress_of(rows)
    for row in rows:
        row.by, row.progress = names.get(row.created_by), progress[row.pk]


@page(GET=Permission.VIEW, POST=Permission.OPERATE)
def repair(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.repairs, uid=uid)
    tasks = commands_of(found).filter(copy=None, state="pending").order_by("pk")
    by_hand = list(tasks.values_list("pk", flat=True))
    if request.method == "POST":
        if is_confirmed(request, preview_digest(by_hand)):
            with reporting(request, ATTESTED):
                attest_tasks(tasks.filter(pk__in=by_hand), actor=request.actor)
        return redirect(found)
    commands = commands_of(found).select_related("store", "copy", "cause__memory")
    rows = paginate(request, commands.order_by("pk"), columns=TASK_COLUMNS)
    context = {
        "repair": found,
        "by": actor_names([found.created_by]).get(found.created_by),
        "progress": progress_of([found])[found.pk],
        "by_hand": len(by_hand),
        "withdrawable": withdrawable(commands_of(found)).count(),
        "previewed": preview_digest(by_hand),
        "page": rows,
        "carriers": affected_threads([(c.cause.memory, c.part) for c in rows if c.cause.memory]),
    }
    return render(request, "repairs/repair.html", context)


@page(POST=Permission.REPAIR)
def withdraw_repair(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.repairs, uid=uid)
    with reporting(request, "Withdrawn. Those memories are listed as they were before."):
        if not withdrawable(commands_of(found)).exists():
            raise Refused("None of this repair's tasks can be withdrawn any more.")
        withdraw_tasks(commands_of(found), actor=request.actor)
    return redirect(found)


@page(POST=Permission.REPAIR)
def withdraw(request: PageRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(request.project.commands, pk=pk)
    with reporting(request, "The task is withdrawn. Its data is listed as it was before."):
        withdraw_task(command, actor=request.actor)
    return back(request, command.store.get_absolute_url())


def _text_to_correct(plans: list[RepairPlan], key: str | None) -> str:
    content = plans[0].memory.content if plans else ""
    if not key:
        return content
    return next((spelt(part.new) for part in parts_of(content) if part.key == key), "")


def _digest(action: str, plans: list[RepairPlan]) -> str:
    """With the rows that have a box, or an unticked one could slip among the unlisted."""
    return preview_digest(digest_of(action, plans), [plan.memory.uid for plan in plans[:SHOWN]])


def _unticked(request: PageRequest, plans: list[RepairPlan]) -> set[UUID]:
    ticked = request.POST.getlist("ticked")
    return {plan.memory.uid for plan in plans[:SHOWN] if str(plan.memory.uid) not in ticked}
