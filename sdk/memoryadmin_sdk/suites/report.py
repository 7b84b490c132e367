from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from memoryadmin_sdk.suites.errors import printable

SHOWN = 10  # lines of one kind for a case

_SECTIONS = {"new": "New problems", "still": "Still wrong", "fixed": "Fixed"}
_LABELS = {
    "lost": "- lost",
    "invented": "+ invented",
    "forbidden": "+ forbidden",
    "error": "! error",
}
_FIXED = {"lost": "now kept", "error": "no error now"}


class Result(NamedTuple):
    case: str
    outcome: str  # kept, lost, invented, forbidden, extra or error
    change: str  # of a problem, against the previous run: new, still or fixed
    fact: str
    memory: str  # for a lost fact, the nearest memory
    reason: str


@dataclass(frozen=True, repr=False)
class Report:
    """As a string, it is the diff that the command prints."""

    suite: str
    release: str
    previous_release: str | None  # None for a suite's first run
    failures: list[str]  # why it did not pass
    counts: dict[str, int]  # by outcome
    results: list[Result]
    url: str

    @classmethod
    def from_json(cls, run: dict[str, Any], server: str) -> "Report":
        return cls(
            run["suite"],
            run["release"],
            run["previous"] and run["previous"]["release"],
            run["failures"],
            run["counts"],
            [Result(*(result[name] for name in Result._fields)) for result in run["results"]],
            server + run["page"],
        )

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        """Or `assert run_suite(…)` could never fail."""
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        release = f", release {self.release}" if self.release else ""
        if self.previous_release is None:
            yield f"Suite {self.suite}{release}: its first run"
        else:
            earlier = f" (release {self.previous_release})" if self.previous_release else ""
            yield f"Suite {self.suite}{release}, compared with the last run{earlier}"
        for change, title in _SECTIONS.items():
            if results := [result for result in self.results if result.change == change]:
                yield from ("", title)
            for case, its in groupby(results, lambda result: result.case):
                yield f"  In “{case}”"
                yield from _of_case(list(its))
        outcomes = ("kept", "lost", "invented", "forbidden", "extra")
        yield from ("", ", ".join(f"{self.counts[outcome]:,} {outcome}" for outcome in outcomes))
        yield " ".join(["FAILED.", *self.failures]) if self.failures else "Passed."
        yield self.url


def _of_case(results: list[Result]) -> Iterator[str]:
    for outcome, label in _LABELS.items():
        alike = [result for result in results if result.outcome == outcome]
        for result in alike[:SHOWN]:
            text = result.fact or result.memory or result.reason
            if result.change == "fixed":
                yield f"    {_FIXED.get(outcome, 'now left out'):14}{text}".rstrip()
                continue
            yield f"    {label:14}{text}"
            if result.fact and result.memory not in ("", result.fact):
                what = "Nearest memory" if outcome == "lost" else "Saved as"
                yield f"{'':18}{what}: {result.memory}"
            elif result.memory and result.reason:
                yield f"{'':18}{result.reason}"
        if alike[SHOWN:]:
            yield f"{'':18}…and {len(alike) - SHOWN:,} more"
