"""Every page and API route that answers GET, with rows from all over the ledger."""

import random
import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Max, Min, QuerySet

from memoryadmin import urls
from memoryadmin.accounts.models import Project

# Downloads, live parts of pages, the audit chain's check and the schema are no pages or lists.
_LEFT_OUT = re.compile(r"export|\.csv|/replays$|/opinion$|audit/chain|schema|connections/<")
_NEEDED = {
    "search": "?q={order}",
    "thread": "?id={thread}",
    "findings/repairs/new": "?memory={memories}",
}
_SEARCHES = ("order", "prefers+delivery", "{word}", "{user}", "nosuchword", "check_calendar")
_FILTERS = {
    "memories": [
        *(f"q={text}" for text in _SEARCHES),
        *("state=quarantined", "source=tool_result", "scope=global", "kind=procedural"),
        *("subject={user}", "store=notes", "unused=true&state=active", "has_secret=true"),
        *("first_seen_on={day}", "order=used", "order=old", "q=order&state=rejected"),
    ],
    "traces": ["q={traces}", "q={user}", "q={thread}", "day={day}&did=write", "memory={memories}"],
    "subjects": ["q={user}", "q=user"],
    "decisions": ["q={order}", "q=order", "trace_id={traces}"],
    "search": [f"q={text}" for text in _SEARCHES],
    "review": ["decided=1"],
    "promotions": ["state=pending"],
    "findings": ["state=open&type=duplicate"],
    "commands": ["state=pending"],
    "health": ["days=90"],
}


def addresses(project: Project, samples: int) -> Iterator[tuple[str, list[str]]]:
    """Each route's name, and its address for each of that many samples."""
    values = [_sample(project, random.Random(number)) for number in range(samples)]
    page = f"/p/{project.slug}"
    yield "overview", [page] * samples
    for label, prefix, patterns in (
        ("", page, urls.pages.urlpatterns),
        ("API ", "/api/v1", urls.api.urlpatterns),
    ):
        for pattern in patterns:
            route, view = str(pattern.pattern), getattr(pattern.callback, "cls", pattern.callback)
            if "GET" in getattr(view, "access", ()) and not _LEFT_OUT.search(route):
                path = re.sub(r"([\w-]+)/<[^>]+>", r"\1/{\1}", route)
                for query in (_NEEDED.get(route, ""), *(f"?{f}" for f in _FILTERS.get(route, ()))):
                    if set(re.findall(r"{(.+?)}", path)) <= values[0].keys():
                        whole = f"{prefix}/{path}{query}"
                        yield f"{label}{path}{query}", [whole.format_map(v) for v in values]


def _sample(project: Project, rng: random.Random) -> dict[str, object]:
    def any_of(rows: "QuerySet[Any]") -> Any:
        ends = rows.model.objects.aggregate(Min("pk"), Max("pk")).values()
        return rows.filter(pk__gte=rng.randint(*ends)).order_by("pk").first() or rows.last()

    # The ids have gaps, so a random one lands on the first row of a copy. Go on from there.
    def within(rows: "QuerySet[Any]") -> Any:
        following = list(rows.filter(pk__gte=any_of(rows).pk).order_by("pk")[:3000])
        return rng.choice(following)

    decision = within(project.decisions.exclude(name="").filter(arguments__contains="order"))
    memory, trace = within(project.memories.all()), decision.trace
    promotion = any_of(project.promotions.filter(state="pending")).uid
    request = project.privacy_requests.get().uid
    return {
        "memories": memory.uid,
        "word": max(re.findall(r"\w+", memory.content), key=len),
        "traces": trace.otel_id,
        "thread": trace.thread,
        "subjects": trace.user_id,
        "user": trace.user.external_id,
        "decisions": decision.uid,
        "order": re.findall(r"\d+", decision.arguments)[-1],
        "day": trace.started_at.date(),
        "review": promotion,
        "promotions": promotion,
        "findings": any_of(project.findings.filter(state="open")).uid,
        "repairs": any_of(project.repairs.all()).uid,
        "stores": project.stores.get(name="notes").pk,
        "inventories": project.inventories.get().pk,
        "retention-rules": project.retention_rules.get().pk,
        "privacy": request,
        "privacy-requests": request,
    }
