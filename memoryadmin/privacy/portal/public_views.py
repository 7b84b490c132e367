"""The portal's pages that need no visit."""

import time
from datetime import datetime
from uuid import UUID

from django import forms
from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext

from memoryadmin.accounts.access import ANYONE
from memoryadmin.core.pages import json_download
from memoryadmin.notifications.mail import is_configured
from memoryadmin.privacy.erasure import ALREADY_DELETED
from memoryadmin.privacy.id_resolution import requests_about
from memoryadmin.privacy.models import Options, PrivacyRequest, Visit
from memoryadmin.privacy.portal import links
from memoryadmin.privacy.portal.access import COOKIE, PortalRequest, portal
from memoryadmin.privacy.portal.receipt_words import retold
from memoryadmin.privacy.progress import waits_for_a_member

ANSWER_SECONDS = 0.1  # a known address is more work, which the clock must not give away


class EmailForm(forms.Form):
    email = forms.EmailField(max_length=254)


@portal("GET", "POST", access=ANYONE)
def ask(request: PortalRequest) -> HttpResponse:
    form = EmailForm(request.POST or None)
    if is_configured() and form.is_valid():
        answer_at = time.monotonic() + ANSWER_SECONDS
        links.email_link(request.project, form.cleaned_data["email"])
        time.sleep(max(0, answer_at - time.monotonic()))
        return redirect(f"{request.path}?sent")
    context = {"by_email": is_configured(), "form": form, "sent": "sent" in request.GET}
    return render(request, "portal/door.html", context)


@portal("GET", "POST", access=ANYONE)
def enter(request: PortalRequest, token: str) -> HttpResponse:
    """Only a POST spends the link, so a mail scanner that follows it does no harm."""
    project = request.project
    if request.method == "POST" and (cookie := links.begin_visit(project, token)):
        home = reverse("portal", args=[project.slug])
        response = redirect(home)
        secure = settings.SESSION_COOKIE_SECURE
        response.set_cookie(COOKIE, cookie, path=home, secure=secure, httponly=True, samesite="Lax")
        return response
    if links.unused(project, token):
        return render(request, "portal/enter.html")
    context = {"by_email": is_configured(), "spent": True}
    return render(request, "portal/door.html", context, status=410)


@portal("GET", access=ANYONE)
def logo(request: PortalRequest) -> HttpResponse:
    if not (options := Options.of(request.project)).logo_type:
        raise Http404
    return HttpResponse(bytes(options.logo), options.logo_type)


@portal("GET", access=ANYONE)
def follow(request: PortalRequest, uid: UUID) -> HttpResponse:
    """It outlives the visit, which an erasure ends. It shows nothing of the person's."""
    opened = get_object_or_404(request.project.privacy_requests, uid=uid)
    if "receipt" in request.GET and opened.signed_receipt:
        return json_download(opened.signed_receipt, f"receipt-{uid}")
    is_theirs = request.visit and requests_of(request.visit).filter(pk=opened.pk).exists()
    receipt = opened.signed_receipt
    context = {
        "opened": opened,
        "reason": gettext(ALREADY_DELETED) if opened.reason == ALREADY_DELETED else opened.reason,
        "receipt": receipt,
        "retold": receipt and not opened.lifted_at and retold(receipt, opened.type),
        "issued_at": receipt and datetime.fromisoformat(receipt["issued_at"]),
        "is_theirs": is_theirs,
        "is_with_staff": waits_for_a_member(opened),
    }
    return render(request, "portal/request.html", context)


def requests_of(visit: Visit) -> QuerySet[PrivacyRequest]:
    return requests_about(visit.project, visit.person)
