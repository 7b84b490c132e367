from memoryadmin.accounts.models import Project
from memoryadmin.database.locks import write_lock
from memoryadmin.database.sweep_task import sweep
from memoryadmin.findings.detectors.conflict import with_the_application
from memoryadmin.findings.finding_state import (
    replace_occurrences,
    settle_findings,
    unsettled_findings,
)
from memoryadmin.findings.models import Occurrence
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.worker import finish, handles
from memoryadmin.ledger.models import Subject


@handles(Job.Kind.COMPARE)
def compare(project: Project, jobs: list[Job]) -> None:
    """Holds a person's memories against the application's record, when that has changed."""
    with write_lock(project.pk):
        for subject in Subject.objects.filter(pk__in=[job.target for job in jobs]):
            hits = list(with_the_application(subject))
            known = Occurrence.objects.filter(
                finding__variant="application", memory__subject=subject
            )
            known.exclude(memory__uid__in=[hit.memory for hit in hits]).delete()
            old = set(known.values_list("memory", flat=True))
            replace_occurrences(project, (), [hit for hit in hits if hit.memory not in old])
        finish(jobs)


@sweep("findings.settle", *unsettled_findings().values())
def settle() -> None:
    settle_findings()
