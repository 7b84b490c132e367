"""Keeps what a batch of traces shows: decisions, quoted memories and the results of checks."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memoryadmin.database.bulk import insert_rows
from memoryadmin.ingest.dialects.values import first_id
from memoryadmin.investigate.batch import Batch
from memoryadmin.investigate.findings import Hit, find_all
from memoryadmin.investigate.findings.unfound import INDEXING
from memoryadmin.investigate.models import CheckResult, Decision, Quotation
from memoryadmin.investigate.quoting import carriers, flat, is_quoted
from memoryadmin.investigate.raising import replace_occurrences
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import Op

MAX_REVISITED = 900

Row = dict[str, Any]


@dataclass
class Investigated:
    """Worked out before the write lock is taken."""

    batch: Batch
    rows: dict[Any, list[Row]]
    hits: list[Hit]

    def save(self, traces: Collection[Trace]) -> None:
        """Of these traces only. Call inside `writing`."""
        pks = {trace.pk for trace in traces}
        again = [trace.pk for trace in traces if trace.analysed_revision]
        for model, rows in self.rows.items():
            if again:
                model.objects.filter(trace__in=again).delete()
            insert_rows(model, [row for row in rows if row["trace_id"] in pks])
        hits = [hit for hit in self.hits if hit.trace_id in pks]
        replace_occurrences(self.batch.project, again, hits)


def investigate(batch: Batch) -> Investigated:
    rows = {Decision: _decisions, Quotation: _quotations, CheckResult: _check_results}
    return Investigated(
        batch, {model: list(read(batch)) for model, read in rows.items()}, find_all(batch)
    )


def traces_overtaken(batch: Batch) -> set[int]:
    """Later runs that were looked at before these had come, and may now look different."""
    news = {pk: t for pk, t in batch.traces.items() if t.revision != t.analysed_revision}
    if not news:
        return set()
    since = min(trace.started_at for trace in news.values())
    later = Trace.objects.filter(started_at__gt=since, awaits_analysis=False).exclude(
        kept_since=None
    )
    if not later.filter(project=batch.project).exists():
        return set()
    changes = [
        e for e in reversed(batch.events) if e.op in (Op.WRITE, Op.DELETE) and e.trace_id in news
    ]
    earliest: dict[str, dict[Any, datetime]] = {
        "events__memory": {event.memory_id: event.at for event in changes},
        "user": {event.subject_id: event.at + INDEXING for event in changes},
        "thread": {trace.thread: trace.started_at for trace in reversed(news.values())},
    }
    found = set()
    for link, times in earliest.items():
        keys = [key for key in times if key][:MAX_REVISITED]
        runs = later.filter(project=batch.project) if link == "thread" else later
        rows = runs.filter(**{f"{link}__in": keys}).values_list("pk", link, "started_at")
        found |= {pk for pk, key, at in rows[: 10 * MAX_REVISITED] if at > times[key]}
    return set(sorted(found)[:MAX_REVISITED])


def _decisions(batch: Batch) -> Iterator[Row]:
    project = batch.project
    for pk, decisions in batch.decisions.items():
        seen: dict[str, int] = {}
        for made in decisions:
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
                "status": str(made.status),
            }


def _quotations(batch: Batch) -> Iterator[Row]:
    for pk, trace in batch.traces.items():
        said = dict.fromkeys(m for step in batch.steps[pk] if step.is_models for m in step.inputs)
        if not (prompts := flat(" ".join(message.text for message in carriers(said)))):
            continue
        retrieved = {read.content for read in batch.reads_by_trace.get(pk, ())}
        within_reach = (*batch.memories_of(trace.user_id), *batch.shared)
        quoted = [
            m for m in within_reach if m.content not in retrieved and is_quoted(m.content, prompts)
        ]
        for memory in batch.in_full(quoted):
            if memory.version_at and memory.version_at < trace.started_at:
                yield {"trace_id": pk, "memory_id": memory.uid, "at": trace.started_at}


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
