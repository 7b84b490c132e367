from django.db.models import Count, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.pages import paginate
from memoryadmin.core.shown_once import take_secret
from memoryadmin.dashboard.views.memories import COLUMNS as MEMORY_COLUMNS
from memoryadmin.dashboard.views.traces import with_activity
from memoryadmin.database.totals import total
from memoryadmin.ledger.aliases import with_aliases
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Subject
from memoryadmin.ledger.queries import subjects_matching
from memoryadmin.ledger.words import State
from memoryadmin.privacy.id_resolution import requests_about
from memoryadmin.privacy.models import PrivacyRequest

COLUMNS = {
    "Person": "external_id",
    "Tenant": "tenant",
    "Active memories": "active",
    "Held for review": "held",
    "Last recalled": "last_used_at",
}


@page(GET=Permission.VIEW)
def subjects(request: PageRequest) -> HttpResponse:
    found, text = request.project.subjects.all(), request.GET.get("q", "").strip()
    found = subjects_matching(found, text) if text else found
    found = found.order_by("external_id", "tenant")
    context = {
        "page": paginate(request, found, columns=COLUMNS, complete=_add_counts),
        "total": 0 if text else total(request.project.pk, "subjects"),
    }
    return render(request, "dashboard/subjects.html", context)


def _add_counts(rows: list[Subject]) -> None:
    by_pk = {subject.pk: subject for subject in rows}
    counted = (
        Subject.objects.filter(pk__in=by_pk)
        .values("pk")
        .annotate(
            active=Count("memories", filter=Q(memories__state=State.ACTIVE)),
            held=Count("memories", filter=Q(memories__state=State.HELD)),
            last_used_at=Max("memories__last_used_at"),
        )
    )
    for counts in counted:
        vars(by_pk[counts["pk"]]).update(counts)


@page(GET=Permission.VIEW)
def subject(request: PageRequest, pk: int) -> HttpResponse:
    subject = get_object_or_404(request.project.subjects, pk=pk)
    memories = subject.memories.select_related("store", "subject").order_by("-first_seen_at")
    context = {
        "subject": subject,
        "aliases": [other for other in with_aliases([pk]) if other != subject],
        "is_held": held_in(request.project.pk).covers(None, pk),
        "page": paginate(request, memories, columns=MEMORY_COLUMNS),
        "portal_link": take_secret(request),
        "open_requests": _open_requests(request, subject),
        "traces": with_activity(subject.traces.order_by("-started_at")[:10]),
    }
    return render(request, "dashboard/subject.html", context)


def _open_requests(request: PageRequest, subject: Subject) -> list[PrivacyRequest]:
    if Permission.PRIVACY not in request.actor.permissions:
        return []
    return list(requests_about(request.project, subject.person).filter(completed_at=None))


@page(GET=Permission.VIEW)
def options(request: PageRequest) -> HttpResponse:
    """For `PersonPicker`."""
    found, text = request.project.subjects.all(), request.GET.get("q", "").strip()
    people = (subjects_matching(found, text) if text else found).order_by("external_id")[:20]
    return render(request, "dashboard/people_options.html", {"people": people})
