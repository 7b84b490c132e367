import time

from celery import shared_task

from memoryadmin.accounts.models import Project
from memoryadmin.core.jobs import alone, isolated
from memoryadmin.database.locks import writing
from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.merging import merge_unnamed
from memoryadmin.ledger.models import Trace
from memoryadmin.privacy.staying_gone import note_comebacks
from memoryadmin.provenance.observed import save_sources, trace_sources, traces_to_revisit
from memoryadmin.review.observed import judge_observed, save_judgements

BATCH = 200
GATHER_SECONDS = 0.5  # while spans stream in, a few large commits disturb ingest less than many


@shared_task(name="analysis.analyse")
@alone
def analyse() -> None:
    """Projects take turns, so that a busy one cannot keep another waiting."""
    waiting, failed = Trace.objects.filter(awaits_analysis=True), set[int]()
    due = Project.objects.filter(pk__in=waiting.values("project"))
    while projects := list(due.exclude(pk__in=failed)):
        fullest = 0
        for project in projects:
            failed.add(project.pk)
            with isolated(project):
                traces = list(waiting.filter(project=project).order_by("pk")[:BATCH])
                _analyse(project, traces)
                failed.remove(project.pk)
                fullest = max(fullest, len(traces))
        if fullest < BATCH and due.exclude(pk__in=failed).exists():
            time.sleep(GATHER_SECONDS)


def _analyse(project: Project, traces: list[Trace]) -> None:
    sourced = trace_sources(traces)
    judged = judge_observed(project, sourced)
    with writing(project.pk, in_bulk=True):
        # A trace that changed meanwhile keeps its flag, and is analysed again.
        rows = Trace.objects.filter(pk__in=[trace.pk for trace in traces])
        revisions = dict(rows.values_list("pk", "revision"))
        settled = {trace.pk: trace for trace in traces if revisions.get(trace.pk) == trace.revision}
        rows.filter(pk__in=settled).update(awaits_analysis=False)
        Trace.objects.filter(pk__in=traces_to_revisit(traces)).update(awaits_analysis=True)

        done = list(settled.values())
        save_sources(project.pk, [item for item in sourced if item.event.trace_id in settled])
        save_judgements(project, done, [item for item in judged if item.write.trace_id in settled])
        note_comebacks(project, [item for item in sourced if item.event.trace_id in settled])
        refold(project.pk, merge_unnamed(done))
