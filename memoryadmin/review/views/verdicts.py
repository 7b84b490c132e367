from collections.abc import Callable
from functools import partial
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import truncatechars

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.review import actions, queue
from memoryadmin.review.changes import MAX_REASON
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy.documents import MAX_DAYS
from memoryadmin.review.views.queue import MAX_GROUP, show


class ApprovalForm(forms.Form):
    content = forms.CharField(required=False, strip=False)
    seen = forms.CharField(required=False)
    overwrite = forms.CharField(required=False)
    parts = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    scope = forms.CharField(required=False)
    subject = forms.CharField(required=False, max_length=MAX_ID_LENGTH)
    tenant = forms.CharField(required=False, max_length=MAX_ID_LENGTH)
    expire_days = forms.IntegerField(required=False, min_value=1, max_value=MAX_DAYS)

    def clean_content(self) -> str | None:
        return self.cleaned_data["content"] if "content" in self.data else None

    def clean_parts(self) -> list[int] | None:
        """With no box ticked, only `has_parts` shows that the form had boxes."""
        numbers = [forms.IntegerField().clean(each) for each in self.cleaned_data["parts"] or ()]
        return numbers if numbers or "has_parts" in self.data else None


class RejectionForm(forms.Form):
    reason = forms.CharField(required=False, max_length=MAX_REASON)


@page(POST=Permission.REVIEW)
def approve(request: PageRequest, uid: UUID) -> HttpResponse:
    return _decide(request, uid, ApprovalForm(request.POST), actions.approve_promotion)


@page(POST=Permission.REVIEW)
def reject(request: PageRequest, uid: UUID) -> HttpResponse:
    return _decide(request, uid, RejectionForm(request.POST), actions.reject_promotion)


@page(POST=Permission.REVIEW)
def claim(request: PageRequest, uid: UUID) -> HttpResponse:
    promotion = get_object_or_404(request.project.promotions, uid=uid)
    actions.claim_promotion(promotion, actor=request.actor)
    return HttpResponse(status=204)


def _decide(
    request: PageRequest, uid: UUID, form: forms.Form, action: Callable[..., None]
) -> HttpResponse:
    promotion = get_object_or_404(request.project.promotions, uid=uid)
    try:
        if not form.is_valid():
            raise Refused(" ".join(str(e) for errors in form.errors.values() for e in errors))
        action(promotion, **form.cleaned_data, actor=request.actor)
    except Refused as refusal:
        messages.error(request, str(refusal))
        return show(
            request, get_object_or_404(request.project.promotions, uid=uid), typed=form.data
        )

    near_copies = _decide_near_copies(request, promotion, partial(action, actor=request.actor))
    if promotion.state == Promotion.State.OVERTAKEN:
        messages.warning(request, "Its record changed while it waited, so nothing was overwritten.")
    else:
        others = f" and {near_copies} like it" if near_copies else ""
        quoted = truncatechars(_decided_text(promotion), 60)
        messages.success(request, f"{_outcome(promotion)}: “{quoted}”{others}.")
    return redirect(queue.after(promotion, request.actor) or promotion)


def _decide_near_copies(
    request: PageRequest, promotion: Promotion, decide: Callable[[Promotion], None]
) -> int:
    """Only those that the reviewer saw and left ticked, not any that have come since."""
    ticked = set(request.POST.getlist("also")[:MAX_GROUP]) if "together" in request.POST else set()
    group = queue.near_copies(promotion, request.actor)
    decided = 0
    for other in [other for other in group if str(other.uid) in ticked] if ticked else ():
        try:
            decide(other)
            decided += other.state != Promotion.State.OVERTAKEN
        except Refused as refusal:
            messages.error(request, str(refusal))
    return decided


def _decided_text(promotion: Promotion) -> str:
    return " ".join(part.change.shown for part in promotion.approved_parts) or promotion.text


def _outcome(promotion: Promotion) -> str:
    if promotion.state == Promotion.State.PENDING:
        return "Waiting for a second reviewer"
    command = promotion.result.commands.first() if promotion.result else None
    if command is None:
        if promotion.live and promotion.state == Promotion.State.REJECTED:
            return "Rejected. It had changed or gone, so nothing was taken out of the store"
        return promotion.get_state_display()
    verdict = "Approved" if promotion.state == Promotion.State.APPROVED else "Quarantine ordered"
    return f"{verdict}, and {'sent to the store' if command.copy_id else 'now a manual task'}"
