"""Whom each case is about, for erasures and restrictions."""

from collections.abc import Collection, Iterator
from uuid import UUID

from django.db.models import QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.mentions import distinctive_ids_in, plain_text
from memoryadmin.ledger.spellings import match_key
from memoryadmin.ledger.tombstones import cutoffs, id_digest, subject_digest
from memoryadmin.ledger.withheld import bar_on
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
    cases = list(suite.cases.select_related("trace").only("suite", "trace", "subject", "tenant"))
    return suite.cases.exclude(pk__in=list(_barred(suite.project, cases))).order_by("pk")


def _barred(project: Project, cases: list[Case]) -> Iterator[int]:
    """Few are, so the cases are asked about together, and halved."""
    named = [Person(case.tenant, case.subject) for case in cases if case.subject]
    digests = set(Mention.objects.filter(case__in=cases).values_list("digest", flat=True))
    if cases and bar_on(project, [case.trace for case in cases], named=named, digests=digests):
        if half := len(cases) // 2:
            yield from (*_barred(project, cases[:half]), *_barred(project, cases[half:]))
        else:
            yield cases[0].pk
