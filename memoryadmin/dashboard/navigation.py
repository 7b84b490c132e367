from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.database.totals import total
from memoryadmin.review.queue import count_waiting

_SECTIONS = {
    "Ledger": [
        ("overview", "Overview", Permission.VIEW),
        ("memories", "Memories", Permission.VIEW),
        ("traces", "Traces", Permission.VIEW),
        ("subjects", "Subjects", Permission.VIEW),
        ("stores", "Stores", Permission.VIEW),
    ],
    "Investigate": [
        ("decisions", "Decisions", Permission.VIEW),
        ("findings", "Findings", Permission.VIEW),
        ("quality", "Quality", Permission.VIEW),
        ("health", "Cost and health", Permission.VIEW),
    ],
    "Govern": [
        ("review", "Review", Permission.VIEW),
        ("policy", "Policy", Permission.VIEW),
        ("retention", "Retention", Permission.VIEW),
        ("privacy", "Privacy requests", Permission.PRIVACY),
    ],
    "Ingest": [
        ("connect", "Connect an agent", Permission.VIEW),
        ("coverage", "Coverage", Permission.VIEW),
        ("tools", "Tools", Permission.VIEW),
        ("imports", "Import", Permission.OPERATE),
        ("masking", "Masking", Permission.ADMINISTER),
    ],
    "Project": [
        ("status", "Status", Permission.OPERATE),
        ("members", "Members", Permission.ADMINISTER),
        ("keys", "API keys", Permission.ADMINISTER),
        ("notifications", "Notifications", Permission.ADMINISTER),
        ("audit", "Audit log", Permission.AUDIT),
    ],
}


class Link(NamedTuple):
    label: str
    url: str
    current: bool
    badge: int


def navigation(request: HttpRequest) -> dict[str, Any]:
    """The template context that every page of a project shares."""
    actor: Actor | None = getattr(request, "actor", None)
    if actor is None:
        return {}
    project = actor.project
    badges = {
        "review": count_waiting(project),
        "findings": total(project.pk, "findings", label__startswith="open "),
        "privacy": project.privacy_requests.filter(completed_at=None).count(),
    }

    def link(name: str, label: str) -> Link:
        url = reverse(name, args=[project.slug])
        inside = name != "overview" and request.path.startswith(url)
        return Link(label, url, inside or request.path == url, badges.get(name, 0))

    return {
        "project": project,
        "may": {permission.value: True for permission in actor.permissions},
        "badges": badges,
        "sections": {
            title: [link(name, label) for name, label, needs in links if needs in actor.permissions]
            for title, links in _SECTIONS.items()
            if any(needs in actor.permissions for *_, needs in links)
        },
    }
