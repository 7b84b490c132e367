"""The one stopwatch that every receiver is held to."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bench import workload

WARM_UP = workload.SPANS_A_REQUEST
_PATIENCE_SECONDS = 3600


class Receiver(Protocol):
    def send(self, body: bytes) -> None: ...

    def queryable(self) -> int:
        """How many spans a query finds."""

    def backlog(self) -> int:
        """How much analysis is left to do in the background."""


@dataclass(frozen=True)
class Timing:
    spans: int
    queryable_after: float
    analysed_after: float

    @property
    def rate(self) -> float:
        return self.spans / self.queryable_after


def warm_up(receiver: Receiver) -> None:
    """Keeps lazy imports and first connections out of the figures."""
    measure(receiver, list(workload.requests(WARM_UP)), WARM_UP)


def measure(receiver: Receiver, bodies: Sequence[bytes], spans: int) -> Timing:
    wait_until(lambda: receiver.backlog() == 0, pause=0.5)
    expected = receiver.queryable() + spans
    began = time.perf_counter()
    for body in bodies:
        receiver.send(body)
    wait_until(lambda: receiver.queryable() == expected, pause=0.02)
    queryable_after = time.perf_counter() - began
    # Asking takes processor time from the analysis, so ask seldom.
    wait_until(lambda: receiver.backlog() == 0, pause=0.25)
    return Timing(spans, queryable_after, time.perf_counter() - began)


def wait_until(check: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError("The receiver never caught up.")
        time.sleep(pause)
