from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count, Q, Value
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import BUTTON, is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, public_url, reporting
from memoryadmin.ledger.aliases import check_id
from memoryadmin.ledger.models import Restriction
from memoryadmin.ledger.words import MAX_ID_LENGTH, Op
from memoryadmin.privacy import actions, store_steps
from memoryadmin.privacy.api.requests import SettlementSerializer
from memoryadmin.privacy.copy_first import waits_until
from memoryadmin.privacy.due_dates import Law
from memoryadmin.privacy.export.document import as_file, export_for, format_in
from memoryadmin.privacy.id_resolution import near_matches_of, resolve
from memoryadmin.privacy.lookup import look_up
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.part_erasure import offered_parts
from memoryadmin.privacy.referrals import undecided_traces
from memoryadmin.stores.commands.models import Command

Identity = PrivacyRequest.Identity

_NEVER = datetime(9999, 1, 1, tzinfo=UTC)
_IDENTITIES = [(Identity.VOUCHED, "I vouch for it"), (Identity.UNVERIFIED, "Not verified yet")]


class RequestForm(forms.Form):
    subject = forms.CharField(label="The person's id", max_length=MAX_ID_LENGTH)
    tenant = forms.CharField(label="Tenant, if any", max_length=MAX_ID_LENGTH, required=False)
    type = forms.ChoiceField(
        choices=[("", "Choose…"), *PrivacyRequest.Type.choices],
        error_messages={"required": "Choose what the person asked for."},
    )
    identity = forms.ChoiceField(choices=_IDENTITIES, required=False)
    law = forms.ChoiceField(choices=[("", "The project's"), *Law.choices], required=False)
    received_on = forms.DateField(
        label="Received, if not today", required=False, widget=forms.DateInput({"type": "date"})
    )

    def clean_subject(self) -> str:
        try:
            check_id(self.cleaned_data["subject"])
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return str(self.cleaned_data["subject"])

    def terms(self) -> dict[str, Any]:
        stated = {name: value for name, value in self.cleaned_data.items() if value}
        return {"tenant": "", "identity": Identity.VOUCHED.value} | stated


@page(GET=Permission.PRIVACY, POST=Permission.PRIVACY)
def requests(request: PageRequest) -> HttpResponse:
    """Naming a person shows what is known of them; only the confirmation opens the request."""
    project, form = request.project, RequestForm(request.POST or None)
    context: dict[str, Any] = {}
    if form.is_valid():
        terms = form.terms()
        found = look_up(project, terms["subject"], terms["tenant"])
        offers = {preview_digest(terms, each): each for each in found}
        if is_confirmed(request, *offers):
            chosen: dict[str, Any] = terms | offers[request.POST[BUTTON]].named
            with reporting(request, "The request is open."):
                return redirect(actions.open_request(**chosen, actor=request.actor))
        context = {"terms": terms, "offers": offers}
    rows = project.privacy_requests.annotate(ended=Coalesce("completed_at", Value(_NEVER)))
    rows = rows.order_by("-ended", "received_on")
    by_hand = project.commands.filter(cause__memory__comebacks__isnull=False)
    comebacks = by_hand.filter(state=Command.State.PENDING)
    context |= {"form": form, "page": paginate(request, rows), "comebacks": comebacks[:20]}
    return render(request, "privacy/requests.html", context)


@page(GET=Permission.PRIVACY)
def one_request(request: PageRequest, uid: UUID) -> HttpResponse:
    project = request.project
    opened = get_object_or_404(project.privacy_requests, uid=uid)
    if request.GET.get("state", opened.state) != opened.state:  # asked by the part that polls
        return HttpResponse(headers={"HX-Refresh": "true"})
    namesakes = resolve(project, opened.named[1], None).subjects if opened.needs else []
    referrals = opened.referrals.filter(erase=None).select_related(
        "memory__subject", "memory__store"
    )
    writers = Count("memory__events__user", filter=Q(memory__events__op=Op.WRITE), distinct=True)
    undecided = undecided_traces(opened).select_related("trace")
    offers = [(each, offered_parts(each)) for each in referrals.annotate(writers=writers)[:100]]
    context = {
        "opened": opened,
        "receipt": opened.signed_receipt,
        "opener": actor_names([opened.opened_by]).get(opened.opened_by),
        "commands": store_steps.all_commands(opened),
        "referrals": offers,
        "has_parts": any(parts for _, parts in offers),
        "trace_referrals": undecided[:100],
        "tenants": sorted({subject.tenant for subject in namesakes}),
        "near_matches": near_matches_of(opened),
        "waits_until": opened.state == opened.State.COPY_FIRST and waits_until(opened),
        "laws": Law.choices,
        "is_restricting": Restriction.objects.filter(request=opened.uid).exists(),
        "follow": public_url(request, reverse("portal-request", args=[project.slug, uid])),
    }
    return render(request, "privacy/request.html", context)


@page(GET=Permission.PRIVACY)
def export(request: PageRequest, uid: UUID) -> HttpResponseBase:
    opened = get_object_or_404(request.project.privacy_requests, uid=uid)
    with reporting(request, ""):
        format = format_in(request)
        return as_file(export_for(opened, actor=request.actor), f"data-{uid}", format)
    return redirect(opened)


@page(POST=Permission.OVERSEE)
def settle(request: PageRequest, uid: UUID) -> HttpResponse:
    opened = get_object_or_404(request.project.privacy_requests, uid=uid)
    posted = request.POST.copy()
    for subject in near_matches_of(opened):
        if posted.get("near") == str(subject.pk):
            posted["match"], posted["tenant"] = subject.external_id, subject.tenant
    if posted.get("near") == "none":
        posted["match"] = ""
    form = SettlementSerializer(data=posted)
    with reporting(request, "Done."):
        if not form.is_valid():
            raise Refused(f"Check the form's {' and '.join(form.errors)}.")
        actions.settle(opened, **form.validated_data, actor=request.actor)
    return redirect(opened)
