"""Orders commands, and enters their results in the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import select_rows, update_rows
from memoryadmin.ledger.acts import act_on, record_act, record_acts
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.identity import memory_uid
from memoryadmin.ledger.models import Event, Store
from memoryadmin.ledger.observations import StoreName
from memoryadmin.ledger.record_joins import rename
from memoryadmin.ledger.stores_and_subjects import subject_ids
from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.signals import commands_finished, connection_due

# When copies disagree, the ledger takes the weakest of their answers.
_UNREAD = "unread"  # done, but it was an input, which cannot be read back
_WEAKEST_FIRST: dict[str, Outcome] = {
    Command.State.OVERTAKEN: Outcome.OVERTAKEN,
    _UNREAD: Outcome.ACCEPTED,
    Command.State.ATTESTED: Outcome.ATTESTED,
    Command.State.DONE: Outcome.CONFIRMED,
}
_RESULT = "id state finished_at error found freed checked partial moved_to".split()  # noqa: SIM905


def live_copies(store: Store) -> list[StoreReplica]:
    return list(store.copies.filter(retired_at=None).order_by("pk"))


def drafts(
    kind: Command.Kind,
    store: Store,
    copies: Sequence[StoreReplica],
    payload: dict[str, Any],
    cause: Event | None = None,
    **about: Any,
) -> list[Command]:
    """One command for each copy, or one manual task if there is none. They are not yet saved."""
    targets: Sequence[StoreReplica | None] = copies or (None,)
    same = {"project_id": store.project_id, "store": store, "kind": kind, "payload": payload}
    about.setdefault("subject_id", cause.subject_id if cause else None)
    return [Command(copy=copy, cause=cause, **same, **about) for copy in targets]


def order(
    kind: Command.Kind,
    store: Store,
    copies: Sequence[StoreReplica],
    payload: dict[str, Any],
    cause: Event | None = None,
    **about: Any,
) -> list[Command]:
    """Call inside `write_lock`."""
    return enqueue(drafts(kind, store, copies, payload, cause, **about))


def enqueue(commands: Iterable[Command]) -> list[Command]:
    saved = Command.objects.bulk_create(commands)
    if any(command.copy and command.copy.name == StoreReplica.CONNECTED for command in saved):
        connection_due.send(Command)
    return saved


def finish(command: Command, state: Command.State, *, actor: Actor) -> None:
    """Call inside `write_lock`."""
    command.state = state
    finish_all([command], actor=actor)


def finish_all(commands: Sequence[Command], *, actor: Actor) -> None:
    """Each has its new state and result set, but not saved. Call inside `write_lock`."""
    now = timezone.now()
    for command in commands:
        command.finished_at, command.error = now, ""
        if command.kind == Command.Kind.MOVE and command.state != Command.State.OVERTAKEN:
            command.moved_to = _enter_moved(command)
        if command.answer is not None:
            command.save(update_fields=["answer"])
        if not (command.run or command.inventory):
            kind = Command.Kind(command.kind)
            audit.record(f"command.{command.state}", actor, command=command.pk, kind=kind)
    update_rows(Command, [{name: getattr(c, name) for name in _RESULT} for c in commands])
    for run, count in Counter(command.run for command in commands if command.run).items():
        audit.record("retention.answered", actor, run=run, count=count)
    _enter_outcomes({command.cause for command in commands if command.cause})
    _follow_new_ids(commands)
    commands_finished.send(Command, commands=commands)


def _told(command: Command, name: str) -> str:
    """The address or the id under which the executor says that the record now is."""
    told = command.answer.get(name) if isinstance(command.answer, dict) else None
    return storable(told) if isinstance(told, str) else ""


def _follow_new_ids(commands: Sequence[Command]) -> None:
    for command in commands:
        is_write = command.kind in (Command.Kind.WRITE, Command.Kind.REWRITE)
        record_id, cause = _told(command, "record_id"), command.cause
        if is_write and record_id and cause and cause.memory_id:
            rename(command.project, {cause.memory_id: (command.store, cause.address, record_id)})


def _enter_outcomes(causes: set[Event]) -> None:
    states, counts = defaultdict(set), defaultdict(set)
    for pk, state, partial, found in select_rows(
        Command, ("cause_id", "state", "partial", "found"), "cause_id", [c.pk for c in causes]
    ):
        states[pk].add(_UNREAD if partial else state)
        counts[pk].add(found)
    acts = []
    for cause in sorted(causes, key=lambda cause: cause.pk):  # as they were carried out
        is_nowhere = (states[cause.pk], counts[cause.pk]) == ({Command.State.DONE}, {0})
        if is_nowhere and cause.op == Op.APPROVE:  # no copy had the record that was to lose parts
            acts.append(act_on(cause, Op.WRITE, Outcome.OVERTAKEN))
            acts.append(act_on(cause, Op.DELETE, Outcome.LISTED, write_id=""))
        # A held write that was moved never had a record here.
        elif Command.State.PENDING not in states[cause.pk] and cause.op != Op.REJECT:
            outcome = next(o for state, o in _WEAKEST_FIRST.items() if state in states[cause.pk])
            acts.append(
                act_on(cause, Op.WRITE if cause.op == Op.APPROVE else Op(cause.op), outcome)
            )
    record_acts(acts)


def _enter_moved(command: Command) -> UUID:
    """At its new address the record is a memory of its own, with the old one's source."""
    project, cause, to = command.project, command.cause, command.payload["to"]
    assert cause
    content = command.payload.get("edit") or command.payload["content"]
    address, record_id = _told(command, "address"), _told(command, "record_id") or cause.record_id
    person = Person(to["tenant"], to["subject"]) if to["subject"] else None
    store = StoreName(command.store.name, command.store.provisional)
    uid = memory_uid(
        project,
        store,
        address=address,
        record_id=record_id,
        subject=person,
        content=content,
        fallback="",
    )
    moved = Event(
        project=project,
        store=command.store,
        address=address,
        record_id=record_id,
        scope=to["scope"],
        subject_id=subject_ids(project, [person])[person] if person else None,
        memory_id=uid,
        write_id=f"move {cause.pk}",
    )
    told = {"content": content, "source": cause.source, "expires_at": cause.expires_at}
    record_act(moved, Op.APPROVE, Outcome.ORDERED, user_id=cause.user_id, **told)
    record_act(moved, Op.WRITE, _WEAKEST_FIRST[_UNREAD if command.partial else command.state])
    return uid
