"""Works out whether a decision can be replayed without a memory, and how."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from memoryadmin.core.errors import Refused
from memoryadmin.decisions.explanation import Explanation
from memoryadmin.decisions.models import Decision
from memoryadmin.provenance.terms import terms
from memoryadmin.replays.chat import Request
from memoryadmin.replays.models import Endpoint, Replay
from memoryadmin.replays.rebuilt_call import rebuild
from memoryadmin.replays.removal import Removal, parts_of, said_in, without
from memoryadmin.replays.same_action import Action, Texts
from memoryadmin.replays.withheld import require_sendable

RUNS, MIN_RUNS, MAX_RUNS = 5, 3, 10  # with the memory, and as many without
PARTLY_LEFT = "The model call seems to have some of this memory in other words. That was left in."


@dataclass
class Planner:
    """Making one refuses if no memory of this decision can be replayed."""

    decision: Decision
    account: Explanation
    endpoint: Endpoint

    def __post_init__(self) -> None:
        self.call = rebuild(self.decision)
        self.require_sendable()

    def require_sendable(self) -> None:
        memories = [entry.item.memory for entry in self.account.entries]
        require_sendable(self.decision.project, [self.decision.trace, self.call.trace], memories)

    def plan(self, memory: UUID, part: str = "") -> Replay:
        """Not yet saved. With no `part`, all of a document is taken out."""
        text = next((e.item.text for e in self.account.entries if e.item.memory == memory), None)
        if text is None:
            raise Refused("This memory was not in the context of this decision.")
        if not text:
            raise Refused("The spans do not show this memory's text.")
        parts, removal = parts_of(text, part), _removal(self.call.request, text, part)
        stated = "\n".join(each.text for each in parts)
        # Without the memory, since an application may put that into the user's turn.
        asked = [turn["content"] for turn in removal.request["messages"] if turn["role"] == "user"]
        texts = Texts.of(stated, "".join(asked[-1:]), said_in(removal.request))
        reworded = [own for own in map(terms, removal.missed) if _has_most(texts.rest, own)]
        if any(_has_most(terms(self.call.made.text) - texts.asked, own) for own in reworded):
            raise Refused(
                "The action uses a part of this memory that the model call has in other words, "
                "so that part cannot be taken out."
            )
        return Replay(
            project=self.decision.project,
            decision=self.decision.uid,
            trace=self.decision.trace,
            call_trace=self.call.trace,
            memory_id=memory,
            part=part,
            text=text,
            action=Action.of(self.call.made, texts).as_json(),
            notes=[*self._notes, *_notes_on(removal), *[PARTLY_LEFT] * bool(reworded)],
            model=self.endpoint.model,
        )

    @cached_property
    def _notes(self) -> list[str]:
        theirs, ours = self.call.model, self.endpoint.model
        another = f"The agent used {theirs}, and this replay uses {ours}. They may act differently."
        return [another] * (theirs not in ("", ours)) + self.call.notes


def request_of(replay: Replay, *, has_memory: bool) -> Request:
    decision = Decision.objects.filter(uid=replay.decision).select_related("trace").first()
    if not decision:
        raise Refused("The decision's spans are no longer kept.")
    request = rebuild(decision).request
    return request if has_memory else _removal(request, replay.text, replay.part).request


def _removal(request: Request, text: str, part: str) -> Removal:
    if not (parts := parts_of(text, part)):
        raise Refused("The memory had no such part when the agent read it.")
    removal = without(request, parts)
    if not removal.places:
        raise Refused(
            "The model call does not have this text word for word, so it cannot be taken out."
        )
    if all(turn["role"] == "system" for turn in removal.request["messages"]):
        raise Refused("Without this text, the conversation would be empty.")
    return removal


def _has_most(text: set[str], own: set[str]) -> bool:
    return len(own) > 1 and 2 * len(own & text) >= len(own)


def _notes_on(removal: Removal) -> list[str]:
    speakers = {"user": "the user's messages", "assistant": "the agent's earlier turns"}
    return [
        f"The text was taken out of {where} too."
        for role, where in speakers.items()
        if removal.places[role] and len(removal.places) > 1
    ]
