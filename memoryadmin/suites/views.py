from itertools import groupby
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate
from memoryadmin.suites import actions
from memoryadmin.suites.drafts import draft_of, trace_to_save
from memoryadmin.suites.forms import CaseForm, NewCaseForm
from memoryadmin.suites.limits import DETAILED_RUNS
from memoryadmin.suites.models import Result, Run
from memoryadmin.suites.people import runnable_cases
from memoryadmin.suites.runs import releases_of

RUN_COLUMNS = {"Run": "uid", "Release": "release", "Time": "created_at"} | {
    outcome.label: f"counts__{outcome}" for outcome in Result.Outcome
}
SECTIONS = {
    Result.Change.NEW: "New problems",
    Result.Change.STILL: "Problems that the previous run had too",
    Result.Change.FIXED: "Fixed since the previous run",
    "": "Kept facts and extra memories",
}


@page(GET=Permission.VIEW)
def suites(request: PageRequest) -> HttpResponse:
    newest = Run.objects.filter(suite=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    counted = request.project.suites.annotate(size=Count("cases"), newest=Subquery(newest))
    rows = paginate(request, counted.order_by("name"), columns={"Suite": "name", "Cases": "size"})
    runs = Run.objects.in_bulk([row.newest for row in rows if row.newest])
    listed = [(row, runs.get(row.newest)) for row in rows]
    return render(request, "suites/suites.html", {"page": rows, "suites": listed})


@page(GET=Permission.VIEW)
def suite(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.suites, uid=uid)
    context: dict[str, Any] = {"suite": found}
    if (release := request.GET.get("release")) is not None:
        runs = found.runs.filter(release=release).order_by("-pk")
        context |= {"release": release, "page": paginate(request, runs, columns=RUN_COLUMNS)}
        return render(request, "suites/release.html", context)
    context |= {
        "releases": releases_of(found),
        "cases": found.cases.defer("messages").order_by("pk"),
        "runnable": set(runnable_cases(found).values_list("pk", flat=True)),
    }
    return render(request, "suites/suite.html", context)


@page(POST=Permission.REPAIR)
def remove_suite(request: PageRequest, uid: UUID) -> HttpResponse:
    actions.remove_suite(get_object_or_404(request.project.suites, uid=uid), actor=request.actor)
    messages.success(request, "The suite was deleted, with its cases and runs.")
    return redirect("suites", request.project.slug)


@page(GET=Permission.REPAIR, POST=Permission.REPAIR)
def new_case(request: PageRequest) -> HttpResponse:
    try:
        asked = request.GET.get("trace")
        trace = trace_to_save(request.project, asked) if asked else None
        draft = draft_of(trace) if trace else {}
    except Refused as refusal:
        return render(request, "suites/new_case.html", {"problem": str(refusal)})
    form = NewCaseForm(request.POST or None, draft | {"suite": request.GET.get("suite", "")})
    if trace and trace.user:
        del form.fields["subject"]
    if form.is_valid():
        fields = form.cleaned_data
        try:
            case = actions.add_case(fields["suite"], fields, trace=trace, actor=request.actor)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "The case was saved.")
            return redirect(case.suite)
    names = request.project.suites.filter(from_file=False).values_list("name", flat=True)
    context = {"form": form, "trace": trace, "names": names.order_by("name")}
    return render(request, "suites/new_case.html", context)


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def case(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.suite_cases, uid=uid)
    form = CaseForm(request.POST or None, {name: getattr(found, name) for name in actions.CONTENT})
    if form.is_valid():
        try:
            actions.edit_case(found, form.cleaned_data, actor=request.actor)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "The case was saved.")
            return redirect(found)
    return render(request, "suites/case.html", {"case": found, "form": form})


@page(POST=Permission.REPAIR)
def remove_case(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.suite_cases, uid=uid)
    actions.remove_case(found, actor=request.actor)
    messages.success(request, "The case was deleted, with its results.")
    return redirect(found.suite)


@page(GET=Permission.VIEW)
def run(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.suite_runs, uid=uid)
    order = list(SECTIONS)
    results = sorted(found.listed_results(), key=lambda result: order.index(result.change))
    sections = [
        (SECTIONS[change], list(its)) for change, its in groupby(results, lambda each: each.change)
    ]
    counted = sum(result.change != Result.Change.FIXED for result in results)
    context = {
        "run": found,
        "sections": sections,
        "gone": sum(found.counts.values()) - counted,
        "detailed_runs": DETAILED_RUNS,
    }
    return render(request, "suites/run.html", context)
