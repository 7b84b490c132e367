from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import truncatechars

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import reporting
from memoryadmin.core.stale_pages import refuse_if_stale
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.review import actions, queue
from memoryadmin.review.changes import MAX_REASON
from memoryadmin.review.models import Promotion
from memoryadmin.review.views.queue import MAX_GROUP, facts_shown, show
from memoryadmin.review.withdrawals import withdraw_approval
from memoryadmin.stores.commands.models import Command


def _short_text(what: str, limit: int) -> forms.CharField:
    too_long = {"max_length": f"Shorten {what} to {limit} characters."}
    return forms.CharField(required=False, max_length=limit, error_messages=too_long)


class ApprovalForm(forms.Form):
    """A field that the form did not have keeps what an earlier reviewer chose."""

    content = forms.CharField(required=False, strip=False)
    overwrite = forms.CharField(required=False)
    parts = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    scope = forms.CharField(required=False)
    subject = _short_text("the person's id", MAX_ID_LENGTH)
    tenant = _short_text("the tenant", MAX_ID_LENGTH)
    expire_on = forms.DateField(
        required=False, error_messages={"invalid": "Enter the expiry date as year-month-day."}
    )

    def clean_content(self) -> str | None:
        return self.cleaned_data["content"] if "content" in self.data else None

    def clean_parts(self) -> list[int] | None:
        """With no box ticked, only `has_parts` shows that the form had boxes."""
        numbers = [forms.IntegerField().clean(each) for each in self.cleaned_data["parts"] or ()]
        return numbers if numbers or "has_parts" in self.data else None

    def clean(self) -> dict[str, Any]:
        return self.cleaned_data | {"no_expiry": self.data.get("expire_on") == ""}


class RejectionForm(forms.Form):
    reason = _short_text("the reason", MAX_REASON)


@page(POST=Permission.REVIEW)
def approve(request: PageRequest, uid: UUID) -> HttpResponse:
    if "withdraw" in request.POST:
        return _withdraw(request, uid)
    return _decide(request, uid, ApprovalForm(request.POST), actions.approve_promotion)


@page(POST=Permission.REVIEW)
def reject(request: PageRequest, uid: UUID) -> HttpResponse:
    return _decide(request, uid, RejectionForm(request.POST), actions.reject_promotion)


@page(POST=Permission.REVIEW)
def claim(request: PageRequest, uid: UUID) -> HttpResponse:
    promotion = get_object_or_404(request.project.promotions, uid=uid)
    actions.claim_promotion(promotion, actor=request.actor)
    return HttpResponse(status=204)


def _withdraw(request: PageRequest, uid: UUID) -> HttpResponse:
    done = "The approval is withdrawn. Decide on this write again."
    with reporting(request, done), write_lock(request.project.pk):
        promotion = get_object_or_404(request.project.promotions, uid=uid)
        if promotion.state != Promotion.State.PENDING:
            refuse_if_stale(request, facts_shown(promotion))
        was_tried = Command.objects.filter(cause=promotion.result_id or 0, failures__gt=0).exists()
        withdraw_approval(promotion, actor=request.actor)
        if was_tried:
            messages.warning(
                request, "A failed try may have changed the store. An inventory will show."
            )
    return redirect("promotion", request.project.slug, uid)


def _decide(
    request: PageRequest, uid: UUID, form: forms.Form, action: Callable[..., None]
) -> HttpResponse:
    try:
        if not form.is_valid():
            raise Refused(" ".join(str(e) for errors in form.errors.values() for e in errors))
        with write_lock(request.project.pk):
            promotion = get_object_or_404(request.project.promotions, uid=uid)
            if was_waiting := promotion.state == Promotion.State.PENDING:
                refuse_if_stale(request, facts_shown(promotion))
            action(promotion, **form.cleaned_data, actor=request.actor)
            is_changed = promotion.changes and promotion.state != Promotion.State.REJECTED
            if is_changed and _ticked(request):
                raise Refused(
                    "Nothing was done, because the similar writes would not get the same changes. "
                    "Approve this write by itself."
                )
    except Refused as refusal:
        messages.error(request, str(refusal))
        return show(
            request, get_object_or_404(request.project.promotions, uid=uid), typed=form.data
        )

    near_copies = _decide_near_copies(request, promotion, partial(action, actor=request.actor))
    quoted = f"“{truncatechars(_decided_text(promotion), 60)}”"
    if not (was_waiting or near_copies):
        messages.info(request, f"{quoted} was already {promotion.state}, so nothing changed.")
    elif promotion.state == Promotion.State.OVERTAKEN:
        messages.warning(
            request, "The memory changed while this write waited, so nothing was overwritten."
        )
    else:
        others = f" and {near_copies} like it" if near_copies else ""
        verdict = "Rejected" if promotion.state == Promotion.State.REJECTED else "Approved"
        messages.success(request, f"{verdict} {quoted}{others}. {_next_step(promotion)}".strip())
    return redirect(queue.after(promotion, request.actor) or promotion)


def _ticked(request: PageRequest) -> set[str]:
    return set(request.POST.getlist("also")[:MAX_GROUP]) if "together" in request.POST else set()


def _decide_near_copies(
    request: PageRequest, promotion: Promotion, decide: Callable[[Promotion], None]
) -> int:
    """Only those that the reviewer saw and left ticked, not any that have come since."""
    ticked, group = _ticked(request), queue.near_copies(promotion, request.actor)
    decided = 0
    for other in [other for other in group if str(other.uid) in ticked] if ticked else ():
        try:
            decide(other)
            decided += other.state != Promotion.State.OVERTAKEN
        except Refused as refusal:
            messages.error(request, str(refusal))
    return decided


def _decided_text(promotion: Promotion) -> str:
    approved = " ".join(part.change.shown for part in promotion.approved_parts)
    return promotion.changes.get("content") or approved or promotion.text


def _next_step(promotion: Promotion) -> str:
    if promotion.state == Promotion.State.PENDING:
        return "It now waits for a second reviewer."
    is_rejected = promotion.state == Promotion.State.REJECTED
    command = promotion.result.commands.first() if promotion.result else None
    if command is None:
        is_gone = promotion.live and is_rejected
        return "It had already changed or gone, so nothing was taken out of the store." * is_gone
    if not command.copy_id:
        return "memoryadmin cannot reach this store, so the change is now a task to do by hand."
    return f"The store was told to {'remove' if is_rejected else 'save'} it."
