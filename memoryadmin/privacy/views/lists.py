"""The page that reads a CSV list, lets a member map its columns, and opens its requests."""

import base64
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.privacy.csv_lists import bulk_requests, parser
from memoryadmin.privacy.csv_lists.columns import MEANINGS, Column
from memoryadmin.privacy.due_dates import Law
from memoryadmin.privacy.models import PrivacyRequest

Identity = PrivacyRequest.Identity


class DefaultsForm(forms.Form):
    type = forms.ChoiceField(
        label="Type, for rows that name none",
        choices=[("", "Not chosen"), *PrivacyRequest.Type.choices],
        required=False,
    )
    law = forms.ChoiceField(
        label="Law, for rows that name none",
        choices=[("", "The project's default"), *Law.choices],
        required=False,
    )


@page(POST=Permission.PRIVACY)
def from_list(request: PageRequest) -> HttpResponse:
    """The file is not stored: it goes back and forth with the form."""
    upload, form = request.FILES.get("file"), DefaultsForm(request.POST)
    try:
        sent_back = base64.b64decode(request.POST.get("list", ""))
        content = upload.read(parser.MAX_BYTES + 1) if upload else sent_back
        sheet = parser.read_sheet(content)
    except (Refused, ValueError) as refusal:
        messages.error(request, f"Nothing was opened. {refusal}")
        return redirect("privacy", request.project.slug)
    columns = sheet.columns(_chosen(sheet.columns({}), request.POST))
    context: dict[str, Any] = {"form": form, "columns": columns, "meanings": MEANINGS}
    context["list"] = base64.b64encode(content).decode()
    try:
        if not form.is_valid():
            raise Refused(f"Choose the {' and '.join(form.errors)} again.")
        rows, skipped = parser.read_requests(sheet, columns, **form.cleaned_data)
        drafts = bulk_requests.draft_requests(request.project, rows)
        previewed = preview_digest(drafts)
        if is_confirmed(request, previewed):
            identity = Identity.VOUCHED if "vouched" in request.POST else Identity.UNVERIFIED
            opened = bulk_requests.open_requests(drafts, identity=identity, actor=request.actor)
            messages.success(request, f"Requests opened from the list: {len(opened):,}.")
            return redirect("privacy", request.project.slug)
        deletions = sum(row.type == PrivacyRequest.Type.DELETION for row in rows)
        context |= {"drafts": drafts, "skipped": skipped, "deletions": deletions}
        context["previewed"] = previewed
    except Refused as refusal:
        context["problem"] = str(refusal)
    return render(request, "privacy/list.html", context)


def _chosen(columns: list[Column], data: QueryDict) -> dict[str, str]:
    sent = {column.name: data.get(f"column-{column.place}") for column in columns}
    return {name: meaning for name, meaning in sent.items() if meaning in ("", *MEANINGS)}
