from functools import cache
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.database.totals import totals_by
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.checks import latest_checks
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.detectors.kind import BY_MEANING
from memoryadmin.findings.finding_state import GRAVITY, SETTABLE, set_state, shown
from memoryadmin.findings.models import Occurrence
from memoryadmin.findings.sides import sides_of
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.outline import part_in
from memoryadmin.ledger.owned_facts import contradicted

_LINKS = ("memory__subject", "other__subject", "person", "trace__user")
_RETIRABLE = ("conflict", "duplicate", "stale", "unsupported")


@page(GET=Permission.VIEW)
def findings(request: PageRequest) -> HttpResponse:
    project, state = request.project, request.GET.get("state", "open")
    rows, name = shown(project).filter(state=state), request.GET.get("type")
    rows = rows.filter(gravity=GRAVITY.get(name, -1)) if name else rows
    listed = paginate(request, rows.order_by("gravity", "-last_at"))
    last = Occurrence.objects.filter(pk__in=[row.latest for row in listed]).select_related(*_LINKS)
    latest = {occurrence.finding_id: occurrence for occurrence in _described(last)}
    counts = totals_by("label", project.pk, "findings")
    context = {
        "page": listed,
        "rows": [(row, KINDS[row.type], latest.get(row.pk)) for row in listed],
        "state": state,
        "states": SETTABLE,
        "kinds": [
            (kind, n) for type_, kind in KINDS.items() if (n := counts.get(f"{state} {type_}"))
        ],
    }
    return render(request, "findings/findings.html", context)


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def finding(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(shown(request.project), uid=uid)
    if request.method == "POST":
        with reporting(request, "Noted."):
            if (state := request.POST.get("state", "")) not in SETTABLE:
                raise Refused("A finding is open, resolved or ignored.")
            set_state(found, state, actor=request.actor)
        return redirect(found)
    latest = found.occurrences.select_related(*_LINKS).order_by("-at", "-pk")
    rows, kind = paginate(request, latest), KINDS[found.type]
    occurrences, facts = _described(rows), {}
    last: Any = occurrences[0]
    if found.variant == "application" and (memory := last.memory) and memory.subject:
        theirs = dict(memory.subject.facts.values_list("name", "value"))
        facts = {name: theirs[name] for name in contradicted(last.text, theirs)}
    standing = found.occurrences.filter(kind.standing)
    context = {
        "finding": found,
        "kind": kind,
        "meaning": kind.meanings[found.variant],
        "by": actor_names([found.changed_by]).get(found.changed_by) if found.changed_by else None,
        "page": rows,
        "total": found.count,
        "occurrences": occurrences,
        "sides": sides_of(last, kind),
        "can_retire": found.type in _RETIRABLE and standing.filter(pk=last.pk).exists(),
        "advice": kind.advice_by_variant.get(found.variant, kind.advice),
        "has_copies": found.type in ("echo", "duplicate")
        and found.variant in ("", BY_MEANING)
        and not last.part,
        "facts": facts,
    }
    return render(request, "findings/finding.html", context)


@page(GET=Permission.VIEW)
def checks(request: PageRequest) -> HttpResponse:
    return render(request, "findings/checks.html", {"agents": latest_checks(request.project)})


def _described(rows: Any) -> list[Occurrence]:
    """Each with the decision of its span, if that is one, and its memory's text as it then was."""
    occurrences = list(rows)
    made = Decision.objects.filter(
        trace__in=[o.trace_id for o in occurrences], span_id__in=[o.span_id for o in occurrences]
    )
    by_span = {(decision.trace_id, decision.span_id): decision for decision in made}
    events = Event.objects.filter(trace__in=[o.trace_id for o in occurrences]).exclude(content=None)
    told = events.exclude(memory=None).values_list("span_id", "memory", "content")[:5000]
    texts = {(span, memory): content for span, memory, content in told}
    part_of = cache(part_in)
    for occurrence in occurrences:
        now = occurrence.memory.content if occurrence.memory else ""
        occurrence.text = texts.get((occurrence.span_id, occurrence.memory_id), now)
        if occurrence.part:
            then = part_of(occurrence.text, occurrence.part) or part_of(now, occurrence.part)
            occurrence.text = then.text if then else "(a part that has since been changed)"
            occurrence.place = then
        occurrence.decision = by_span.get((occurrence.trace_id, occurrence.span_id))
    return occurrences
