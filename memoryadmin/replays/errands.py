"""For each sort of call: what to send, whose data that is, and what to keep of the answer."""

from typing import Any, Protocol

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.text import storable
from memoryadmin.replays.chat import Reply, Request
from memoryadmin.replays.models import Opinion, Trial
from memoryadmin.replays.plans import request_of
from memoryadmin.replays.questions import MAX_REASON, question_about
from memoryadmin.replays.same_action import Action
from memoryadmin.replays.withheld import require_sendable
from memoryadmin.traces.rules import masker_of
from memoryadmin.traces.truncation import beginning

MAX_ANSWER = 2000


class Errand(Protocol):
    request: Request

    def require_sendable(self) -> None: ...

    def columns_for(self, reply: Reply) -> dict[str, Any]:
        """Raises `Nonsense` if the reply is of no use."""


class _TrialErrand:
    def __init__(self, trial: Trial) -> None:
        self._replay = trial.replay
        self.request = request_of(trial.replay, has_memory=trial.has_memory)
        self._traces = [trial.replay.trace, trial.replay.call_trace]
        self._mask = masker_of(trial.replay.project).text

    def require_sendable(self) -> None:
        require_sendable(self._replay.project, self._traces, [self._replay.memory_id])

    def columns_for(self, reply: Reply) -> dict[str, Any]:
        """Masked first, because the recorded action that it is compared with is masked too."""
        mask = self._mask
        calls = [c._replace(name=mask(c.name), arguments=mask(c.arguments)) for c in reply.calls]
        reply = reply._replace(text=mask(reply.text), calls=calls)
        lines = [reply.text.strip(), *(f"{call.name}({call.arguments})" for call in calls)]
        return {
            "result": Action.from_json(self._replay.action).result_of(reply),
            "answer": storable(beginning("\n".join(filter(None, lines)), MAX_ANSWER)),
        }


class _OpinionErrand:
    def __init__(self, opinion: Opinion) -> None:
        topic = opinion.finding or opinion.promotion
        assert topic
        self._question = question_about(topic)
        if self._question.digest != opinion.digest:
            raise Refused("The texts changed before the model was asked.")
        self.request, self._mask = self._question.request(), masker_of(opinion.project).text

    def require_sendable(self) -> None:
        self._question.require_sendable()

    def columns_for(self, reply: Reply) -> dict[str, Any]:
        advice, reason = self._question.read(reply)
        return {"advice": advice, "reason": storable(beginning(self._mask(reason), MAX_REASON))}


def errand_of(call: Trial | Opinion) -> Errand:
    """Refuses if the call can no longer be made."""
    return _TrialErrand(call) if isinstance(call, Trial) else _OpinionErrand(call)
