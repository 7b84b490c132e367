"""A project's audit log."""

import re
from collections.abc import Iterator, Mapping

from django.db.models import QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.audit.chain import first_fault
from memoryadmin.audit.export import COLUMNS, rows_of
from memoryadmin.audit.filters import EntryFilter
from memoryadmin.audit.models import Entry
from memoryadmin.audit.wording import action_in_words, detail_in_words
from memoryadmin.core.pages import paginate
from memoryadmin.core.spreadsheets import csv_download
from memoryadmin.database.totals import totals_by

# Details that identify nothing, so that a search for their value would find unrelated entries.
_AMOUNTS = {"amount", "approval", "count", "due", "hours", "kept", "kind", "role", "through"}
_AMOUNTS |= {"verdict", "watching"}
_YES_NO = {"True": "yes", "False": "no"}


@page(GET=Permission.AUDIT)
def audit_log(request: PageRequest) -> HttpResponse:
    everything = _entries(request)
    filters = EntryFilter(request.GET, everything)
    found = filters.qs if filters.is_valid() else everything.none()
    entries, names = paginate(request, found.order_by("-number")), _names(request)
    actions = set(totals_by("label", request.project.pk, "audited_actions"))
    chosen = {name: value for name in filters.filters if (value := request.GET.get(name))}
    # What a link asks for stays in the form, even when no entry has it.
    if actor := chosen.get("actor"):
        names.setdefault(actor, actor)
    if action := chosen.get("action"):
        actions.add(action)
    members = (f"user:{entry.ids['user']}" for entry in entries if "user" in entry.ids)
    known = names | actor_names(filter(_is_reference, members))
    context = {
        "page": entries,
        "rows": [
            (e, action_in_words(e.action), names.get(e.actor, e.actor), sorted(_details(e, known)))
            for e in entries
        ],
        "form": filters.form,
        "chosen": chosen,
        "actions": sorted((action_in_words(action), action) for action in actions),
        "actors": sorted(names.items(), key=lambda pair: pair[1]),
    }
    if "verify" in request.GET:
        checked, _ = audit.head(request.project.pk)
        context |= {"checked": checked, "fault": first_fault(request.project.pk)}
    return render(request, "accounts/audit.html", context)


@page(GET=Permission.AUDIT)
def export(request: PageRequest) -> HttpResponseBase:
    slug, (last, _) = request.project.slug, audit.last_entry(request.project.pk)
    filters = EntryFilter(request.GET, _entries(request).filter(number__lte=last))
    if not filters.is_valid():
        return redirect(reverse("audit", args=[slug], query=request.GET))
    # Before the first byte, so that a download that is broken off is on record too.
    audit.record("audit.exported", request.actor, count=filters.qs.count(), through=last)
    return csv_download(f"audit-{last}", COLUMNS, rows_of(filters.qs, _names(request)))


def _details(entry: Entry, names: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each one's name, its value as shown, and the id to search for, if it is one."""
    for name, stored in entry.ids.items():
        value = str(stored)
        if name in _AMOUNTS or name.endswith(("_days", "_calls", "_tokens")):
            yield detail_in_words(name), _YES_NO.get(value, value.replace("_", " ")), ""
        else:
            short = value[:8] if len(value) >= 32 else value
            shown = names.get(f"user:{value}", short) if name == "user" else short
            yield detail_in_words(name), shown, value


def _is_reference(actor: str) -> bool:
    return bool(re.fullmatch("(user|key):[0-9]{1,18}", actor))


def _entries(request: PageRequest) -> QuerySet[Entry]:
    return Entry.objects.filter(project_id=request.project.pk)


def _names(request: PageRequest) -> dict[str, str]:
    """An altered entry may hold any actor, and the page must still open to say so."""
    actors = totals_by("label", request.project.pk, "actors")
    names = actor_names(filter(_is_reference, actors))
    return {actor: names.get(actor, actor) for actor in actors}
