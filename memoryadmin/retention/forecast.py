"""What a rule would reach. It reads every memory that the rule covers, so pages show the last."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from memoryadmin.retention import selection
from memoryadmin.retention.models import Rule

SOON = timedelta(days=7)
SHOWN = 5


def forecast(rule: Rule, ahead: timedelta = SOON) -> dict[str, Any]:
    """How many are `due`, and our own ids of the `first`: a checkpoint stands for its thread."""
    at = timezone.now() + ahead
    if rule.is_for_threads:
        threads = selection.overdue_threads(rule, at).order_by("last_at")
        first = [thread["latest"] for thread in threads[:SHOWN]]
    else:
        memories = selection.actionable(rule, selection.overdue(rule, at))
        first = list(
            memories.order_by("expires_at", "written_at").values_list("pk", flat=True)[:SHOWN]
        )
    return {"due": selection.count_due(rule, at), "first": first}
