from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import json_download, reporting
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.provenance import embeddings
from memoryadmin.review.policy.default import DEFAULT
from memoryadmin.review.policy.documents import MAX_FILE_BYTES, parse, parse_file
from memoryadmin.review.policy.presets import PRESETS, preset_named
from memoryadmin.review.policy.replay import replay
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.review.policy.versions import (
    WATCH_DAYS,
    InForce,
    in_force,
    save_policy,
    watch_only,
)
from memoryadmin.review.queue import signal_stats
from memoryadmin.review.views.policy_forms import Document, SettingsForm, read_document, rule_forms


@page(GET=Permission.VIEW, POST=Permission.ADMINISTER)
def policy(request: PageRequest) -> HttpResponse:
    """Every button but “Save” comes back here with a draft, and a replay of it."""
    project, data = request.project, request.POST
    current = in_force(project)
    document, context = current.policy.as_document(), dict[str, Any]()
    base = data.get("base", str(current.number))
    if request.method == "POST" or request.GET.keys() & {"version", "preset"}:
        try:
            document = _draft(request)
            draft = parse(document) if "add" not in data else None
            previewed = _digest(draft.as_document()) if draft else ""
            if draft and is_confirmed(request, previewed):
                replacing = int(base) if base.isdecimal() else None
                # Once told of a newer version, the member may replace it.
                base = str(current.number)
                saved = save_policy(draft, replacing=replacing, actor=request.actor)
                messages.success(request, f"Version {saved.number} is in force.")
                return redirect("policy", project.slug)
            context = {"replay": draft and replay(draft, project), "previewed": previewed}
        except Refused as refusal:
            messages.error(request, str(refusal))
    editor = {"rules": rule_forms(document), "form": SettingsForm(initial=document), "base": base}
    context |= {"in_force": current, "seen": snapshot(_mode(current)), **editor, **_record(request)}
    return render(request, "review/policy.html", context)


def _draft(request: PageRequest) -> Document:
    if upload := request.FILES.get("file"):
        return parse_file(upload.read(MAX_FILE_BYTES + 1)).as_document()
    if "import" in request.POST:
        raise Refused("Choose a file first.")
    if request.method == "POST":
        return read_document(request.POST)
    if "preset" in request.GET:
        current = in_force(request.project).policy
        return preset_named(request.GET["preset"]).applied_to(current).as_document()
    number = request.GET["version"]
    if not (number.isdecimal() and int(number[:9]) > 0):
        return DEFAULT.as_document()
    return dict(get_object_or_404(request.project.policies, number=number[:9]).document)


def _digest(document: Document) -> str:
    """The editor sends a rule's ticked boxes in its own order, which means nothing."""
    rules = [
        {name: sorted(value) if isinstance(value, list) else value for name, value in rule.items()}
        for rule in document["rules"]
    ]
    return preview_digest(document | {"rules": rules})


def _record(request: PageRequest) -> dict[str, Any]:
    project = request.project
    versions = list(project.policies.order_by("-number").defer("document")[:10])
    names = actor_names(version.created_by for version in versions)
    watched = project.judgements.filter(watched=True).exclude(verdict=Verdict.ALLOW)
    return {
        "versions": [(version, names.get(version.created_by)) for version in versions],
        "presets": PRESETS,
        "signal_stats": signal_stats(project),
        "let_pass": watched.count,
        "has_model": embeddings.model() is not None,
    }


@page(GET=Permission.VIEW)
def export(request: PageRequest) -> HttpResponse:
    current = in_force(request.project)
    return json_download(current.policy.as_document(), f"policy-{current.number}")


@page(POST=Permission.ADMINISTER)
def watch(request: PageRequest) -> HttpResponse:
    days = 0 if "end" in request.POST else WATCH_DAYS
    done = "Watch-only mode is on for a week." if days else "The policy is now enforced."
    with reporting(request, done), write_lock(request.project.pk):
        refuse_if_stale(request, _mode(in_force(request.project)))
        watch_only(days, actor=request.actor)
    return redirect("policy", request.project.slug)


def _mode(current: InForce) -> Facts:
    return {"watch-only mode": "on" if current.is_watching else "off"}
