"""Whom each case is about, for erasures and restrictions."""

from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.mentions import distinctive_ids_in, plain_text
from memoryadmin.ledger.models import Restriction
from memoryadmin.ledger.spellings import match_key
from memoryadmin.ledger.tombstones import cutoffs, id_digest, subject_digest
from memoryadmin.suites.models import Case, Mention, Suite


def note_people(case: Case) -> None:
    """An edit removes nobody, since earlier results may quote the earlier text."""
    project, person = case.project, Person(case.tenant, case.subject).canonical
    texts = [case.name, *case.remember, *case.forbid]
    texts += [text for message in case.messages for text in message.values()]
    found = distinctive_ids_in(plain_text("\n".join(texts)))
    ids = {id_digest(project, each): each for each in found}
    if case.subject:
        named = subject_digest(project, person) if case.tenant else id_digest(project, person[1])
        ids[named] = person.external_id
    for digest in cutoffs(ids):
        # An id that has been used again since the erasure is a person's once more.
        if not project.subjects.filter(match_key=match_key(ids[digest])).exists():
            fix = "Remove it from the file." if case.suite.from_file else "It cannot be saved."
            raise Refused(f"The case “{case.name}” names a person who was erased. {fix}")
    # A request may leave out the tenant of a person whom no trace has shown.
    digests = [
        *ids,
        *([subject_digest(project, person._replace(tenant=""))] if case.tenant else []),
    ]
    mentions = (Mention(case=case, digest=digest) for digest in digests)
    Mention.objects.bulk_create(mentions, ignore_conflicts=True)


def erase_cases(project: Project, digests: Collection[UUID]) -> None:
    """With their results. `digests` are of the person's ids, with and without their tenant."""
    mentions = Mention.objects.filter(digest__in=digests)
    project.suite_cases.filter(pk__in=mentions.values("case")).delete()


def runnable_cases(suite: Suite) -> QuerySet[Case]:
    """Data is not used while its person has it restricted, or waits for its deletion."""
    restricted = Restriction.objects.filter(subject__project=suite.project, store=None)
    ids = restricted.values_list("subject__tenant", "subject__external_id")
    barred = _digests(suite.project, (Person(*each) for each in ids))
    asked = suite.project.privacy_requests.filter(completed_at=None).exclude(type="access")
    barred.update(asked.values_list("digest", flat=True))
    mentions = Mention.objects.filter(case__suite=suite).values_list("case", "digest")
    left_out = {case for case, digest in mentions if digest in barred} if barred else set()
    served = suite.cases.exclude(trace__user=None) if barred else suite.cases.none()
    for pk, *person in served.values_list("pk", "trace__user__tenant", "trace__user__external_id"):
        if barred & _digests(suite.project, [Person(*person)]):
            left_out.add(pk)
    return suite.cases.exclude(pk__in=left_out).order_by("pk")


def _digests(project: Project, people: Iterable[Person]) -> set[UUID]:
    return {
        digest
        for person in (each.canonical for each in people)
        for digest in (subject_digest(project, person), id_digest(project, person.external_id))
    }
