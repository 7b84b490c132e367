from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.datetime_fields import MomentField
from memoryadmin.core.list_exports import Export
from memoryadmin.core.pages import paginate
from memoryadmin.core.spreadsheets import csv_download
from memoryadmin.decisions.knowledge import known_of
from memoryadmin.decisions.lineage import MAX_FAMILY, Lineage
from memoryadmin.decisions.lineage_graph import HEIGHT, WIDTH, draw
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.models import Subject, Trace
from memoryadmin.ledger.queries import find_memory

RUNS_A_PAGE, FAMILY_SHOWN = 50, 50
_PICKER = forms.DateTimeInput({"type": "datetime-local"})


class CsvRow(NamedTuple):
    type: str
    at: str = ""
    person: str = ""
    text: str = ""
    memory: UUID | str = ""
    derived_from: UUID | str = ""
    trace: str = ""
    decision: UUID | str = ""


class TimesForm(forms.Form):
    at = MomentField(label="Time, in UTC", required=False, widget=_PICKER)
    since = MomentField(label="Compare with this earlier time", required=False, widget=_PICKER)


@page(GET=Permission.VIEW)
def lineage(request: PageRequest, uid: UUID) -> HttpResponse:
    found = Lineage(find_memory(request.project, uid))
    history = history_of(found.root)
    version = history.current if history else None
    source = version.source if version else None
    trace = Trace.objects.filter(pk=(version and version.trace_id) or 0).first()
    source_url = (
        reverse("trace", args=[request.project.slug, trace.otel_id]) if trace else "#source"
    )
    latest = found.runs()
    runs = paginate(request, Trace.objects.filter(pk__in=latest).only("pk"), RUNS_A_PAGE)
    exposures = list(found.exposures([run.pk for run in runs]))
    context = {
        "lineage": found,
        "memory": found.root,
        "source": source,
        "source_url": source_url,
        "family": [member.memory for member in found.family[:FAMILY_SHOWN]],
        "derived": len(found.family) - 1,
        "is_cut": len(found.family) >= MAX_FAMILY,
        "page": runs,
        "runs": len(latest),
        "exposures": exposures,
        "decisions": sum(len(exposure.decisions) for exposure in exposures),
        "people": len({exposure.trace.user_id for exposure in exposures} - {None}),
        "graph": draw(found, source, source_url, exposures),
        "node": {"width": WIDTH, "height": HEIGHT},
    }
    return render(request, "decisions/lineage.html", context)


@page(GET=Permission.VIEW)
def export(request: PageRequest, uid: UUID) -> HttpResponseBase:
    found = Lineage(find_memory(request.project, uid))
    audit.record("lineage.exported", request.actor, memory=found.root.uid)
    return csv_download(f"lineage-{found.root.uid}", CsvRow._fields, _rows(found))


@page(GET=Permission.VIEW)
def knowledge(request: PageRequest, pk: int) -> HttpResponse:
    subject, form = get_object_or_404(request.project.subjects, pk=pk), TimesForm(request.GET)
    context = {"subject": subject, "form": form}
    if form.is_valid():
        at, since = form.cleaned_data["at"] or timezone.now(), form.cleaned_data["since"]
        at, since = max(at, since or at), since and min(at, since)
        context |= {"at": at, "since": since, "changes": (changes := known_of(subject, at, since))}
        if request.GET.get("export") == "csv":
            rows = ((c.memory.uid, c.kind, c.before or "", c.after or "") for c in changes)
            raise Export(csv_download("knowledge", ("Memory", "Change", "Before", "Text"), rows))
    return render(request, "decisions/knowledge.html", context)


def _rows(found: Lineage) -> Iterator[CsvRow]:
    history = history_of(found.root)
    if source := history and history.current and history.current.source:
        name, excerpt = source.get("name", ""), source.get("excerpt", "")
        yield CsvRow(source["type"], person=name, text=excerpt, memory=found.root.uid)
    for memory, parent, _, _ in found.family:
        at, person = memory.first_seen_at.isoformat(), _id_of(memory.subject)
        yield CsvRow("memory", at, person, memory.content, memory.uid, derived_from=parent or "")
    for trace, met_at, uids, by_text, decisions in found.exposures(found.runs(uses=None)):
        how, memories = "quotation" if by_text else "retrieval", " ".join(map(str, uids))
        use = CsvRow(how, met_at.isoformat(), _id_of(trace.user), "", memories, trace=trace.otel_id)
        yield use
        for decision in decisions:
            at, text = decision.at.isoformat(), f"{decision.name} {decision.arguments}".strip()
            yield use._replace(type="decision", at=at, text=text, decision=decision.uid)


def _id_of(subject: Subject | None) -> str:
    return subject.external_id if subject else ""
