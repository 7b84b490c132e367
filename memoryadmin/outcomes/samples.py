"""The runs that used a memory, and comparable runs that did not. Both groups are bounded."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.models import Event, Memory, Trace
from memoryadmin.ledger.words import EVALUATION, Op

MAX_USES, MAX_OTHERS, SLICES = 2000, 2000, 10
DAYS = 30


class Sample(NamedTuple):
    service: str
    since: datetime
    until: datetime
    used: set[int]
    others: set[int]
    is_partial: bool  # the period has more runs, or the memory has earlier uses

    @property
    def last_day(self) -> date:
        return self.until.date() - timedelta(days=1)


def sample_of(memory: Memory) -> Sample | None:
    """From the service that used it most, on whole days in UTC up to its last use."""
    latest = f"AND op = '{Op.READ}' ORDER BY at DESC LIMIT {MAX_USES}"
    reads = select_rows(Event, ("trace_id", "at", "echo"), "memory_id", [memory.uid], latest)
    users = {pk for pk, _, is_echo in reads if pk and not is_echo}
    runs = select_rows(Trace, ("id", "service", "started_at"), "id", users, "AND origin IS NULL")
    if not runs:
        return None
    until = _midnight(max(at for _, _, at in runs)) + timedelta(days=1)
    earliest = until - timedelta(days=DAYS)
    if len(reads) == MAX_USES:  # before this, we cannot tell which runs used it
        earliest = max(earliest, reads[-1][1])
    if not (recent := [run for run in runs if run[2] >= earliest]):
        return None
    services = Counter(service for _, service, _ in recent)
    service = min(services, key=lambda name: (-services[name], name))
    used = {pk: at for pk, name, at in recent if name == service}
    since = max(earliest, _midnight(min(used.values())))
    until = _midnight(max(used.values())) + timedelta(days=1)
    others, is_thinned = _others(memory, service, since, until, users)
    return Sample(service, since, until, set(used), others, is_thinned or len(recent) < len(runs))


def _others(
    memory: Memory, service: str, since: datetime, until: datetime, users: set[int]
) -> tuple[set[int], bool]:
    """All of them if they are few. Otherwise as many from each tenth of the period."""
    runs = Trace.objects.filter(project=memory.project_id, service=service, origin__isnull=True)
    runs = runs.exclude(name=EVALUATION)  # its spans have not come, and may show a use

    def latest(start: datetime, end: datetime, most: int) -> list[int]:
        within = runs.filter(started_at__gte=start, started_at__lt=end).order_by("-started_at")
        return list(within.values_list("pk", flat=True)[:most])

    most = MAX_OTHERS + len(users)
    if len(found := latest(since, until, most + 1)) <= most:
        return set(found) - users, False
    [(last,)] = select_rows(Trace, ["started_at"], "id", found[:1]) or [(until,)]
    step = (last + last.resolution - since) / SLICES
    ends = [*(since + step * n for n in range(SLICES)), until]
    slices = (latest(start, end, most // SLICES) for start, end in pairwise(ends))
    return {pk for some in slices for pk in some} - users, True


def _midnight(at: datetime) -> datetime:
    return datetime.combine(at.astimezone(UTC).date(), time(), UTC)
