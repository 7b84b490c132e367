from functools import cache
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.dates import day_in_words
from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.pages import paginate
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.database.totals import totals_by
from memoryadmin.decisions.models import Decision
from memoryadmin.findings import triage
from memoryadmin.findings.checks import latest_checks
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.detectors.kind import BY_MEANING
from memoryadmin.findings.filters import FORMER, NOBODY, FindingFilter
from memoryadmin.findings.finding_state import shown
from memoryadmin.findings.models import Finding, Occurrence
from memoryadmin.findings.sides import sides_of
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.outline import part_in
from memoryadmin.ledger.owned_facts import contradicted

_LINKS = ("memory__subject", "other__subject", "person", "trace__user")
_COLUMNS = {
    "Finding": "uid",
    "Type": "type",
    "Variant": "variant",
    "Description": "kind__label",
    "Serious": "kind__is_serious",
    "Text": "text",
    "Person": "person__external_id",
    "Tenant": "person__tenant",
    "State": "shown_state",
    "Snoozed until": "snoozed_until",
    "Acknowledged": "acknowledged_at",
    "Came back": "recurred",
    "Assignee": "assignee__email",
    "Times": "count",
    "Last": "last_at",
}
_OCCURRENCE_COLUMNS = {
    "Time": "at",
    "Memory": "memory_id",
    "Current text": "memory__content",
    "Other memory": "other_id",
    "Trace": "trace__otel_id",
    "User": "trace__user__external_id",
}
_CHECK_COLUMNS = {
    "Agent": "agent",
    "Check": "name",
    "Outcome": "outcome",
    "Detail": "detail",
    "Time": "at",
}
_NARROWING = ("serious", "acknowledged", "assignee")
_RETIRABLE = ("conflict", "duplicate", "stale", "unsupported")


class TriageForm(forms.Form):
    """Each button sends one of these, with the comment if one was typed."""

    state = forms.ChoiceField(choices=[(name, name) for name in triage.SETTABLE], required=False)
    acknowledge = forms.BooleanField(required=False)
    assign = forms.BooleanField(required=False)
    assignee = forms.CharField(required=False)
    snooze = forms.IntegerField(required=False, min_value=1, max_value=triage.MAX_SNOOZE_DAYS)
    comment = forms.CharField(required=False, max_length=triage.MAX_COMMENT)

    def apply(self, request: PageRequest, finding: Finding) -> None:
        if not self.is_valid():
            raise Refused(" ".join(f"Check the {n}: {e[0]}" for n, e in self.errors.items()))
        asked = self.cleaned_data
        if asked["comment"]:  # by itself, so that it is kept even if the rest is refused
            triage.comment(finding, asked["comment"], actor=request.actor)
            messages.success(request, "Your comment was added.")
        if any(asked[button] for button in ("state", "acknowledge", "snooze", "assign")):
            with write_lock(request.project.pk):
                now = get_object_or_404(request.project.findings, pk=finding.pk)
                messages.success(request, self._change(request, now))
        elif not asked["comment"]:
            raise Refused("Write a comment first.")

    def _change(self, request: PageRequest, finding: Finding) -> str:
        asked, actor = self.cleaned_data, request.actor
        refuse_if_stale(request, _facts_of(finding))
        if asked["state"]:
            triage.set_state(finding, asked["state"], actor=actor)
            return f"The finding is {asked['state']}."
        if asked["acknowledge"]:
            triage.acknowledge(finding, actor=actor)
            return "Acknowledged. It stays open, and counts as new again if it recurs."
        if asked["snooze"]:
            until = day_in_words(triage.snooze(finding, asked["snooze"], actor=actor))
            return f"Snoozed until {until}. Until then, it is on the Ignored tab."
        triage.assign(finding, asked["assignee"], actor=actor)
        return f"The finding is assigned to {asked['assignee'] or 'nobody'}."


def _facts_of(finding: Finding) -> Facts:
    assignee = finding.assignee.email if finding.assignee else "nobody"
    return {"the finding's state": finding.state, "the assignee": assignee}


@page(GET=Permission.VIEW)
def findings(request: PageRequest) -> HttpResponse:
    project, state = request.project, request.GET.get("state") or "open"
    asked = request.GET.dict() | {"state": state}
    filters = FindingFilter(asked, shown(project))
    rows = filters.qs.select_related("assignee").order_by("gravity", "-last_at")
    listed = paginate(request, rows, columns=_COLUMNS, complete=_add_latest)
    counts = _counts_by_type(project, asked)
    emails = triage.assignable(project).values_list("email", flat=True)
    assignees = {NOBODY: "Unassigned", FORMER: "Needs a new assignee"} | {e: e for e in emails}
    if chosen := asked.get("assignee"):
        assignees.setdefault(chosen, chosen)
    context = {
        "page": listed,
        "state": state,
        "states": triage.SETTABLE,
        "form": filters.form,
        "is_filtered": any(map(asked.get, ("type", *_NARROWING))),
        "assignees": assignees,
        "kinds": [
            (kind, counts.get(type_, 0))
            for type_, kind in KINDS.items()
            if counts.get(type_) or type_ == asked.get("type")
        ],
    }
    return render(request, "findings/findings.html", context)


def _add_latest(findings: list[Any]) -> None:
    """Each one's kind, and what its latest occurrence was about."""
    rows = Occurrence.objects.filter(pk__in=[row.latest for row in findings])
    latest = {each.finding_id: each for each in _described(rows.select_related(*_LINKS))}
    for row in findings:
        last: Any = latest.get(row.pk)
        row.kind, row.last, row.person, row.text = KINDS[row.type], last, None, ""
        row.shown_state = "snoozed" if row.snoozed_until else row.state
        if last and last.memory:
            row.person, row.text = last.memory.subject, last.text
        elif last and last.trace:
            row.person, row.text = last.trace.user, last.trace.service
            if last.decision and last.decision.name:
                row.text = f"{last.decision.name} {last.decision.arguments}"


def _counts_by_type(project: Project, asked: dict[str, Any]) -> dict[str, int]:
    if any(map(asked.get, _NARROWING)):  # for which no total is kept
        found = FindingFilter(asked | {"type": ""}, shown(project)).qs
        return dict(found.order_by().values_list("type").annotate(Count("pk")))
    totals = totals_by("label", project.pk, "findings")
    return {type_: totals.get(f"{asked['state']} {type_}", 0) for type_ in KINDS}


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def finding(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(shown(request.project), uid=uid)
    if request.method == "POST":
        try:
            TriageForm(request.POST).apply(request, found)
        except Refused as refusal:
            messages.error(request, str(refusal))
        return redirect(found)
    latest = found.occurrences.select_related(*_LINKS).order_by("-at", "-pk")
    rows, kind = paginate(request, latest, columns=_OCCURRENCE_COLUMNS), KINDS[found.type]
    occurrences, facts = _described(rows), {}
    last: Any = occurrences[0]
    if found.variant == "application" and (memory := last.memory) and memory.subject:
        theirs = dict(memory.subject.facts.values_list("name", "value"))
        facts = {name: theirs[name] for name in contradicted(last.text, theirs)}
    activity = list(found.activity.order_by("-pk")[:100])[::-1]
    names = actor_names(line.by for line in activity)
    standing = found.occurrences.filter(kind.standing)
    context = {
        "finding": found,
        "kind": kind,
        "meaning": kind.meanings[found.variant],
        "activity": [(names.get(line.by, "a former member"), line) for line in activity],
        "assignable": triage.assignable(request.project),
        "has_runs": any(each.trace_id for each in occurrences),
        "stands": triage.still_stands(found),
        "seen": snapshot(_facts_of(found)),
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
    agents = latest_checks(request.project)
    offer_export(request, [each for results in agents.values() for each in results], _CHECK_COLUMNS)
    return render(request, "findings/checks.html", {"agents": agents})


def _described(rows: Any) -> list[Occurrence]:
    """Each with the decision of its span, if that is one, and its memory's text as it then was."""
    occurrences = list(rows)
    made = Decision.objects.filter(
        trace__in=[o.trace_id for o in occurrences], span_id__in=[o.span_id for o in occurrences]
    )
    by_span = {(decision.trace_id, decision.span_id): decision for decision in made}
    events = Event.objects.filter(
        trace__in=[o.trace_id for o in occurrences],
        span_id__in=[o.span_id for o in occurrences],
        memory__in=[o.memory_id for o in occurrences],
    )
    told = events.exclude(content=None).values_list("span_id", "memory", "content")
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
