"""Finds the runs that begin with a correction, and the run that each of them corrects."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from django.db.models import Q

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows, sql_time, update_rows
from memoryadmin.decisions.batch import Batch
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.outcomes.correction_phrases import OPENING, is_correction
from memoryadmin.outcomes.meaning import BAD
from memoryadmin.outcomes.models import Outcome
from memoryadmin.outcomes.turns import turns_before
from memoryadmin.provenance.context import candidates
from memoryadmin.provenance.runs import Step
from memoryadmin.traces.dialects.base import PROMPT, Message

NAME = "correction"
MAX_MOVED = 900

Row = dict[str, Any]


def correction_rows(batch: Batch) -> Iterator[Row]:
    for pk, trace in batch.traces.items():
        message = _new_message(batch.steps[pk])
        if not (message and is_correction(message.text)) or trace.serves_several:
            continue
        typed = candidates([message])[0].text  # without an email that they pasted
        if trace.origin is None and is_correction(typed):
            yield {
                "project_id": batch.project.pk,
                "uid": batch.project.keyed_hash("correction", trace.otel_id),
                "said_in_id": pk,
                "at": trace.started_at,
                "source": Outcome.Source.CORRECTION.value,
                "name": NAME,
                "span_id": "",
                "label": BAD,
                "comment": typed[:OPENING].strip() + "…" * (len(typed) > OPENING),
            }


def _new_message(steps: Sequence[Step]) -> Message | None:
    """What the user said to start the run. A run that resumes another has no such message."""
    given: list[Message] = []
    for step in steps:
        if not step.inputs or step.is_background:
            continue
        if step.span.is_log:  # each message may be a record of its own
            logs = (s for s in steps if s.span.is_log and s.row.parent_id == step.row.parent_id)
            given = [message for log in logs for message in log.inputs]
            break
        if step.row.role == Role.MODEL:
            given = step.inputs
            break
        # An agent's span may show only the thread's first message, so a prompt comes first.
        given = given or step.inputs
    for message in reversed(given):
        if message.type != PROMPT:
            return message if message.type == SourceType.USER_MESSAGE else None
    return None


def save_corrections(rows: Sequence[Row], trace_pks: Collection[int]) -> None:
    """In place of those that these traces gave before."""
    stored = {uid for (uid,) in select_rows(Outcome, ["uid"], "said_in_id", trace_pks)}
    if gone := stored - {row["uid"] for row in rows}:
        Outcome.objects.filter(uid__in=gone).delete()
    insert_rows(Outcome, rows, replace_on="uid")


def place_corrections(project: Project, traces: Sequence[Trace]) -> None:
    """Those in these runs, and later ones for which one of these may be the turn before.

    Call after the commit of `save_corrections`, so that of two workers one sees the other's run.
    """
    if not traces:
        return
    since = min(trace.started_at for trace in traces)
    later = f"AND source = '{Outcome.Source.CORRECTION}' AND at >= {sql_time(since)} LIMIT 1"
    if not select_rows(Outcome, ["id"], "project_id", [project.pk], later):
        return
    pks, users, threads = (
        {getattr(trace, column) for trace in traces} - {None, ""}
        for column in ("pk", "user_id", "thread")
    )
    corrections = project.outcomes.filter(source=Outcome.Source.CORRECTION, at__gte=since)
    theirs = corrections.filter(
        Q(said_in__in=pks)
        | Q(trace__in=pks)
        | Q(said_in__user__in=users)
        | Q(said_in__thread__in=threads)
    )
    found = list(theirs.order_by("at").values_list("pk", "said_in", "trace")[:MAX_MOVED])
    before = turns_before([said_in for _, said_in, _ in found]) if found else {}
    moved = [
        {"id": pk, "trace_id": before.get(said_in)}
        for pk, said_in, corrected in found
        if before.get(said_in) != corrected
    ]
    update_rows(Outcome, moved)
