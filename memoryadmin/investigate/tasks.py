from celery import shared_task

from memoryadmin.accounts.models import Project
from memoryadmin.core.jobs import alone, isolated
from memoryadmin.database.locks import writing
from memoryadmin.investigate.findings.conflict import with_the_application
from memoryadmin.investigate.models import Occurrence
from memoryadmin.investigate.raising import replace_occurrences, settle_findings
from memoryadmin.ledger.models import OwnedFact, Subject


@shared_task(name="investigate.compare")
@alone
def compare() -> None:
    """Holds a person's memories against the application's record, when that has changed."""
    changed = OwnedFact.objects.filter(compared=False).values("subject")
    for subject in Subject.objects.filter(pk__in=changed).select_related("project"):
        with isolated(subject), writing(subject.project_id):
            subject.facts.update(compared=True)
            theirs = subject.memories.all()
            Occurrence.objects.filter(memory__in=theirs, finding__variant="application").delete()
            replace_occurrences(subject.project, (), list(with_the_application(subject)))


@shared_task(name="investigate.settle")
@alone
def settle() -> None:
    for project in Project.objects.all():
        with isolated(project):
            settle_findings(project)
