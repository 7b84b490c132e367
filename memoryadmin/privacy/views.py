from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands.models import Command
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.privacy.actions import check_subject, request_deletion


class DeletionForm(forms.Form):
    subject = forms.CharField(label="The person's exact id", max_length=MAX_ID_LENGTH)
    tenant = forms.CharField(label="Tenant, if any", max_length=MAX_ID_LENGTH, required=False)

    def clean_subject(self) -> str:
        try:
            check_subject(self.cleaned_data["subject"])
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return str(self.cleaned_data["subject"])


@page(GET=Permission.PRIVACY, POST=Permission.PRIVACY)
def requests(request: PageRequest) -> HttpResponse:
    """Naming a person shows what is known of them; only the confirmation opens the request."""
    form, matches = DeletionForm(request.POST or None), None
    if form.is_valid():
        subject, tenant = form.cleaned_data["subject"], form.cleaned_data["tenant"]
        if "confirmed" in request.POST:
            with reporting(request, "Deletion requested."):
                opened = request_deletion(subject=subject, tenant=tenant, actor=request.actor)
                return redirect("privacy-request", request.project.slug, opened.uid)
        matches = request.project.subjects.filter(external_id=subject).order_by("tenant")
        matches = matches.filter(tenant=tenant) or matches
    context = {
        "form": form,
        "matches": matches,
        "page": paginate(request, request.project.privacy_requests.order_by("-pk")),
    }
    return render(request, "privacy/requests.html", context)


@page(GET=Permission.PRIVACY)
def one_request(request: PageRequest, uid: UUID) -> HttpResponse:
    opened = get_object_or_404(request.project.privacy_requests, uid=uid)
    context = {
        "privacy_request": opened,
        "opener": actor_names([opened.opened_by]).get(opened.opened_by),
        "commands": Command.objects.filter(step__request=opened).order_by("pk"),
    }
    return render(request, "privacy/request.html", context)
