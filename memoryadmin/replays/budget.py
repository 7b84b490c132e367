"""A project's calls and tokens for the day. Call `reserve` and `correct` inside `write_lock`."""

from datetime import date
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from memoryadmin.core.errors import Refused
from memoryadmin.replays.chat import Request, encoded
from memoryadmin.replays.models import Endpoint, Usage

BYTES_A_TOKEN = 2  # English has about four, so this errs on the safe side
_RENEWAL = "It renews at midnight UTC, or an administrator can raise it."


class Reservation(NamedTuple):
    project_id: int
    day: date
    tokens: int


def spent_today(project_id: int) -> Usage:
    today = {"project_id": project_id, "day": timezone.now().date()}
    return Usage.objects.filter(**today).first() or Usage(**today)


def require(endpoint: Endpoint, request: Request, calls: int = 1) -> None:
    """Refuses what could not be finished today, since half a replay shows nothing."""
    spent, tokens = spent_today(endpoint.project_id), _most_tokens(endpoint, request)
    # Every call but the last gives back most of what it reserved.
    tokens += (calls - 1) * (tokens - endpoint.answer_tokens) // 2
    for unit, needed, left in (
        ("call", calls, endpoint.daily_calls - spent.calls),
        ("token", tokens, endpoint.daily_tokens - spent.tokens),
    ):
        if needed > left:
            needs = f"This needs {needed:,} {unit}{'s' * (needed != 1)}"
            raise Refused(f"{needs}, and today's budget has {max(left, 0):,} left. {_RENEWAL}")


def reserve(endpoint: Endpoint, request: Request) -> Reservation:
    require(endpoint, request)
    spent, tokens = spent_today(endpoint.project_id), _most_tokens(endpoint, request)
    spent.calls += 1
    spent.tokens += tokens
    spent.save()
    return Reservation(endpoint.project_id, spent.day, tokens)


def correct(reservation: Reservation, tokens: int | None) -> None:
    """To what the endpoint says that the call used. If it says nothing, the reservation stands."""
    if tokens is not None:
        that_day = Usage.objects.filter(project=reservation.project_id, day=reservation.day)
        that_day.update(tokens=F("tokens") + tokens - reservation.tokens)


def _most_tokens(endpoint: Endpoint, request: Request) -> int:
    return len(encoded(request)) // BYTES_A_TOKEN + endpoint.answer_tokens
