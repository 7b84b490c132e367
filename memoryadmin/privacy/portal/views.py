"""The portal's pages for a visitor."""

from uuid import UUID

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from memoryadmin.accounts.actors import Actor
from memoryadmin.core.confirmation import is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate
from memoryadmin.ledger.aliases import subjects_of
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.secret_patterns import CARD
from memoryadmin.ledger.tombstones import opted_out_at
from memoryadmin.ledger.words import IN_STORE, Outcome, State
from memoryadmin.privacy.actions import open_request
from memoryadmin.privacy.export.document import as_file, export_for, export_of, format_in
from memoryadmin.privacy.footprint import plainly_theirs
from memoryadmin.privacy.models import PrivacyRequest, Visit
from memoryadmin.privacy.portal import actions
from memoryadmin.privacy.portal.access import PortalRequest, portal
from memoryadmin.privacy.portal.edit_form import edited
from memoryadmin.privacy.portal.plain_words import fields_of, in_plain_words, parts_in
from memoryadmin.privacy.portal.public_views import requests_of
from memoryadmin.retention.actions import confirm_memory
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.parts import FIELD

LISTED_PARTS = 20


@portal("GET")
def home(request: PortalRequest, visit: Visit) -> HttpResponse:
    """With `all`, that one memory with every part."""
    rows, is_one = _memories(visit).order_by("-first_seen_at"), "all" in request.GET
    try:
        page = paginate(request, rows.filter(uid=request.GET["all"]) if is_one else rows, 30)
    except ValidationError:
        raise Http404 from None
    subjects = subjects_of(visit.project, visit.person)
    context = {
        "page": page,
        "shown": in_plain_words(list(page), subjects, None if is_one else LISTED_PARTS),
        "is_one": is_one,
        "opted_out": bool(opted_out_at(visit.project, [visit.person])),
        "requests": requests_of(visit)[:5],
    }
    return render(request, "portal/home.html", context)


@portal("GET", "POST")
def correct(request: PortalRequest, visit: Visit, uid: UUID) -> HttpResponse:
    memory = get_object_or_404(_memories(visit), uid=uid)
    parts, key = parts_in(memory.content), request.GET.get("part", "")
    if not (
        part := next((p for p in parts if p.key == key or (not key and len(parts) == 1)), None)
    ):
        return _has_changed(request)
    fields, problem = fields_of(part), ""
    if request.method == "POST":
        typed = request.POST.getlist("text")
        fields |= dict(zip(fields, typed, strict=False))
        try:
            _refuse_secrets(" ".join(typed), visit)
            return _done(request, _save(memory, edited(memory.content, part, typed), visit))
        except Refused as refusal:
            problem = str(refusal)
    return render(request, "portal/correct.html", {"fields": fields, "problem": problem})


@portal("GET", "POST")
def remove(request: PortalRequest, visit: Visit, uid: UUID) -> HttpResponse:
    memory = get_object_or_404(_memories(visit), uid=uid)
    parts, key = parts_in(memory.content), request.GET.get("part", "")
    if key and not (named := [part for part in parts if part.key == key]):
        return _has_changed(request)
    # A record is nothing without its text, or its only part.
    is_whole = not key or len(parts) == 1 or (named[0].form == FIELD and named[0].is_prose)
    # The assistant may rewrite it meanwhile.
    previewed = preview_digest(memory.content if is_whole else key)
    if not is_confirmed(request, previewed):
        going = [fields_of(part) for part in (parts if is_whole else named)]
        return render(request, "portal/remove.html", {"going": going, "previewed": previewed})
    try:
        if is_whole:
            actions.remove_memory(memory, actor=Actor.person(visit.project))
        else:
            actions.remove_part(memory, key, actor=Actor.person(visit.project))
    except Refused:
        why = actions.why_unchangeable(memory)
        return _done(request, why, messages.ERROR) if why else _has_changed(request)
    return _done(request, _("It is being removed."))


@portal("POST")
def still_true(request: PortalRequest, visit: Visit, uid: UUID) -> HttpResponse:
    confirm_memory(get_object_or_404(_memories(visit), uid=uid), actor=Actor.person(visit.project))
    return _done(request, _("Thank you. The assistant will keep this note."))


@portal("GET")
def download(request: PortalRequest, visit: Visit) -> HttpResponseBase:
    """What we hold now. With `request`, also what the stores listed for that request."""
    actor = Actor.person(visit.project)
    try:
        format = format_in(request)
        if "request" not in request.GET:
            document = export_of(visit.person, actor=actor)
        else:
            opened = get_object_or_404(requests_of(visit), uid=UUID(request.GET["request"]))
            document = export_for(opened, actor=actor)
    except (Refused, ValueError):
        return _done(
            request,
            _("That copy is no longer available. Choose “Ask for a full copy” for a new one."),
            messages.ERROR,
        )
    return as_file(document, "what-the-assistant-remembers", format)


@portal("POST")
def remembering(request: PortalRequest, visit: Visit) -> HttpResponse:
    stops = "stop" in request.POST
    actions.opt_out(visit.person, is_on=stops, actor=Actor.person(visit.project))
    stopped = _(
        "The assistant should now make no new notes about you. If any get through, we delete them "
        "when we next check its memory."
    )
    resumed = _("The assistant can make new notes about you again.")
    return _done(request, stopped if stops else resumed)


@portal("GET", "POST")
def new_request(request: PortalRequest, visit: Visit, type: str) -> HttpResponse:
    if type not in PrivacyRequest.Type.values:
        raise Http404
    if request.method == "GET":
        return render(request, "portal/new_request.html", {"type": type})
    (tenant, subject), actor = visit.person, Actor.person(visit.project)
    if "stop" in request.POST:
        actions.opt_out(visit.person, is_on=True, actor=actor)
    identity = PrivacyRequest.Identity.LINK
    opened = open_request(type, subject, tenant=tenant, identity=identity, actor=actor)
    return redirect("portal-request", visit.project.slug, opened.uid)


@portal("POST")
def leave(request: PortalRequest, visit: Visit) -> HttpResponse:
    Visit.objects.filter(pk=visit.pk).update(expires_at=timezone.now())
    return redirect("portal-ask", visit.project.slug)


def _save(memory: Memory, text: str, visit: Visit) -> str:
    """Returns what to tell the person."""
    if text == memory.content:
        return _("Nothing was changed.")
    try:
        verdict = actions.correct_memory(memory, text, actor=Actor.person(visit.project))
    except Refused:  # its other reasons are worded for staff
        unfit = _("The assistant cannot keep the note in this form. Try other words.")
        raise Refused(actions.why_unchangeable(memory) or unfit) from None
    if verdict == Verdict.ALLOW:
        return _("Thank you. We are saving your edit.")
    if verdict == Verdict.HOLD:
        return _("Thank you. Our staff will check your edit before the assistant uses it.")
    if opted_out_at(visit.project, [visit.person]):
        raise Refused(
            _("You asked us to remember nothing new. Choose “Let it remember again” first.")
        )
    raise Refused(_("Our rules do not let the assistant remember this. Try other words."))


def _refuse_secrets(text: str, visit: Visit) -> None:
    secrets = secrets_in(masker_of(visit.project).text(text))
    if CARD in secrets:
        raise Refused(_("It seems to contain a card number. Take the number out."))
    if secrets:
        raise Refused(_("It seems to contain a password or another secret. Take that out."))


def _has_changed(request: PortalRequest) -> HttpResponse:
    told = _("That has changed since you opened the page. This is what is remembered now.")
    return _done(request, told, messages.ERROR)


def _memories(visit: Visit) -> QuerySet[Memory]:
    theirs = plainly_theirs(subjects_of(visit.project, visit.person))
    is_leaving = Q(state=State.DELETED, evidence=Outcome.ORDERED)
    return theirs.filter(Q(state__in=IN_STORE) | is_leaving)


def _done(request: PortalRequest, text: str, level: int = messages.SUCCESS) -> HttpResponse:
    messages.add_message(request, level, text)
    return redirect("portal", request.project.slug)
