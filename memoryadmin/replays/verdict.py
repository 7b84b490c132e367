"""What a replay's runs add up to."""

from dataclasses import dataclass
from enum import StrEnum

from memoryadmin.core.fisher import p_value
from memoryadmin.replays.models import Replay, Trial
from memoryadmin.replays.removal import parts_of
from memoryadmin.replays.same_action import Action

SIGNIFICANT = 0.05


class Verdict(StrEnum):
    GOES_AWAY = "goes_away"
    STAYS = "stays"
    UNCLEAR = "unclear"


_HEADLINES = {
    Verdict.GOES_AWAY: "The action goes away without this memory",
    Verdict.STAYS: "The action stays without this memory",
    Verdict.UNCLEAR: "The result is unclear",
    None: "Running",
}


@dataclass
class Tally:
    trials: list[Trial]

    @property
    def runs(self) -> int:
        return len(self.trials)

    @property
    def same(self) -> int:
        return sum(trial.result == Trial.Result.SAME for trial in self.trials)

    @property
    def other_values(self) -> int:
        return sum(trial.result == Trial.Result.OTHER_VALUES for trial in self.trials)

    @property
    def different(self) -> int:
        return sum(trial.result == Trial.Result.DIFFERENT for trial in self.trials)

    @property
    def missing(self) -> int:
        return sum(trial.state == Trial.State.FAILED for trial in self.trials)


class Report:
    """Pages and the API share it."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.trials = replay, list(replay.trials.all())
        self.as_recorded = Tally([trial for trial in self.trials if trial.has_memory])
        self.without_memory = Tally([trial for trial in self.trials if not trial.has_memory])
        self.done = sum(trial.state != Trial.State.PENDING for trial in self.trials)
        self.is_running = self.done < len(self.trials)
        self.verdict, self.explanation = self._judge()

    @property
    def headline(self) -> str:
        return _HEADLINES[self.verdict]

    @property
    def same_action(self) -> str:
        return str(Action.from_json(self.replay.action))

    @property
    def removed(self) -> str:
        text, key = self.replay.text, self.replay.part
        return next((part.text for part in parts_of(text, key)), text) if key else text

    @property
    def errors(self) -> list[str]:
        return list(dict.fromkeys(trial.error for trial in self.trials if trial.error))

    def _judge(self) -> tuple[Verdict | None, str]:
        total, runs = len(self.trials), self.as_recorded.runs
        control, without = self.as_recorded.same, self.without_memory.same
        if self.is_running:
            return None, f"{self.done} of {total} runs are done."
        if missing := self.as_recorded.missing + self.without_memory.missing:
            return Verdict.UNCLEAR, f"{missing} of the {total} runs gave no usable answer."
        if not _is_most(control, runs):
            return Verdict.UNCLEAR, (
                f"Even with the memory, the model repeated the action in only {control} of {runs} "
                "runs. So the runs without it prove nothing."
            )
        counts = (
            f"The model repeated the action in {control} of {runs} runs with the memory, "
            f"and in {without} of {runs} without it."
        )
        is_chance = p_value(control, runs, without, runs) >= SIGNIFICANT
        if _is_most(control - without, runs) and not is_chance:
            return Verdict.GOES_AWAY, f"{counts} That is evidence that the memory caused it."
        if _is_most(without, runs):
            return Verdict.STAYS, f"{counts} Removing only this memory is unlikely to stop it."
        if is_chance:
            return Verdict.UNCLEAR, f"{counts} A difference of that size could be chance."
        return Verdict.UNCLEAR, f"{counts} The memory makes it likelier, but is not its only cause."


def _is_most(count: int, runs: int) -> bool:
    return 5 * count >= 4 * runs
