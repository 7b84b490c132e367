"""Legal holds, aliases and the project's privacy options."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.text import Truncator

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, public_url, reporting
from memoryadmin.core.shown_once import redirect_showing
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger import aliases, holds
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.person_picker import PersonPicker
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.notifications.mail import is_configured
from memoryadmin.privacy.due_dates import Law
from memoryadmin.privacy.id_resolution import hold_by_name
from memoryadmin.privacy.models import Options
from memoryadmin.privacy.options import MAX_LOGO_BYTES, set_options
from memoryadmin.privacy.portal.links import mint_link
from memoryadmin.privacy.signatures import public_key_of

_HOLD_COLUMNS = {
    "Matter": "matter",
    "Person": "subject__external_id",
    "Tenant": "subject__tenant",
    "Store": "store__name",
    "Since": "created_at",
}


class HoldForm(forms.Form):
    matter = forms.CharField(
        label="Legal matter",
        max_length=200,
        error_messages={"required": "Name the matter, such as a case number."},
    )
    subject = forms.CharField(
        label="A person's id", max_length=MAX_ID_LENGTH, required=False, widget=PersonPicker()
    )
    tenant = forms.CharField(label="Their tenant, if any", max_length=MAX_ID_LENGTH, required=False)
    store = forms.ChoiceField(label="Or a store", required=False)

    def __init__(self, project: Project, data: QueryDict | None) -> None:
        super().__init__(data)
        names = project.stores.order_by("name").values_list("name", flat=True).distinct()
        store: Any = self.fields["store"]
        store.choices = [("", "None"), *((name, Truncator(name).chars(40)) for name in names)]


class AliasForm(forms.Form):
    alias = forms.CharField(max_length=MAX_ID_LENGTH)


class OptionsForm(forms.Form):
    law = forms.ChoiceField(label="The default law, which sets due dates", choices=Law.choices)
    requires_approval = forms.BooleanField(
        label="Each request waits for a member's approval", required=False
    )
    logo = forms.FileField(label="The portal's logo, a PNG or JPEG", required=False)
    no_logo = forms.BooleanField(label="Remove the logo", required=False)


@page(GET=Permission.OVERSEE, POST=Permission.OVERSEE)
def legal_holds(request: PageRequest) -> HttpResponse:
    form = HoldForm(request.project, request.POST or None)
    if form.is_valid():
        terms = {name: value for name, value in form.cleaned_data.items() if value}
        try:
            held = hold_by_name(**terms, actor=request.actor).subject
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "The hold is in place.")
            if held and not (held.events.exists() or held.traces.exists()):
                messages.warning(
                    request, "memoryadmin has no data under this id. Check its spelling."
                )
            return redirect("holds", request.project.slug)
    rows = request.project.holds.select_related("subject", "store").order_by("-pk")
    context = {"form": form, "page": paginate(request, rows, columns=_HOLD_COLUMNS)}
    return render(request, "privacy/holds.html", context)


@page(POST=Permission.OVERSEE)
def release(request: PageRequest, pk: int) -> HttpResponse:
    with reporting(request, "The hold is released. Deletions that waited for it go ahead."):
        holds.release_hold(get_object_or_404(request.project.holds, pk=pk), actor=request.actor)
    return redirect("holds", request.project.slug)


@page(POST=Permission.PRIVACY)
def alias(request: PageRequest, pk: int) -> HttpResponse:
    subject, form = get_object_or_404(request.project.subjects, pk=pk), AliasForm(request.POST)
    separates = "separate" in request.POST
    told = (
        "This id now counts as a separate person."
        if separates
        else "The two ids are now one person."
    )
    with reporting(request, told):
        if separates:
            aliases.remove_alias(subject, actor=request.actor)
        elif form.is_valid():
            other = Person(subject.tenant, form.cleaned_data["alias"])
            aliases.add_alias(subject.person, other, actor=request.actor)
        else:
            raise Refused(f"Enter the other id, of up to {MAX_ID_LENGTH} characters.")
    return redirect("subject", request.project.slug, pk)


@page(POST=Permission.PRIVACY)
def portal_link(request: PageRequest, pk: int) -> HttpResponse:
    subject = get_object_or_404(request.project.subjects, pk=pk)
    their_page = reverse("subject", args=[request.project.slug, pk])
    with reporting(request, ""):
        path, _ = mint_link(subject.external_id, tenant=subject.tenant, actor=request.actor)
        return redirect_showing(request, their_page, public_url(request, path))
    return redirect(their_page)


@page(GET=Permission.PRIVACY, POST=Permission.ADMINISTER)
def options(request: PageRequest) -> HttpResponse:
    project = request.project
    saved = Options.of(project)
    initial = vars(saved) | {"logo": None}
    form = OptionsForm(request.POST or None, request.FILES or None, initial=initial)
    if request.method == "GET" and not saved.logo_type:
        del form.fields["no_logo"]
    if form.is_valid():
        upload, no_logo = form.cleaned_data.pop("logo"), form.cleaned_data.pop("no_logo")
        logo = upload.read(MAX_LOGO_BYTES + 1) if upload else b"" if no_logo else None
        with reporting(request, "The options are saved."), write_lock(project.pk):
            refuse_if_stale(request, _facts_of(Options.of(project)))
            set_options(**form.cleaned_data, logo=logo, actor=request.actor)
        return redirect("privacy-options", project.slug)
    context = {
        "form": form,
        "seen": snapshot(_facts_of(saved)),
        "door": public_url(request, reverse("portal-ask", args=[project.slug])),
        "by_email": is_configured(),
        "public_key": public_key_of(project),
    }
    return render(request, "privacy/options.html", context)


def _facts_of(options: Options) -> Facts:
    return {
        "the default law": options.get_law_display(),
        "the need for approval": "on" if options.requires_approval else "off",
    }
