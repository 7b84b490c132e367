"""How the runs that used a memory went, against comparable runs that did not."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from memoryadmin.core import fisher
from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.models import Memory, Trace
from memoryadmin.outcomes.meaning import reading_of
from memoryadmin.outcomes.models import Outcome
from memoryadmin.outcomes.samples import Sample, sample_of
from memoryadmin.outcomes.scales import scales_of
from memoryadmin.outcomes.turns import answered

MIN_RUNS = 10  # in each group
MAX_NAMES = 10
SIGNIFICANCE = 0.05  # for all of one memory's comparisons together

CORRECTIONS = ""  # in place of a name, which feedback always has


class Verdict(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    NO_CLEAR_DIFFERENCE = "no_clear_difference"
    TOO_FEW = "too_few"


class Group(NamedTuple):
    """Traces' ids. For corrections, the good runs are those that were not corrected."""

    bad: set[int]
    good: set[int]

    @property
    def runs(self) -> set[int]:
        return self.bad | self.good

    @property
    def bad_share(self) -> float:
        return len(self.bad) / max(1, len(self.runs))

    def among(self, pks: set[int]) -> "Group":
        """A run that has both a bad outcome and a good one of this name went badly."""
        return Group(self.bad & pks, (self.good - self.bad) & pks)


@dataclass
class Comparison:
    name: str
    used: Group
    others: Group
    verdict: Verdict = Verdict.TOO_FEW
    p_value: float | None = None

    @property
    def inferred(self) -> bool:
        return self.name == CORRECTIONS

    @property
    def has_enough(self) -> bool:
        return min(len(self.used.runs), len(self.others.runs)) >= MIN_RUNS


@dataclass
class Effect:
    sample: Sample | None = None
    comparisons: list[Comparison] = field(default_factory=list)
    uncounted: int = 0  # outcomes of the runs that used it, which are neither good nor bad


class _Row(NamedTuple):
    trace_id: int
    source: str
    name: str
    label: str
    score: float | None
    worst: float | None
    best: float | None


def effect_of(memory: Memory) -> Effect:
    has_outcomes = Outcome.objects.filter(project=memory.project_id).exists()
    if not (has_outcomes and (sample := sample_of(memory))):
        return Effect()
    effect, scales = Effect(sample), scales_of(memory.project)
    groups: dict[str, Group] = defaultdict(lambda: Group(set(), set()))
    runs = sample.used | sample.others
    for row in map(_Row._make, select_rows(Outcome, _Row._fields, "trace_id", runs)):
        if (is_good := reading_of(row, scales).is_good) is None:
            effect.uncounted += row.trace_id in sample.used
        else:
            group = groups[CORRECTIONS if row.source == Outcome.Source.CORRECTION else row.name]
            (group.good if is_good else group.bad).add(row.trace_id)
    if CORRECTIONS in groups:
        # Once a run's spans have expired, we no longer know that it went uncorrected.
        kept = select_rows(
            Trace, ["id"], "id", groups[CORRECTIONS].bad, "AND kept_since IS NOT NULL"
        )
        groups[CORRECTIONS] = Group({pk for (pk,) in kept}, answered(runs))

    found = [Comparison(n, g.among(sample.used), g.among(sample.others)) for n, g in groups.items()]
    found.sort(key=lambda each: (not each.inferred, -len(each.used.runs), each.name))
    effect.comparisons = [each for each in found if each.used.runs][:MAX_NAMES]
    tested = [each for each in effect.comparisons if each.has_enough]
    for comparison in tested:
        _judge(comparison, SIGNIFICANCE / len(tested))
    return effect


def _judge(comparison: Comparison, threshold: float) -> None:
    used, others = comparison.used, comparison.others
    comparison.p_value = fisher.p_value(
        len(used.bad), len(used.runs), len(others.bad), len(others.runs)
    )
    if comparison.p_value >= threshold:
        comparison.verdict = Verdict.NO_CLEAR_DIFFERENCE
    else:
        comparison.verdict = Verdict.WORSE if used.bad_share > others.bad_share else Verdict.BETTER


def runs_behind(effect: Effect, *, name: str, group: str, went: str) -> list[int]:
    """The traces that one count stands for, the last to arrive first."""
    for comparison in effect.comparisons:
        if comparison.name == name:
            runs = comparison.used if group == "used" else comparison.others
            return sorted({"bad": runs.bad, "good": runs.good}.get(went, runs.runs), reverse=True)
    return []
