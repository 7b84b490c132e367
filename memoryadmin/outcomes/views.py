from collections import defaultdict
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.pages import paginate
from memoryadmin.core.pagination import Page
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.queries import find_memory
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.outcomes.comparisons import CORRECTIONS, effect_of, runs_behind
from memoryadmin.outcomes.meaning import Ends
from memoryadmin.outcomes.queries import OutcomeFilter, listed, with_readings
from memoryadmin.outcomes.scales import scales_of, set_scale

RUNS_A_PAGE = 50
COLUMNS = {
    "Time": "at",
    "Trace": "trace__otel_id",
    "Source": "source",
    "Name": "name",
    "Label": "label",
    "Score": "score",
    "Comment": "comment",
}
RUN_COLUMNS = {"Trace": "otel_id", "Person": "user__external_id", "Started": "started_at"}


class ScaleForm(forms.Form):
    name = forms.CharField(label="Name of the score", max_length=MAX_ID_LENGTH)
    worst = forms.FloatField(label="Worst score")
    best = forms.FloatField(label="Best score")


@page(GET=Permission.VIEW)
def outcomes(request: PageRequest) -> HttpResponse:
    filters = OutcomeFilter(request.GET, listed(request.project.outcomes.all()))
    rows = paginate(request, filters.qs, columns=COLUMNS)
    context = {
        "form": filters.form,
        "page": rows,
        "outcomes": with_readings(request.project, rows),
        "is_filtered": any(request.GET.get(name) for name in filters.filters),
    }
    return render(request, "outcomes/outcomes.html", context)


@page(GET=Permission.VIEW, POST=Permission.ADMINISTER)
def scales(request: PageRequest) -> HttpResponse:
    if "remove" in request.POST:
        set_scale(name=request.POST["remove"].replace("\0", ""), scale=None, actor=request.actor)
        messages.success(request, "The scale is removed.")
        return redirect("scales", request.project.slug)
    is_sent = request.method == "POST"
    form = ScaleForm(request.POST if is_sent else None, initial={"name": request.GET.get("name")})
    if form.is_valid():
        asked = form.cleaned_data
        try:
            scale = Ends(asked["worst"], asked["best"])
            set_scale(name=asked["name"], scale=scale, actor=request.actor)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "The scale is saved. It applies to earlier scores too.")
            return redirect("scales", request.project.slug)
    context = {"form": form, "scales": list(scales_of(request.project).items())}
    return render(request, "outcomes/scales.html", context)


@page(GET=Permission.VIEW)
def memory_runs(request: PageRequest, uid: UUID) -> HttpResponse:
    """The runs behind one count on a memory's page."""
    project, asked = request.project, request.GET
    memory, name = find_memory(project, uid), asked.get("name", CORRECTIONS)
    group = "others" if asked.get("group") == "others" else "used"
    effect, went = effect_of(memory), asked.get("went", "")
    pks = runs_behind(effect, name=name, group=group, went=went)
    offer_export(request, project.traces.filter(pk__in=pks), RUN_COLUMNS)
    numbered = Paginator(pks, RUNS_A_PAGE).get_page(asked.get("page"))
    runs, by_run = Trace.objects.select_related("user").in_bulk(list(numbered)), defaultdict(list)
    for shown in with_readings(project, listed(project.outcomes.filter(trace__in=runs))):
        if (CORRECTIONS if shown.outcome.inferred else shown.outcome.name) == name:
            by_run[shown.outcome.trace_id].append(shown)
    rows = Page(
        [(runs[pk], by_run[pk][:5]) for pk in numbered if pk in runs],
        previous=str(numbered.number - 1) if numbered.has_previous() else "",
        next=str(numbered.number + 1) if numbered.has_next() else "",
        can_export=True,
    )
    context = {"memory": memory, "sample": effect.sample, "page": rows, "total": len(pks)}
    which = {"name": name, "group": group, "went": went}
    return render(request, "outcomes/runs.html", {**context, **which})
