"""The panels of outcomes on a memory's page and on a trace's."""

from typing import Any

from django import template

from memoryadmin.ledger.models import Memory, Trace
from memoryadmin.ledger.words import EVALUATION
from memoryadmin.outcomes.comparisons import MIN_RUNS, effect_of
from memoryadmin.outcomes.models import Outcome
from memoryadmin.outcomes.queries import listed, with_readings

MAX_SHOWN = 20

register = template.Library()


@register.inclusion_tag("outcomes/memory_panel.html", takes_context=True)
def memory_outcomes(context: template.Context, memory: Memory) -> dict[str, Any]:
    shown = {"memory": memory, "effect": effect_of(memory), "min_runs": MIN_RUNS}
    return shown | {"project": context["project"]}


@register.inclusion_tag("outcomes/trace_panel.html", takes_context=True)
def trace_outcomes(context: template.Context, trace: Trace) -> dict[str, Any]:
    outcomes = list(listed(trace.outcomes.all())[: MAX_SHOWN + 1])
    return {
        "project": context["project"],
        "trace": trace,
        "outcomes": with_readings(context["project"], outcomes[:MAX_SHOWN]),
        "has_more": len(outcomes) > MAX_SHOWN,
        "correction": listed(Outcome.objects.filter(said_in=trace)).first(),
    }


@register.filter
def is_awaited(trace: Trace) -> bool:
    """A trace is named after an evaluation only while it has no other span."""
    return trace.name == EVALUATION


@register.filter
def figure(number: float) -> str:
    return f"{number:.10g}"


@register.filter
def p_value(chance: float) -> str:
    return "p < 0.001" if chance < 0.001 else f"p = {chance:.3f}"
