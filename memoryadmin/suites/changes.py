"""What a run has newly broken, and what it has fixed, since the run before."""

from collections.abc import Collection, Iterable

from memoryadmin.provenance.sentences import stems
from memoryadmin.suites.models import PROBLEMS, Case, Result

Outcome, Change = Result.Outcome, Result.Change


def with_changes(
    results: list[Result], earlier: Iterable[Result], cases: Collection[Case]
) -> list[Result]:
    """Marks each problem as new or not, and adds a result for each earlier one that is gone."""
    before = {_identity(result): result for result in earlier}
    now = set()
    for result in results:
        if result.outcome in PROBLEMS:
            now.add(identity := _identity(result))
            result.change = Change.STILL if identity in before else Change.NEW
    failed = {result.case.pk for result in results if result.outcome == Outcome.ERROR}
    judged = {case.pk: case for case in cases if case.pk not in failed}
    fixed = [
        Result(
            case=judged[old.case_id],
            outcome=old.outcome,
            change=Change.FIXED,
            fact=old.fact,
            memory=old.memory if old.outcome == Outcome.INVENTED else "",
            quotes_id=old.quotes_id,
        )
        for identity, old in before.items()
        if identity not in now and old.case_id in judged and _is_asked(old, judged[old.case_id])
    ]
    return [*results, *fixed]


def _identity(result: Result) -> tuple[object, ...]:
    is_invented = result.outcome == Outcome.INVENTED
    what = frozenset(stems(result.memory)) if is_invented else result.fact
    return result.case_id or result.case.pk, result.outcome, what


def _is_asked(old: Result, case: Case) -> bool:
    """Taking a lost fact off the list does not fix it."""
    return not old.fact or old.fact in (
        case.remember if old.outcome == Outcome.LOST else case.forbid
    )
