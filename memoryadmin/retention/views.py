from typing import Any, TypeVar
from uuid import UUID

from django import forms
from django.db.models import Model, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.http import urlencode

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.pages import back, reporting
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.database.totals import total
from memoryadmin.ledger.models import Checkpoint, Memory
from memoryadmin.ledger.queries import choices, find_memory
from memoryadmin.ledger.words import Kind, Layer, Scope, SourceType, State
from memoryadmin.retention import actions, lists, selection
from memoryadmin.retention.forecast import SOON
from memoryadmin.retention.models import MAX_DAYS, OwnData, Rule, Run
from memoryadmin.retention.own_data import own_data_of

Row = TypeVar("Row", bound=Model)


def _any(words: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[("", "Any"), *choices(words)], required=False)


class RuleForm(forms.Form):
    limit = forms.ChoiceField(choices=Rule.Limit.choices)
    amount = forms.IntegerField(min_value=1, max_value=10**9, required=False)
    action = forms.ChoiceField(label="Then", choices=Rule.Action.choices, required=False)
    store: Any = forms.ModelChoiceField(None, required=False, empty_label="All stores")
    layer, kind, scope, source = _any(Layer), _any(Kind), _any(Scope), _any(SourceType)
    sensitive = forms.BooleanField(label="Only sensitive memories", required=False)

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        self.project, self.rule = project, Rule()
        stores: Any = self.fields["store"]
        stores.queryset = project.stores.filter(copies__isnull=False).distinct().order_by("name")

    def clean(self) -> None:
        terms = {name: value for name, value in self.cleaned_data.items() if value}
        try:
            self.rule = Rule() if self.errors else actions.draft_rule(self.project, **terms)
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def digest(self) -> str:
        return preview_digest(*map(self.rule.serializable_value, self.fields))


class OwnDataForm(forms.Form):
    span_days = forms.IntegerField(label="Days to keep traces", min_value=1, max_value=MAX_DAYS)
    history_days = forms.IntegerField(
        label="Days to keep a deleted memory's history", min_value=1, max_value=MAX_DAYS
    )


@page(GET=Permission.VIEW, POST=Permission.ADMINISTER)
def rules(request: PageRequest) -> HttpResponse:
    """The query chooses a run, a rule's list, another list, or a rule to preview."""
    if request.method == "POST":
        return _turn_on_or_preview(request)
    if "run" in request.GET:
        return _run(request, _named(request.project.retention_runs.all(), request.GET["run"]))
    if context := _list(request):
        return render(request, "retention/list.html", context)
    return _overview(request)


def _turn_on_or_preview(request: PageRequest) -> HttpResponse:
    form = RuleForm(request.project, request.POST)
    if form.is_valid() and is_confirmed(request, form.digest()):
        with reporting(request, "The rule is on."):
            actions.add_rule(form.rule, actor=request.actor)
        return redirect("retention", request.project.slug)
    # A preview has an address, so that it can be paged and exported, and any member can open it.
    typed = {name: request.POST[name][:100] for name in form.fields if request.POST.get(name)}
    return redirect(f"{request.path}?{urlencode({'limit': ''} | typed)}")


def _overview(request: PageRequest) -> HttpResponse:
    project = request.project
    form = RuleForm(project, request.GET if "limit" in request.GET else None)
    context = _preview(request, form) if form.is_valid() else {}
    own = own_data_of(project)
    has_rule_for_dates = project.retention_rules.filter(limit=Rule.Limit.EXPIRY_DATE).exists()
    context |= lists.with_results(list(project.retention_runs.order_by("-pk")[:10])) | {
        "form": form,
        "rules": [_foreseen(rule) for rule in project.retention_rules.order_by("pk")],
        "stopped": project.retention_runs.filter(state=Run.State.STOPPED),
        "doubted": lists.doubted(request)[:10],
        "dated": not has_rule_for_dates and total(project.pk, "dated"),
        "own": own,
        "own_form": OwnDataForm(initial=vars(own)),
        "seen": snapshot(_facts_of(own)),
    }
    return render(request, "retention/rules.html", context)


def _preview(request: PageRequest, form: RuleForm) -> dict[str, Any]:
    rule, now = form.rule, timezone.now()
    rows, due = lists.due(request, rule, now), selection.count_due(rule, now)
    preview: dict[str, Any] = {"rule": rule, "due": due}
    if not rule.is_for_threads:
        preview["undated"] = selection.covered(rule).filter(written_at=None).count()
        if rule.action == Rule.Action.DELETE:
            preview["unreachable"] = selection.overdue(rule, now).count() - due
    return {"preview": preview, "page": rows, "previewed": form.digest()}


def _foreseen(rule: Rule) -> dict[str, Any]:
    found, pks = {"rule": rule, "due": rule.forecast["due"]}, rule.forecast["first"]
    if rule.is_for_threads:
        names = Checkpoint.objects.filter(pk__in=pks).values("thread")
        threads = selection.threads_covered(rule).filter(thread__in=names)
        return found | {"first": threads.order_by("last_at")}
    first = lists.with_dates(Memory.objects.filter(pk__in=pks, state=State.ACTIVE))
    return found | {"first": first.order_by("expires_at", "written_at")}


def _list(request: PageRequest) -> dict[str, Any]:
    all_rules = request.project.retention_rules.order_by("pk")
    if "rule" in request.GET:
        rule = _named(all_rules, request.GET["rule"])
        rows = lists.due(request, rule, timezone.now() + SOON)
        return {"title": "Due within a week", "rule": rule, "page": rows}
    match request.GET.get("list"):
        case "runs":
            rows = lists.page_of_runs(request)
            return {"title": "Retention runs", "page": rows} | lists.with_results(rows.rows)
        case "doubted":
            return {"title": "Still true?", "page": lists.page_of_doubted(request)}
        case "rules":
            offer_export(request, all_rules, lists.RULE_COLUMNS)
    return {}


def _run(request: PageRequest, run: Run) -> HttpResponse:
    if run.state == Run.State.STOPPED and run.rule:
        rows = lists.due(request, run.rule, run.started_at)
    else:
        rows = lists.page_of_tasks(request, run)
    context = lists.with_results([run]) | {"run": run, "rule": run.rule, "page": rows}
    return render(request, "retention/run.html", context)


def _named(rows: QuerySet[Row], pk: str) -> Row:
    if not (pk.isascii() and pk.isdecimal() and len(pk) < 19):
        raise Http404
    return get_object_or_404(rows, pk=pk)


def _facts_of(own: OwnData) -> Facts:
    return {
        "the days to keep traces": own.span_days,
        "the days to keep a deleted memory's history": own.history_days,
    }


@page(POST=Permission.ADMINISTER)
def remove(request: PageRequest, pk: int) -> HttpResponse:
    rule = get_object_or_404(request.project.retention_rules, pk=pk)
    with reporting(request, "The rule is removed. Deletions already sent to a store go ahead."):
        actions.remove_rule(rule, actor=request.actor)
    return redirect("retention", request.project.slug)


@page(POST=Permission.ADMINISTER)
def confirm_run(request: PageRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(request.project.retention_runs, pk=pk)
    with reporting(request, "The run is confirmed, and has started to delete."):
        actions.confirm_run(run, actor=request.actor)
    return redirect(run)


@page(POST=Permission.ADMINISTER)
def own_data(request: PageRequest) -> HttpResponse:
    form = OwnDataForm(request.POST)
    with reporting(request, "The periods are saved."), write_lock(request.project.pk):
        if not form.is_valid():
            raise Refused(f"Enter each period as a whole number of days, from 1 to {MAX_DAYS:,}.")
        refuse_if_stale(request, _facts_of(own_data_of(request.project)))
        actions.set_own_data(**form.cleaned_data, actor=request.actor)
    return redirect("retention", request.project.slug)


@page(POST=Permission.REPAIR)
def keep(request: PageRequest, uid: UUID) -> HttpResponse:
    memory = find_memory(request.project, uid)
    if "still_true" in request.POST:
        with reporting(request, "Confirmed as still true. Its age now counts from today."):
            actions.confirm_memory(memory, actor=request.actor)
    else:
        pinned = "pin" in request.POST
        told = "Pinned. Retention rules skip it." if pinned else "Unpinned. Retention rules apply."
        with reporting(request, told):
            actions.pin_memory(memory, pinned=pinned, actor=request.actor)
    return back(request, request.project.get_absolute_url())
