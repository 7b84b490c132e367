"""Feedback that comes by the API."""

import secrets

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.bulk import insert_rows, lock_rows
from memoryadmin.database.locks import pipeline_lock
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import unix_ns_of
from memoryadmin.ledger.words import EVALUATION
from memoryadmin.outcomes.meaning import BAD, GOOD, Ends
from memoryadmin.outcomes.models import Outcome
from memoryadmin.outcomes.ratings import rating_row
from memoryadmin.traces import otlp
from memoryadmin.traces.dialects import evaluations
from memoryadmin.traces.dialects.evaluations import Evaluation
from memoryadmin.traces.dialects.values import identifier
from memoryadmin.traces.intake import receive
from memoryadmin.traces.rules import masker_of
from memoryadmin.traces.spans import Span


def give_feedback(
    *,
    trace_id: str,
    name: str,
    good: bool | None = None,
    score: float | None = None,
    scale: Ends | None = None,
    comment: str = "",
    actor: Actor,
) -> tuple[Outcome, bool]:
    """It replaces the run's earlier feedback of that name. Also returns whether there was none."""
    actor.require(Permission.GIVE_FEEDBACK)
    project, masker = actor.project, masker_of(actor.project)
    told = Evaluation(
        name=identifier(masker.text(name)),
        span_id="",
        at_ns=unix_ns_of(timezone.now()),
        label="" if good is None else GOOD if good else BAD,
        score=score,
        worst=scale.worst if scale else None,
        best=scale.best if scale else None,
        explanation=masker.text(comment),
    )
    if not told.name:
        raise Refused("This name looks like a placeholder for hidden text. Choose another.")
    with pipeline_lock(project.pk, in_bulk=False):
        trace = _trace_for(trace_id, told, actor)
        lock_rows(Trace, ["id"], "id", [trace.pk])
        # A comment expires with its run's spans.
        row = rating_row(
            project, trace, told if trace.kept_since else told._replace(explanation="")
        )
        stored = Outcome.objects.filter(uid=row["uid"])
        is_new = not stored.exists()
        if is_new or not stored.filter(**{k: v for k, v in row.items() if k != "at"}).exists():
            insert_rows(Outcome, [row], replace_on="uid")
            audit.record("outcome.recorded", actor, outcome=row["uid"])
        return stored.get(), is_new


def _trace_for(trace_id: str, told: Evaluation, actor: Actor) -> Trace:
    """Feedback that is ahead of its run is entered as that run's first log record.

    Expiry, erasure and a restore then find it as they find any span that came before its root.
    """
    traces = actor.project.traces.filter(otel_id=trace_id)
    if not traces.exists():
        receive(otlp.Batch([_log_record(trace_id, told)]), actor)
    if (trace := traces.first()) is None:
        raise Refused("This run was erased, so feedback on it is not kept.")
    return trace


def _log_record(trace_id: str, told: Evaluation) -> Span:
    attributes = {
        evaluations.NAME: told.name,
        evaluations.LABEL: told.label,
        evaluations.SCORE: told.score,
        evaluations.WORST: told.worst,
        evaluations.BEST: told.best,
        evaluations.EXPLANATION: told.explanation,
        evaluations.IS_FEEDBACK: True,
    }
    return Span(
        trace_id=trace_id,
        span_id=secrets.token_hex(8),
        parent_id="",
        name=EVALUATION,
        service="feedback",
        start_ns=told.at_ns,
        end_ns=told.at_ns,
        failed=False,
        attributes={},
        events=[{"name": EVALUATION, "time_ns": told.at_ns, "attributes": attributes}],
        is_log=True,
    )
