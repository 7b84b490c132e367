"""Audits who was shown people's data. A route counts as showing it unless it is listed here."""

import re
from typing import Any

from django.core.cache import cache
from django.http import HttpRequest, HttpResponse

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.core.middleware import Handler

REPEAT_SECONDS = 3600  # the same look again makes no new entry

_SECTION = re.compile(r"(?:p/<str:project>|api/v1)/?([\w-]*)")
_IMPERSONAL = {
    *("audit", "channels", "checks", "connect", "connections", "costs", "coverage", "deliveries"),
    *("group-roles", "imports", "invitations", "keys", "mask-patterns", "masking", "members"),
    *("language-model", "notifications", "operations", "own-data", "privacy-options"),
    *("retention-rules", "retention-runs"),
    *("schema", "services", "signals", "status", "store-patterns", "systems", "tool-mappings"),
}
# By section: the project's rows that its routes name, and the way from one to its subject.
_ROWS = {
    "memories": ("memories", "subject"),
    "subjects": ("subjects", "pk"),
    "traces": ("traces", "user"),
    "decisions": ("decisions", "trace__user"),
    "review": ("promotions", "proposal__subject"),
    "promotions": ("promotions", "proposal__subject"),
}


def audit_viewing(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        actor = getattr(request, "actor", None) or getattr(request, "auth", None)
        found = _SECTION.match(request.resolver_match.route) if request.resolver_match else None
        is_shown = request.method == "GET" and response.status_code == 200
        if is_shown and found and isinstance(actor, Actor) and found[1] not in _IMPERSONAL:
            _record(request, actor, found[1] or "overview", "Content-Disposition" in response)
        return response

    return middleware


def _record(request: HttpRequest, actor: Actor, section: str, is_download: bool) -> None:
    action = f"{'downloaded' if is_download else 'viewed'}.{section}"
    seen = actor.project.keyed_hash(actor.reference, action, request.get_full_path()).hex
    if is_download or not cache.get(seen):
        audit.record(action, actor, **_ids(request, actor, section))
        cache.set(seen, True, REPEAT_SECONDS)


def _ids(request: HttpRequest, actor: Actor, section: str) -> dict[str, Any]:
    named = dict(request.resolver_match.kwargs) if request.resolver_match else {}
    named.pop("project", None)
    if named and section in _ROWS:
        rows, to_subject = _ROWS[section]
        subjects = getattr(actor.project, rows).filter(**named).values_list(to_subject, flat=True)
    elif person := request.GET.get("subject") or request.GET.get("user"):
        subjects = actor.project.subjects.filter(external_id=person).values_list("pk", flat=True)
    else:
        subjects = []
    return {"id": named.get("uid"), "subject": next(iter(subjects[:1]), None)}
