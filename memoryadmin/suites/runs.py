"""Records a run, and reads runs back by release."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Max

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.suites.actions import CaseFields, replace_cases, suite_named, unsaved_case
from memoryadmin.suites.changes import with_changes
from memoryadmin.suites.judging import Extraction, judge
from memoryadmin.suites.limits import DETAILED_RUNS, MAX_ERROR
from memoryadmin.suites.models import PROBLEMS, Case, Result, Run, Suite
from memoryadmin.suites.people import runnable_cases
from memoryadmin.traces.rules import masker_of

RELEASES_SHOWN = 100


class Release(NamedTuple):
    release: str
    runs: int
    latest: Run


def cases_to_run(name: str, file_cases: Sequence[CaseFields] | None, *, actor: Actor) -> list[Case]:
    """It stores nothing, and refuses what `record_run` would, before the extractor is paid for."""
    actor.require(Permission.REPAIR)
    if file_cases is None:
        cases = list(runnable_cases(_stored_suite(name, actor)))
    else:
        cases = [unsaved_case(fields, actor.project) for fields in file_cases]
        with write_lock(actor.project_id, in_bulk=True), transaction.atomic():
            replace_cases(suite := suite_named(name, from_file=True, project=actor.project), cases)
            usable = set(runnable_cases(suite).values_list("name", flat=True))
            transaction.set_rollback(True)
        if barred := [case.name for case in cases if case.name not in usable]:
            raise Refused(
                f"The case “{barred[0]}” names a person whose data is restricted or being deleted. "
                "Take it out of the file."
            )
        cases = [unsaved_case(fields, actor.project) for fields in file_cases]
    if not cases:
        raise Refused(f"The suite “{name}” has no cases to run.")
    return cases


def record_run(
    name: str,
    extractions: Mapping[str, Extraction],
    *,
    file_cases: Sequence[CaseFields] | None = None,
    release: str = "",
    max_lost: int = 0,
    max_invented: int = 0,
    actor: Actor,
) -> Run:
    """`extractions` are by the name of their case. A file's cases replace those of its last run."""
    cases, mask = cases_to_run(name, file_cases, actor=actor), masker_of(actor.project).text
    masked = {
        mask(case): Extraction([*map(mask, each.memories)], mask(each.error)[:MAX_ERROR])
        for case, each in extractions.items()
    }
    if missing := [case.name for case in cases if case.name not in masked]:
        raise Refused(f"There is no result for the case “{missing[0]}”. Run the suite again.")
    results = judge([(case, masked[case.name]) for case in cases])  # slow, so before the lock

    with write_lock(actor.project_id, in_bulk=True):
        if file_cases is None:
            suite = _stored_suite(name, actor)
            if suite.cases.filter(pk__in=[case.pk for case in cases]).count() < len(cases):
                raise Refused("A case was deleted during the run. Run the suite again.")
        else:
            replace_cases(suite := suite_named(name, from_file=True, project=actor.project), cases)
        previous, counts = suite.runs.order_by("pk").last(), Counter(r.outcome for r in results)
        run = suite.runs.create(
            project=actor.project,
            release=mask(release),
            previous=previous,
            max_lost=max_lost,
            max_invented=max_invented,
            cases=len(cases),
            counts={outcome: counts[outcome] for outcome in Result.Outcome.values},
        )
        earlier = Result.objects.filter(run=previous, outcome__in=PROBLEMS).order_by("pk")
        results = with_changes(results, earlier.exclude(change=Result.Change.FIXED), cases)
        for result in results:
            result.run = run
        Result.objects.bulk_create(results, batch_size=500)
        _trim(suite)
        audit.record("suite.ran", actor, suite=suite.uid, run=run.uid)
    return run


def releases_of(suite: Suite) -> list[Release]:
    """The most recently run first."""
    rows = suite.runs.values("release").annotate(count=Count("pk"), last=Max("pk"))
    newest = list(rows.order_by("-last")[:RELEASES_SHOWN])
    runs = suite.runs.in_bulk([row["last"] for row in newest])
    return [Release(row["release"], row["count"], runs[row["last"]]) for row in newest]


def _stored_suite(name: str, actor: Actor) -> Suite:
    if not (suite := actor.project.suites.filter(name=name).first()):
        raise Refused(f"There is no suite called “{name}”. A file's name must end in .toml.")
    if suite.from_file:
        raise Refused(f"The suite “{name}” is kept in a file. Give the path of that file.")
    return suite


def _trim(suite: Suite) -> None:
    detailed = suite.runs.filter(has_results=True).order_by("-pk")
    old = list(detailed.values_list("pk", flat=True)[DETAILED_RUNS:])
    Result.objects.filter(run__in=old).delete()
    suite.runs.filter(pk__in=old).update(has_results=False)
