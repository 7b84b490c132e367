"""The rows that a batch of traces gives: decisions, the results of checks, and tokens used."""

from bisect import bisect
from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import Any

from memoryadmin.costs.models import Usage
from memoryadmin.costs.usage_rows import usage_rows
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.decisions.batch import Batch
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.models import CheckResult
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import SourceType
from memoryadmin.provenance.runs import Step
from memoryadmin.traces.dialects.values import first_id

MAX_REQUEST = 500

Row = dict[str, Any]


def rows_of(batch: Batch) -> dict[Any, list[Row]]:
    readers = {Decision: _decisions, CheckResult: _check_results, Usage: usage_rows}
    return {model: list(read(batch)) for model, read in readers.items()}


def save_rows(by_model: dict[Any, list[Row]], traces: Collection[Trace]) -> None:
    """Of these traces only, in place of what they gave before."""
    pks = {trace.pk for trace in traces}
    for model, rows in by_model.items():
        if select_rows(model, ["id"], "trace_id", pks, "LIMIT 1"):
            model.objects.filter(trace__in=pks).delete()
        insert_rows(model, [row for row in rows if row["trace_id"] in pks])


def _decisions(batch: Batch) -> Iterator[Row]:
    project = batch.project
    for pk, decisions in batch.decisions.items():
        seen: dict[str, int] = {}
        requests = _requests(batch.steps[pk])
        for made in decisions:
            asked = bisect(requests, made.at_ns, key=itemgetter(0))
            seen[made.span_id] = number = seen.get(made.span_id, 0) + 1
            yield {
                "project_id": project.pk,
                "uid": project.keyed_hash(
                    "decision", batch.traces[pk].otel_id, made.span_id, str(number)
                ),
                "trace_id": pk,
                "span_id": made.span_id,
                "at": moment(made.at_ns),
                "name": storable(made.name),
                "arguments": made.arguments_text,
                "result": made.result_text,
                "request": storable(requests[asked - 1][1][:MAX_REQUEST]) if asked else "",
                "status": str(made.status),
            }


def _requests(steps: list[Step]) -> list[tuple[int, str]]:
    """For each step that was given a message of the user's, its start and the last of them."""
    said = (
        (step, [m.text for m in step.inputs if m.type == SourceType.USER_MESSAGE])
        for step in steps
        if not step.is_background
    )
    return [(step.row.start_ns, texts[-1]) for step, texts in said if texts]


def _check_results(batch: Batch) -> Iterator[Row]:
    for pk in batch.traces:
        for step in batch.steps[pk]:
            if name := first_id(step.span.attributes, "memoryadmin.check.name"):
                yield {
                    "project_id": batch.project.pk,
                    "trace_id": pk,
                    "agent": first_id(step.span.attributes, "gen_ai.agent.name")
                    or step.row.service,
                    "name": name,
                    "outcome": first_id(step.span.attributes, "memoryadmin.check.outcome")[:20],
                    "detail": storable(
                        str(step.span.attributes.get("memoryadmin.check.detail", ""))[:1000]
                    ),
                    "at": moment(step.row.end_ns),
                }
