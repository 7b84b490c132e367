"""What is measured: each receiver from empty, and ours as it fills."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import floor, ours, peer, workload
from bench.memory import Peak
from bench.timing import WARM_UP, Receiver, Timing, measure, warm_up

Start = Callable[[Path], AbstractContextManager[Receiver]]


@dataclass
class Result:
    name: str
    timings: list[Timing] = field(default_factory=list)
    peak: Peak = field(default_factory=Peak)
    analyses: bool = False

    @property
    def best(self) -> Timing:
        return max(self.timings, key=lambda timing: timing.rate)


@dataclass
class Comparison:
    floor: Result
    ours: Result
    mlflow: Result | None


def compare(spans: int, rounds: int, mlflow: str | None, mlflow_spans: int) -> Comparison:
    results = Comparison(Result("floor"), Result("memoryadmin", analyses=True), None)
    entrants: list[tuple[Result, Start, int]] = [
        (results.floor, floor.start, spans),
        (results.ours, partial(ours.start, peak=results.ours.peak), spans),
    ]
    if mlflow:
        results.mlflow = Result(f"MLflow {peer.version(mlflow)}")
        start = partial(peer.start, program=mlflow, peak=results.mlflow.peak)
        entrants.append((results.mlflow, start, mlflow_spans))
    # In turns, so that a busy spell on the machine does not fall on one of them alone.
    for _ in range(rounds):
        for result, start_one, count in entrants:
            with _fresh(start_one) as receiver:
                _time(result, receiver, count, WARM_UP)
    return results


def scale(total: int, spans: int) -> tuple[Result, Result]:
    """The first and the last `spans` of `total`, in one server."""
    first = Result(f"first of {total:,}", analyses=True)
    last = Result(f"last of {total:,}", analyses=True)
    with _fresh(partial(ours.start, peak=last.peak)) as server:
        _time(first, server, spans, WARM_UP)
        for number, body in enumerate(workload.requests(total - 2 * spans, WARM_UP + spans), 1):
            server.send(body)
            if number % 200 == 0:
                print(f"loaded {server.queryable():,}", file=sys.stderr)
        _time(last, server, spans, WARM_UP + total - spans)
    return first, last


@contextmanager
def _fresh(start: Start) -> Iterator[Receiver]:
    with TemporaryDirectory(prefix="bench-") as directory, start(Path(directory)) as receiver:
        warm_up(receiver)
        yield receiver


def _time(result: Result, receiver: Receiver, spans: int, start: int) -> None:
    timing = measure(receiver, list(workload.requests(spans, start)), spans)
    result.timings.append(timing)
    print(f"{result.name}: {timing.rate:,.0f} spans/s", file=sys.stderr)
