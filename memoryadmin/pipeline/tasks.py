"""The analysis of recorded traces, by every app that learns from them."""

from collections.abc import Collection, Sequence

from django.db.models import F

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks, lock_rows, select_rows
from memoryadmin.database.locks import pipeline_lock, share_of, write_lock
from memoryadmin.database.wal import unsynced_commits
from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.detectors import Hit, find_all
from memoryadmin.findings.finding_state import replace_occurrences
from memoryadmin.findings.models import Occurrence
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import enqueue
from memoryadmin.jobs.worker import finish, handles
from memoryadmin.ledger.identity_guesses import return_strays
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.record_joins import join_traced
from memoryadmin.outcomes.corrections import correction_rows, place_corrections, save_corrections
from memoryadmin.outcomes.ratings import rating_rows, save_ratings
from memoryadmin.pipeline.later_traces import affected_later_traces
from memoryadmin.pipeline.origins import join_background_work
from memoryadmin.pipeline.prompt_uses import note_prompt_uses
from memoryadmin.pipeline.trace_rows import rows_of, save_rows
from memoryadmin.privacy.rechecks import Suspect, note_comebacks, suspected_comebacks
from memoryadmin.provenance.runs import steps_by_trace
from memoryadmin.provenance.write_sources import save_sources, trace_sources
from memoryadmin.review.judge import Judged
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.review.ungated_writes import flag_writes, judge_observed, save_judgements

TRACES_A_BATCH = 200
REPORTED_AT_ONCE = 20  # the gate waits for that transaction


@handles(Job.Kind.ANALYSE, size=TRACES_A_BATCH)
@unsynced_commits()
def analyse(project: Project, jobs: list[Job]) -> None:
    """Once identities are settled, all is worked out with no lock, and saved if it still holds."""
    stored = Trace.objects.filter(pk__in=[job.target for job in jobs]).exclude(kept_since=None)
    traces = list(stored.order_by("started_at"))
    join_traced(project, traces)
    return_strays(project, traces)
    batch = Batch(project, {t.pk: t for t in traces}, steps_by_trace([t.pk for t in traces]))
    join_background_work(project, traces, batch.steps)
    if note_prompt_uses(batch):
        batch = Batch(project, batch.traces, batch.steps)
    sourced = trace_sources(traces, batch.steps)
    judged = judge_observed(project, sourced)
    rows = rows_of(batch)
    ratings, corrections = list(rating_rows(batch)), list(correction_rows(batch))
    _report(project, traces, judged, find_all(batch), suspected_comebacks(project, sourced))

    for some in chunks(traces, share_of(TRACES_A_BATCH)):
        with pipeline_lock(project.pk, gives_way=True):
            pks = {trace.pk for trace in some}
            done = _unchanged(some, lock_rows(Trace, ("id", "revision"), "id", pks))
            pks = {trace.pk for trace in done}
            save_rows(rows, done)
            save_ratings([row for row in ratings if row["trace_id"] in pks])
            save_corrections([row for row in corrections if row["said_in_id"] in pks], pks)
            save_sources(project.pk, [item for item in sourced if item.event.trace_id in pks])
            save_judgements(project, [item for item in judged if item.write.trace_id in pks])
    # After those commits, so that a run which is recorded from now on will find what they saved.
    later = affected_later_traces(batch, {job.shard for job in jobs})
    with pipeline_lock(project.pk, gives_way=True):
        done = _unchanged(traces, lock_rows(Trace, ("id", "revision"), "id", batch.traces))
        Trace.objects.filter(pk__in=[t.pk for t in done]).update(analysed_revision=F("revision"))
        place_corrections(project, done)
        enqueue(project.pk, Job.Kind.ANALYSE, later)
        finish(jobs)  # a trace that changed has been queued again


def _report(
    project: Project,
    traces: list[Trace],
    judged: Sequence[Judged],
    hits: Sequence[Hit],
    suspects: Sequence[Suspect],
) -> None:
    """Promotions, findings and comebacks are rows that members change too, under `write_lock`."""
    flagged = [item for item in judged if item.ruling.verdict != Verdict.ALLOW]
    pks = [trace.pk for trace in traces]
    due = {
        *(item.write.trace_id for item in flagged),
        *(hit.trace_id for hit in hits),
        *(suspect.item.event.trace_id for suspect in suspects),
        *(pk for (pk,) in select_rows(Occurrence, ["trace_id"], "trace_id", pks)),
        *(pk for (pk,) in select_rows(Promotion, ["seen_in_id"], "seen_in_id", pks)),
    }
    for some in chunks((trace for trace in traces if trace.pk in due), REPORTED_AT_ONCE):
        with write_lock(project.pk, in_bulk=True):
            revisions = select_rows(Trace, ("id", "revision"), "id", [trace.pk for trace in some])
            ours = {trace.pk for trace in _unchanged(some, revisions)}
            flag_writes(project, ours, [item for item in flagged if item.write.trace_id in ours])
            note_comebacks(project, [s for s in suspects if s.item.event.trace_id in ours])
            replace_occurrences(project, ours, [hit for hit in hits if hit.trace_id in ours])


def _unchanged(traces: list[Trace], revisions: Collection[tuple[int, ...]]) -> list[Trace]:
    """Neither grown nor erased since they were loaded."""
    current = set(revisions)
    return [trace for trace in traces if (trace.pk, trace.revision) in current]
