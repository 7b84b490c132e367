"""The history on a held write's page, which also draws on packages that review cannot import."""

from typing import Any

from django import template

from memoryadmin.dashboard.memory_history import review_steps
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.models import Memory
from memoryadmin.review.models import Promotion

register = template.Library()


@register.inclusion_tag("review/history.html", takes_context=True)
def review_history(context: template.Context, promotion: Promotion) -> dict[str, Any]:
    commands = promotion.result.commands.all() if promotion.result else ()
    uid = next((c.moved_to for c in commands if c.moved_to), promotion.proposal.memory_id)
    memory = Memory.objects.filter(uid=str(uid)).first()
    steps = review_steps(promotion, memory, history_of(memory) if memory else None)
    # The page gives the reasons and the trace beside the write.
    brief = [step._replace(reasons=(), trace_id="", promotion=None) for step in steps]
    return {"project": context["project"], "steps": brief}
