"""OpenTelemetry's `gen_ai.evaluation.result`: a log record, a span's event, or its attributes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from memoryadmin.ledger.words import EVALUATION
from memoryadmin.traces.dialects.values import first_id, number, text
from memoryadmin.traces.spans import Span

NAME, SCORE = "gen_ai.evaluation.name", "gen_ai.evaluation.score.value"
LABEL, EXPLANATION = "gen_ai.evaluation.score.label", "gen_ai.evaluation.explanation"
# The convention has no names for these.
WORST, BEST = "memoryadmin.evaluation.worst", "memoryadmin.evaluation.best"
IS_FEEDBACK = "memoryadmin.evaluation.feedback"  # it is about the run, and not about one span


class Evaluation(NamedTuple):
    name: str
    span_id: str  # of the span that was evaluated. Empty for feedback.
    at_ns: int
    label: str
    score: float | None
    worst: float | None
    best: float | None
    explanation: str


def evaluations_in(span: Span) -> list[Evaluation]:
    """Without those that have no result, as when the evaluator failed."""
    told = [(e["attributes"], e["time_ns"]) for e in span.events if e["name"] == EVALUATION]
    if not told and NAME in span.attributes:
        told = [(span.attributes, span.end_ns)]
    found = (_evaluation(span, attributes, at_ns) for attributes, at_ns in told)
    return [each for each in found if each.name and (each.label or each.score is not None)]


def _evaluation(span: Span, told: Mapping[str, Any], at_ns: int) -> Evaluation:
    evaluated = (span.name == EVALUATION and span.parent_id) or span.span_id
    worst, best = number(told.get(WORST)), number(told.get(BEST))
    if worst is None or best is None or worst == best:
        worst = best = None
    return Evaluation(
        name=first_id(told, NAME).strip(),
        span_id="" if told.get(IS_FEEDBACK) is True else evaluated,
        at_ns=min(max(at_ns, span.start_ns), span.end_ns),  # only a span's times are corrected
        label=first_id(told, LABEL),
        score=number(told.get(SCORE)),
        worst=worst,
        best=best,
        explanation=text(told.get(EXPLANATION)) or "",
    )
