"""One text, looked for wherever an operator might mean it."""

import re
from typing import Any

from django.db.models import Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database.search import matching
from memoryadmin.investigate.models import Decision
from memoryadmin.ledger.queries import MemoryFilter

MAX_QUERY = 300


def decisions_matching(decisions: QuerySet[Decision], text: str) -> QuerySet[Decision]:
    return decisions.filter(pk__in=matching("decision_search", text))


def search(project: Project, text: str) -> dict[str, QuerySet[Any]]:
    """By sort, the latest first. Tool calls come before answers, which often repeat them."""
    text = text.replace("\0", "").strip().lstrip("#")[:MAX_QUERY]
    decisions = decisions_matching(project.decisions.all(), text).select_related("trace__user")
    memories = project.memories.select_related("store", "subject").order_by("-first_seen_at")
    by_id = Q(thread=text)
    if re.fullmatch("[0-9a-f]{8,32}", text.lower()):
        by_id |= Q(otel_id__range=(text.lower(), text.lower().ljust(32, "f")))
    found = {
        "calls": decisions.exclude(name="").order_by("-at"),
        "memories": MemoryFilter({"q": text}, memories).qs,
        "subjects": project.subjects.filter(
            *(Q(external_id__icontains=word) for word in text.split()[:10])
        ).order_by("external_id"),
        "traces": project.traces.filter(by_id).select_related("user").order_by("-started_at"),
        "answers": decisions.filter(name="").order_by("-at"),
    }
    return found if text else {}
