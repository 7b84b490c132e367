from typing import Any
from uuid import UUID

from django.db.models import Case, Count, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.investigate.checks import latest_checks
from memoryadmin.investigate.findings import KINDS
from memoryadmin.investigate.models import Decision, Finding, Occurrence
from memoryadmin.investigate.raising import SETTABLE, set_state, shown
from memoryadmin.ledger.facts import contradicted
from memoryadmin.ledger.models import Event

_LINKS = ("memory__subject", "other__subject", "person", "trace__user")


@page(GET=Permission.VIEW)
def findings(request: PageRequest) -> HttpResponse:
    project, state = request.project, request.GET.get("state", "open")
    rows, name = shown(project).filter(state=state), request.GET.get("type")
    gravity = Case(*(When(type=type_, then=place) for place, type_ in enumerate(KINDS)))
    listed = paginate(
        request, (rows.filter(type=name) if name else rows).order_by(gravity, "-last_at")
    )
    counts = dict(project.findings.filter(state=state).values_list("type").annotate(Count("pk")))
    context = {
        "page": listed,
        "rows": [(row, KINDS[row.type], _described(_latest(row)[:1])) for row in listed],
        "state": state,
        "states": SETTABLE,
        "kinds": [(kind, counts[type_]) for type_, kind in KINDS.items() if type_ in counts],
    }
    return render(request, "investigate/findings.html", context)


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def finding(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(shown(request.project), uid=uid)
    if request.method == "POST":
        with reporting(request, "Noted."):
            if (state := request.POST.get("state", "")) not in SETTABLE:
                raise Refused("A finding is open, resolved or ignored.")
            set_state(found, state, actor=request.actor)
        return redirect(found)
    rows, kind = paginate(request, _latest(found)), KINDS[found.type]
    occurrences, facts = _described(rows), {}
    if found.variant == "application" and (memory := occurrences[0].memory) and memory.subject:
        theirs = dict(memory.subject.facts.values_list("name", "value"))
        facts = {name: theirs[name] for name in contradicted(memory.content, theirs)}
    context = {
        "finding": found,
        "kind": kind,
        "meaning": kind.meanings[found.variant],
        "by": actor_names([found.changed_by]).get(found.changed_by) if found.changed_by else None,
        "page": rows,
        "occurrences": occurrences,
        "latest": occurrences[0],
        "facts": facts,
    }
    return render(request, "investigate/finding.html", context)


@page(GET=Permission.VIEW)
def checks(request: PageRequest) -> HttpResponse:
    return render(request, "investigate/checks.html", {"agents": latest_checks(request.project)})


def _latest(finding: Finding) -> Any:
    return finding.occurrences.select_related(*_LINKS).order_by("-at", "-pk")


def _described(rows: Any) -> list[Occurrence]:
    """Each with the decision of its span, if that is one, and its memory's text as it then was."""
    occurrences = list(rows)
    made = Decision.objects.filter(
        trace__in=[o.trace_id for o in occurrences], span_id__in=[o.span_id for o in occurrences]
    )
    by_span = {(decision.trace_id, decision.span_id): decision for decision in made}
    events = Event.objects.filter(trace__in=[o.trace_id for o in occurrences]).exclude(content=None)
    texts = {(e.span_id, e.memory_id): e.content for e in events.exclude(memory=None)[:5000]}
    for occurrence in occurrences:
        now = occurrence.memory.content if occurrence.memory else ""
        occurrence.text = texts.get((occurrence.span_id, occurrence.memory_id), now)
        occurrence.decision = by_span.get((occurrence.trace_id, occurrence.span_id))
    return occurrences
