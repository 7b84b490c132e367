from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count, Q, QuerySet, Value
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
from memoryadmin.core.list_exports import AT_ONCE
from memoryadmin.core.pages import paginate, public_url, reporting
from memoryadmin.core.pagination import page_of
from memoryadmin.core.spreadsheets import csv_download
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.aliases import check_id
from memoryadmin.ledger.models import Restriction
from memoryadmin.ledger.person_picker import PersonPicker
from memoryadmin.ledger.words import MAX_ID_LENGTH, Op
from memoryadmin.privacy import actions, progress, store_steps
from memoryadmin.privacy.api.requests import SettlementSerializer
from memoryadmin.privacy.copy_first import waits_until
from memoryadmin.privacy.due_dates import Law
from memoryadmin.privacy.export.document import as_file, export_for, format_in
from memoryadmin.privacy.id_resolution import near_matches_of, resolve
from memoryadmin.privacy.lookup import look_up
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.part_erasure import offered_parts
from memoryadmin.privacy.referrals import undecided_in, undecided_traces
from memoryadmin.stores.commands.models import Command

Identity = PrivacyRequest.Identity

_NEVER = datetime(9999, 1, 1, tzinfo=UTC)
_IDENTITIES = [(Identity.VOUCHED, "I have checked it"), (Identity.UNVERIFIED, "Not checked yet")]
_COLUMNS = ("Request", "Type", "Person", "Tenant", "State", "Law", "Received", "Due")
_ANSWER_COLUMNS = ("Answered", "Days late", "Outcome")
_DONE = {
    "approve": "The request is approved, and has started.",
    "refuse": "The request is refused. The person's page shows your reason.",
    "extend": "The due date is extended. The person's page shows your reason.",
    "amend": "The law and the date are saved, and the due date follows from them.",
    "lift": "The restriction is lifted.",
    "recheck": "The stores are being searched again.",
    "erase_parts": "The person's parts are being erased.",
    "erase": "The selected records are being erased.",
    "keep": "The selected records are kept. The receipt will say so.",
}
_PROBLEMS = {
    "law": "Choose a law from the list.",
    "received_on": "Enter the date on which the request was received.",
    "reason": "The reason has a character that cannot be saved.",
}


class RequestForm(forms.Form):
    subject = forms.CharField(
        label="The person's id", max_length=MAX_ID_LENGTH, widget=PersonPicker()
    )
    tenant = forms.CharField(label="Tenant, if any", max_length=MAX_ID_LENGTH, required=False)
    type = forms.ChoiceField(
        choices=[("", "Choose…"), *PrivacyRequest.Type.choices],
        error_messages={"required": "Choose what the person asked for."},
    )
    identity = forms.ChoiceField(choices=_IDENTITIES, required=False)
    law = forms.ChoiceField(choices=[("", "The project's default"), *Law.choices], required=False)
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
def requests(request: PageRequest) -> HttpResponseBase:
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
    if request.GET.get("export") == "csv":  # the person is encrypted, and the due date is computed
        return csv_download("privacy-requests", _COLUMNS + _ANSWER_COLUMNS, _cells(rows))
    listed = paginate(request, rows)
    listed.can_export = True
    by_hand = project.commands.filter(cause__memory__comebacks__isnull=False)
    comebacks = by_hand.filter(state=Command.State.PENDING)
    context |= {"form": form, "page": listed, "comebacks": comebacks[:20]}
    context["rows"] = [(each, progress.state_in_words(each)) for each in listed]
    return render(request, "privacy/requests.html", context)


def _cells(rows: QuerySet[PrivacyRequest]) -> Iterator[list[object]]:
    cursor = ""
    while True:
        some = page_of(rows, cursor, AT_ONCE)
        for each in some:
            tenant, person = each.person or ("", "")
            yield [
                *(each.uid, each.type, person, tenant, progress.state_in_words(each), each.law),
                *(each.received_on, each.due_on),
                each.completed_at.date() if each.completed_at else "",
                each.days_late,
                (each.signed_receipt or {}).get("outcome", ""),
            ]
        if not (cursor := some.next):
            return


@page(GET=Permission.PRIVACY)
def one_request(request: PageRequest, uid: UUID) -> HttpResponse:
    project = request.project
    opened = get_object_or_404(project.privacy_requests, uid=uid)
    namesakes = resolve(project, opened.named[1], None).subjects if opened.needs else []
    referrals = opened.referrals.filter(erase=None).select_related(
        "memory__subject", "memory__store"
    )
    writers = Count("memory__events__user", filter=Q(memory__events__op=Op.WRITE), distinct=True)
    undecided = undecided_traces(opened).select_related("trace")
    offers = [(each, offered_parts(each)) for each in referrals.annotate(writers=writers)[:100]]
    context = {
        "opened": opened,
        "state": progress.state_in_words(opened),
        "by_hand": len(progress.tasks_by_hand(opened)),
        "snapshots": {form: snapshot(facts) for form, facts in _facts_of(opened).items()},
        "receipt": opened.signed_receipt,
        "with_copies": _stores_with_copies(opened.signed_receipt or {}),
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


def _stores_with_copies(receipt: dict[str, Any]) -> set[str]:
    copies = {(place["store"], place.get("copy")) for place in receipt.get("places", ())}
    return {store for store, count in Counter(store for store, _ in copies).items() if count > 1}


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
    with reporting(request, _DONE.get(posted.get("do", ""), "")), write_lock(request.project.pk):
        if not form.is_valid():
            damaged = "Nothing was done, because the form was damaged. Try again."
            raise Refused(_PROBLEMS.get(next(iter(form.errors)), damaged))
        opened.refresh_from_db()
        for facts in _facts_of(opened).values():
            refuse_if_stale(request, facts)
        actions.settle(opened, **form.validated_data, actor=request.actor)
    return redirect(opened)


def _facts_of(opened: PrivacyRequest) -> dict[str, Facts]:
    """What each of the page's forms rests on."""
    return {
        "approval": {"the request's state": opened.get_state_display()},
        "decision": {"the number of records to decide on": undecided_in(opened)},
        "dates": {"the law": opened.get_law_display(), "the date received": opened.received_on},
    }
