from functools import cache
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import resolve, reverse

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.database.totals import total
from memoryadmin.review.queue import count_waiting

# The sidebar's entries. Each opens the first of its pages that the member may see, and the others
# are its tabs.
_SECTIONS = {
    "Overview": {"overview": "Overview"},
    "Review": {"review": "Held writes", "policy": "Policy"},
    "Findings": {"findings": "Findings", "repairs": "Repairs"},
    "Memories": {"memories": "Memories", "writes": "Writes", "uses": "Uses"},
    "Activity": {"decisions": "Decisions", "traces": "Traces", "threads": "Threads"},
    "Quality": {
        "quality": "Quality",
        "outcomes": "Outcomes",
        "health": "Cost and health",
        "suites": "Test suites",
        "checks": "Checks",
    },
    "People": {"subjects": "People"},
    "Stores": {"stores": "Stores", "retention": "Retention"},
    "Privacy": {"privacy": "Requests", "holds": "Legal holds", "privacy-options": "Options"},
    "Settings": {
        "connect": "Connect an agent",
        "coverage": "Coverage",
        "tools": "Tools",
        "imports": "Import",
        "masking": "Masking",
        "notifications": "Notifications",
        "language-model": "Language model",
        "members": "Members",
        "keys": "API keys",
        "audit": "Audit log",
        "status": "Status",
    },
}


class Link(NamedTuple):
    label: str
    url: str
    current: bool
    badge: int = 0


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

    allowed = {
        title: [(name, project.get_absolute_url() + _path_of(name)) for name in names]
        for title, pages in _SECTIONS.items()
        if (names := [name for name in pages if _needs(name) in actor.permissions])
    }
    inside = [(url, t) for t, pages in allowed.items() for _, url in pages if _is_in(request, url)]
    here, section = max(inside, default=("", ""))
    tabs = [Link(_SECTIONS[section][n], url, url == here) for n, url in allowed.get(section, ())]
    return {
        "project": project,
        "may": {permission.value: True for permission in actor.permissions},
        "badges": badges,
        "sidebar": [
            Link(title, pages[0][1], title == section, badges.get(pages[0][0], 0))
            for title, pages in allowed.items()
        ],
        "section_name": section,
        "section_tabs": tabs if len(tabs) > 1 and request.path == here else [],
    }


def _is_in(request: HttpRequest, url: str) -> bool:
    """Every address begins with the overview's."""
    return request.path == url or (url.count("/") > 2 and request.path.startswith(f"{url}/"))


@cache
def _path_of(name: str) -> str:
    return reverse(name, args=["x"]).removeprefix(reverse("overview", args=["x"]))


@cache
def _needs(name: str) -> Permission:
    """As the page itself states."""
    return Permission(vars(resolve(reverse(name, args=["x"])).func)["access"]["GET"])
