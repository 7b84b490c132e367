"""The words and links of notices about requests. None names the person."""

from django.db.models import QuerySet
from django.urls import reverse

from memoryadmin.accounts.models import Project
from memoryadmin.core.dates import day_in_words
from memoryadmin.privacy.models import PrivacyRequest

_ASKS: dict[str, str] = {
    PrivacyRequest.Type.DELETION: "to delete a person's data",
    PrivacyRequest.Type.ACCESS: "for a copy of a person's data",
    PrivacyRequest.Type.RESTRICTION: "to stop using a person's data",
}


def a_request(request: PrivacyRequest) -> str:
    return f"A request {_ASKS[request.type]}"


def due_date(request: PrivacyRequest) -> str:
    return day_in_words(request.due_on)


def page_of(project: Project, requests: QuerySet[PrivacyRequest]) -> str:
    """The list, if a notice is about several requests, or only about an opt-out."""
    found = list(requests[:2])
    return (
        found[0].get_absolute_url() if len(found) == 1 else reverse("privacy", args=[project.slug])
    )
