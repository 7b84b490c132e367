"""The calls that wait: which are due, who has one, and what an attempt leads to."""

from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, Min, OuterRef, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.replays import budget
from memoryadmin.replays.chat import Failure, Nonsense, Reply, TryLater, Unsupported
from memoryadmin.replays.errands import Errand, errand_of
from memoryadmin.replays.models import Call, Endpoint, Opinion, Replay, Trial
from memoryadmin.replays.verdict import Report

LEASE = timedelta(minutes=3)  # longer than a call may take
FIRST_WAIT = timedelta(seconds=10)
MAX_ATTEMPTS = 4

Row = Trial | Opinion
State = Call.State


class Claim(NamedTuple):
    row: Row
    errand: Errand
    endpoint: Endpoint
    reservation: budget.Reservation


def due(model: type[Row], now: Any) -> QuerySet[Any]:
    resting = Endpoint.objects.filter(project=OuterRef("project"), resting_until__gt=now)
    return model.objects.filter(~Exists(resting), state=State.PENDING, due_at__lte=now)


def next_of_each_project() -> dict[int, Row]:
    """An opinion is one call, so it goes ahead of the replays."""
    found: dict[int, Row] = {}
    for model in (Trial, Opinion):
        firsts = due(model, timezone.now()).order_by().values("project").annotate(first=Min("pk"))
        found |= {
            row.project_id: row for row in model.objects.filter(pk__in=firsts.values("first"))
        }
    return found


def claim(row: Row) -> Claim | None:
    """If its worker dies, the row is due again when the lease runs out."""
    try:
        errand = errand_of(row)  # before the lock, since it reads spans
        with write_lock(row.project_id):
            if not _unchanged(row).exists():
                return None
            if row.attempts >= MAX_ATTEMPTS:
                raise Refused("The worker was stopped during each attempt.")
            errand.require_sendable()
            endpoint = Endpoint.objects.get(project=row.project_id)
            reservation = budget.reserve(endpoint, errand.request)
            _unchanged(row).update(attempts=row.attempts + 1, due_at=timezone.now() + LEASE)
    except Refused as refusal:
        give_up(row, str(refusal))
        return None
    row.attempts += 1
    return Claim(row, errand, endpoint, reservation)


def settle(claimed: Claim, outcome: Reply | Failure) -> None:
    """It only updates the row, so an answer that comes after an erasure is stored nowhere."""
    row, tokens, columns = claimed.row, outcome.tokens, {}
    if isinstance(outcome, Reply):
        try:
            columns = claimed.errand.columns_for(outcome)
        except Nonsense as nonsense:
            outcome = nonsense
    with write_lock(row.project_id):
        budget.correct(claimed.reservation, tokens)
        match outcome:
            case Reply():
                _unchanged(row).update(state=State.ANSWERED, error="", **columns)
            case Nonsense():
                _unchanged(row).update(state=State.FAILED, error=str(outcome))
            case Unsupported():
                note_unsupported(claimed.endpoint, outcome.option)
                _unchanged(row).update(attempts=row.attempts - 1, due_at=timezone.now())
            case TryLater():
                _postpone(claimed, outcome)
            case _:
                give_up(row, str(outcome))
        _close_finished(Replay.objects.filter(project=row.project_id))


def give_up(row: Row, reason: str) -> None:
    """With the rest of its replay, which would fail alike."""
    with write_lock(row.project_id):
        if _unchanged(row).update(state=State.FAILED, error=reason) and isinstance(row, Trial):
            rest = Trial.objects.filter(replay=row.replay_id, state=State.PENDING)
            rest.update(state=State.FAILED, error=reason)
            _close_finished(Replay.objects.filter(pk=row.replay_id))


def stop_waiting_calls(reason: str, project: Project | None = None) -> None:
    """Call inside `write_lock`, or during a restore."""
    whose = {"project": project} if project else {}
    for model in (Trial, Opinion):
        model.objects.filter(state=State.PENDING, **whose).update(state=State.FAILED, error=reason)
    _close_finished(Replay.objects.filter(**whose))


def note_unsupported(endpoint: Endpoint, option: str) -> None:
    same = Endpoint.objects.filter(pk=endpoint.pk, model=endpoint.model)
    same.update(unsupported=[*endpoint.unsupported, option])


def _postpone(claimed: Claim, failure: TryLater) -> None:
    """The endpoint rests, because the project's other calls would meet the same limit or outage."""
    row = claimed.row
    until = timezone.now() + max(failure.wait, FIRST_WAIT * 2 ** (row.attempts - 1))
    Endpoint.objects.filter(pk=claimed.endpoint.pk).update(resting_until=until)
    if row.attempts < MAX_ATTEMPTS:
        _unchanged(row).update(due_at=timezone.now(), error=str(failure))
    else:
        give_up(row, f"{failure} The call was tried {MAX_ATTEMPTS} times.")


def _close_finished(replays: QuerySet[Replay]) -> None:
    waiting = Trial.objects.filter(replay=OuterRef("pk"), state=State.PENDING)
    for replay in replays.filter(~Exists(waiting), finished_at=None).select_related("project"):
        Replay.objects.filter(pk=replay.pk).update(finished_at=timezone.now())
        actor, verdict = Actor.server(replay.project), Report(replay).verdict
        audit.record("replay.finished", actor, replay=replay.uid, verdict=verdict)


def _unchanged(row: Row) -> QuerySet[Any]:
    """The row, unless it has been erased, stopped or claimed by another since we read it."""
    return type(row).objects.filter(pk=row.pk, state=State.PENDING, attempts=row.attempts)
