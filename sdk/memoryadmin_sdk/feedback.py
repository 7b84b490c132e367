"""Says how a run went. It travels as a span, and so waits in the spool during an outage."""

import re
import secrets
from numbers import Real

from opentelemetry import trace
from opentelemetry.context import Context

from memoryadmin_sdk.connection import Connection, default_connection
from memoryadmin_sdk.reporting import RUN_FINDERS
from memoryadmin_sdk.span_context import current_span

EVENT = "gen_ai.evaluation.result"
MAX_NAME, MAX_SCORE = 256, 10**9


def feedback(
    name: str,
    *,
    good: bool | None = None,
    score: float | None = None,
    scale: tuple[float, float] | None = None,
    comment: str = "",
    trace_id: str | int | None = None,
    connection: Connection | None = None,
) -> None:
    """Rates the current run, or that of `trace_id`, in place of earlier feedback of this name.

    `scale` is the worst score and then the best: `(1, 5)` for stars, `(1, 0)` for toxicity.
    """
    _check(name, good, score, scale)
    named = None if trace_id is None else _run_named(trace_id)
    tracer = (connection or default_connection()).tracer
    run = named or _current_run(tracer)
    worst, best = scale or (None, None)
    told = {
        "gen_ai.evaluation.name": name,
        "gen_ai.evaluation.score.label": None if good is None else "good" if good else "bad",
        "gen_ai.evaluation.score.value": None if score is None else float(score),
        "gen_ai.evaluation.explanation": comment or None,  # the server masks it, and then cuts it
        "memoryadmin.evaluation.worst": None if worst is None else float(worst),
        "memoryadmin.evaluation.best": None if best is None else float(best),
        "memoryadmin.evaluation.feedback": True,
    }
    # A parent that is not sampled keeps the span out of the application's own backend.
    parent = trace.NonRecordingSpan(trace.SpanContext(*run, is_remote=True))
    span = tracer.start_span(EVENT, trace.set_span_in_context(parent, Context()))
    span.add_event(EVENT, {key: value for key, value in told.items() if value is not None})
    span.end()


def _check(
    name: str, good: bool | None, score: float | None, scale: tuple[float, float] | None
) -> None:
    if not (isinstance(name, str) and 0 < len(name.strip()) <= MAX_NAME):
        raise ValueError(f"`name` must be a text of 1 to {MAX_NAME} characters.")
    if good is None and score is None:
        raise ValueError("Give `good` (True or False) or a `score`.")
    if good not in (None, True, False):
        raise ValueError(f"`good` must be True or False, not {good!r}.")
    if score is not None and not _is_score(score):
        raise ValueError(f"`score` must be a number within ±{MAX_SCORE:,}, not {score!r}.")
    if scale is None:
        return
    if not (len(scale) == 2 and all(map(_is_score, scale)) and scale[0] != scale[1]):
        raise ValueError("`scale` is two different numbers: the worst score, and then the best.")
    if score is None or not min(scale) <= score <= max(scale):
        raise ValueError(f"`score` must be from {min(scale):g} to {max(scale):g}, as `scale` says.")


def _is_score(value: object) -> bool:
    return isinstance(value, Real) and abs(float(value)) <= MAX_SCORE


def _current_run(tracer: trace.Tracer) -> tuple[int, int]:
    """Its trace's id and its current span's."""
    run = next(filter(None, (find(tracer) for find in RUN_FINDERS)), None)
    span = trace.get_current_span(run.parent) if run and run.parent else current_span()
    if not (span and (context := span.get_span_context()).is_valid):
        raise ValueError("No trace is current here. Call `feedback` in a span, or give `trace_id`.")
    return context.trace_id, context.span_id


def _run_named(trace_id: str | int) -> tuple[int, int]:
    """OpenTelemetry joins a trace only beneath a span, so the span's id is made up."""
    digits = f"{trace_id:032x}" if isinstance(trace_id, int) else trace_id
    if not re.fullmatch("(?!0+$)[0-9a-fA-F]{32}", digits):
        raise ValueError("`trace_id` must be 32 hex digits, and not all zeros.")
    return int(digits, 16), secrets.randbits(63) + 1
