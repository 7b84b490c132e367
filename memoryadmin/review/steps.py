"""What happened to a held write, in order. A stored step names a member, and quotes nothing."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.actors import actor_names
from memoryadmin.core.dates import day_in_words
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import is_by_hand
from memoryadmin.review.changes import Changes, expiry_of
from memoryadmin.review.labels import AUDIENCES, origin_of
from memoryadmin.review.models import Promotion
from memoryadmin.stores.commands.models import Command

_BY_REVIEWERS = {
    "edited": "edited the text.",
    "unedited": "went back to the agent's text.",
    "narrowed": "limited it to {}.",
    "widened": "removed the limit on who it is for.",
    "dated": "set it to expire on {}.",
    "undated": "removed the expiry date.",
    "left_out": "left out {}.",
    "put_back": "put back the parts that were left out.",
    "approved": "approved it.",
    "withdrawn": "withdrew the approval, and the write went back to the queue.",
    "clashed": "put it back in the queue, because the same part had changed in the store.",
}
_LAPSES: dict[str, str] = {
    Promotion.State.OVERTAKEN: "It was closed, because the memory had changed or been deleted.",
    Promotion.State.EXPIRED: "It was discarded, because nobody decided in time.",
    Promotion.State.CANCELLED: "It was discarded, because the person's data is being erased.",
}
_DONE: dict[str, str] = {
    Command.Kind.MOVE: "The store now has it for those people only.",
    Command.Kind.QUARANTINE: "The store no longer has it.",
    Command.Kind.DELETE: "The store no longer has it.",
}


class Step(NamedTuple):
    at: datetime
    act: str
    text: str  # with `by`, it goes on from that name
    by: str = ""  # an `Actor.reference`, until `named` puts a name in its place
    reasons: Sequence[str] = ()
    trace_id: str = ""
    promotion: UUID | None = None
    moved_to: UUID | None = None

    @property
    def sentence(self) -> str:
        who = f"The {self.by}" if self.by.startswith("key ") else self.by
        return f"{who} {self.text}".lstrip()


def add_step(promotion: Promotion, act: str, by: str, detail: str = "") -> None:
    """The caller saves the promotion."""
    step = {"at": timezone.now().isoformat(), "act": act, "by": by, "detail": detail}
    promotion.steps = [*(promotion.steps or ()), step]


def add_changes(promotion: Promotion, changes: Changes, by: str) -> None:
    """A step for each way in which these differ from the promotion's own."""
    for act, detail in _differences(promotion.changes, changes, timezone.now()):
        add_step(promotion, act, by, detail)


def steps_of(promotion: Promotion) -> list[Step]:
    proposal, trace = promotion.proposal, trace_of(promotion)
    done = "It reached the store before any review" if promotion.live else "The agent proposed it"
    came = f"{done}. It came from {origin_of(proposal.source)}."
    if is_by_hand(proposal.source):
        came = "A person proposed it as a correction."
    waits = "queued it for review" if promotion.live else "held it"
    held = f"The rule “{promotion.rule}” {waits}."
    held_at = max(proposal.at, promotion.created_at) if promotion.live else proposal.at
    return [
        Step(proposal.at, "proposed", came, trace_id=trace.otel_id if trace else ""),
        Step(held_at, "held", held, "", [*promotion.signals.values()], promotion=promotion.uid),
        *_by_reviewers(promotion),
        *_ending(promotion),
        *(answers_to(promotion.result.commands.all()) if promotion.result else ()),
    ]


def answers_to(commands: Iterable[Command]) -> list[Step]:
    """How the store took one change. The last of its copies to answer speaks for all."""
    ended = [(command.finished_at, command) for command in commands]
    finished = [(at, command) for at, command in ended if at]
    if not finished or len(finished) < len(ended):
        return []
    at, last = max(finished, key=lambda pair: pair[0])
    states = {command.state for _, command in finished}
    if Command.State.WITHDRAWN in states:
        return [
            Step(at, "called_off", "A member withdrew that change before the store confirmed it.")
        ]
    if Command.State.OVERTAKEN in states:
        return [Step(at, "overtaken", "The store's record had changed, so it was left alone.")]
    if Command.State.ATTESTED in states:
        text = "It was marked as done by hand. The store was not checked."
        return [Step(at, "attested", text, moved_to=last.moved_to)]
    text = _DONE.get(last.kind, "The store now has the change.")
    return [Step(at, "stored", text, moved_to=last.moved_to)]


def named(steps: Sequence[Step]) -> list[Step]:
    names = actor_names(step.by for step in steps if step.by)
    return [step._replace(by=step.by and names.get(step.by, "A former member")) for step in steps]


def trace_of(promotion: Promotion) -> Trace | None:
    if promotion.live:
        return promotion.seen_in
    proposal = promotion.proposal
    same_write = {"events__memory__uid": proposal.memory_id, "events__write_id": proposal.write_id}
    return Trace.objects.filter(**same_write).first()


def _differences(old: Changes, new: Changes, at: datetime) -> Iterator[tuple[str, str]]:
    if old.get("content") != new.get("content"):
        yield "edited" if "content" in new else "unedited", ""
    if old.get("without") != new.get("without"):
        count = len(new.get("without", ()))
        yield "left_out" if count else "put_back", f"{count} part{'s' * (count != 1)}"
    if old.get("to") != new.get("to"):
        yield ("narrowed", AUDIENCES[new["to"]["scope"]]) if "to" in new else ("widened", "")
    if expiry_of(old, at) != (expiry := expiry_of(new, at)):
        yield ("dated", day_in_words(expiry)) if expiry else ("undated", "")


def _by_reviewers(promotion: Promotion) -> list[Step]:
    if promotion.steps is not None:
        acts = [
            (datetime.fromisoformat(step["at"]), step["act"], step["by"], step["detail"])
            for step in promotion.steps
        ]
    else:  # earlier releases kept only the result, and only the last approval's time
        at, approvers = promotion.decided_at or promotion.created_at, promotion.approvals
        changes = _differences({}, promotion.changes, at) if approvers else ()
        acts = [(at, act, approvers[0], detail) for act, detail in changes]
        acts += [(at, "approved", by, "") for by in approvers]
    return [Step(at, act, _BY_REVIEWERS[act].format(detail), by) for at, act, by, detail in acts]


def _ending(promotion: Promotion) -> list[Step]:
    at, state = promotion.decided_at, promotion.state
    if not at or state == Promotion.State.APPROVED:
        return []
    if state != Promotion.State.REJECTED:
        return [Step(at, state, _LAPSES[state])]
    text = "rejected it, and ordered its quarantine." if promotion.result else "rejected it."
    reasons = [promotion.reason] if promotion.reason else []
    return [Step(at, state, text, promotion.decided_by, reasons)]
