from memoryadmin.accounts.models import Project
from memoryadmin.database.locks import write_lock
from memoryadmin.database.probes import NOW
from memoryadmin.database.sweep_task import sweep
from memoryadmin.findings.detectors.conflict import with_the_application
from memoryadmin.findings.finding_state import (
    edited_occurrences,
    replace_occurrences,
    settle_findings,
    snoozed_findings,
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
            old = {row[1:]: row[0] for row in known.values_list("pk", "memory__uid", "part")}
            now = {(hit.memory, hit.part) for hit in hits}
            known.filter(pk__in=[pk for where, pk in old.items() if where not in now]).delete()
            replace_occurrences(project, (), [h for h in hits if (h.memory, h.part) not in old])
        finish(jobs)


@sweep(
    "findings.settle", edited_occurrences(), snoozed_findings(NOW), *unsettled_findings().values()
)
def settle() -> None:
    settle_findings()
