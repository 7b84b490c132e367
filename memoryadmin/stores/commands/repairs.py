"""Changes to a memory in its store. Call inside `write_lock`, having checked the permission."""

import json
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.acts import act_on, record_act, record_acts
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.masking import Masker, secrets_in
from memoryadmin.ledger.models import Event, Memory, Store, Trace
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, Outcome, SourceType, State
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.outbox import drafts, enqueue, live_copies, order
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.parts import Change, changes_between, parts_of, spelt

NO_BASE = "none"  # a hash that no record has, so that an executor merges, or writes nothing
BY_A_MEMBER = Source(type=SourceType.PERSON.value, inferred=False)


def checked_edit(original: str, edit: str, masker: Masker) -> str:
    """The edit as the store will show it."""
    edit = edit if "\r\n" in original else edit.replace("\r\n", "\n")
    edit = edit.strip() + original[len(original.rstrip()) :]
    if not edit.strip():
        raise Refused("The text is empty.")
    if _is_record(original) and not _is_record(edit):
        raise Refused("This memory is a JSON object, so its new text must be one too.")
    if _is_record(original) and "\n" not in original:
        edit = text_of(json.loads(edit))
    # The parts that it leaves alone are never written, so they may have masked secrets.
    changes = changes_between(original, masked := masker.text(edit))
    new = masked if changes is None else " ".join(spelt(change.new) for change in changes)
    if secrets := secrets_in(new) or (secrets_in(masked) if masked != edit else []):
        raise Refused(f"The text has a secret, or the mark of one: {', '.join(secrets)}.")
    return edit


def quarantine(memory: Memory) -> Event:
    return _order(Command.Kind.QUARANTINE, memory, Op.QUARANTINE, {})


def delete_all(memories: Sequence[Memory], op: Op, *, run: int | None = None) -> list[Event]:
    """`op` says why: they expired, or someone wants them deleted or quarantined."""
    kind = Command.Kind.QUARANTINE if op == Op.QUARANTINE else Command.Kind.DELETE
    stores = Store.objects.in_bulk({memory.store_id for memory in memories})
    copies = {pk: live_copies(store) for pk, store in stores.items()}
    causes = record_acts([act_on(memory, op, Outcome.ORDERED) for memory in memories])
    enqueue(
        command
        for memory, cause in zip(memories, causes, strict=True)
        for command in drafts(
            kind,
            stores[memory.store_id],
            copies[memory.store_id] if memory.address else [],
            _target(memory),
            cause,
            run=run,
        )
    )
    return causes


def rewrite(memory: Memory, text: str, source: Source | None, **told: Any) -> Event:
    """Of a document, only the parts that differ are changed, whatever else it has by then."""
    if (changes := changes_between(memory.content, text)) is not None:
        return change_parts(memory, changes, source, text=text, **told)
    told = {"content": text, "source": source, "write_id": uuid.uuid4().hex} | told
    return _order(Command.Kind.REWRITE, memory, Op.APPROVE, {"edit": text}, **told)


def change_parts(
    memory: Memory,
    changes: Sequence[Change],
    source: Source | None,
    *,
    text: str | None = None,
    quarantines: bool = False,
    **told: Any,
) -> Event:
    """`text` is the result, where the caller has it."""
    text = merge(memory.content, changes).text if text is None else text
    if source and "parts" not in source:
        source = source | {"parts": {change.key: source for change in changes}}
    told = {"content": text, "source": source, "write_id": uuid.uuid4().hex} | told
    told["expires_at"] = told.get("expires_at") or reviewed_expiry(memory)
    payload: dict[str, Any] = {"changes": [change._asdict() for change in changes], "edit": text}
    payload |= {"quarantines": True} if quarantines else {}
    # A copy that lacks the whole record lacks these parts too, and has nothing left to do.
    payload |= {"erases": True} if changes and all(c.new is None for c in changes) else {}
    if text and not secrets_in(text + memory.content):
        return _order(Command.Kind.REWRITE, memory, Op.APPROVE, payload, **told)
    # An executor must not put this text in whole, as it would with a rewrite.
    payload |= {"value": {"value": "", "options": {}}, "base_hash": NO_BASE}
    return _order(Command.Kind.WRITE, memory, Op.APPROVE, payload, **told)


def reviewed_expiry(memory: Memory) -> datetime | None:
    """A change to some parts keeps the date that a reviewer gave the record."""
    return memory.expires_at if memory.expiry_reviewed else None


def quarantine_parts(memory: Memory, changes: Sequence[Change]) -> Event:
    """Takes back these changes, which `quarantined_parts` can then offer to restore."""
    undoing = [change.inverse() for change in reversed(changes)]
    # The member wrote none of the earlier values that this brings back.
    return change_parts(memory, undoing, BY_A_MEMBER | {"parts": {}}, quarantines=True)


def quarantined_parts(memory: Memory, *, gone_by: datetime | None = None) -> list[Change]:
    """The changes that would restore them."""
    orders = Command.objects.filter(cause__memory=memory, cause__op=Op.APPROVE)
    orders = orders.filter(finished_at__lte=gone_by) if gone_by else orders
    ended = orders.filter(state__in=(Command.State.DONE, Command.State.ATTESTED)).order_by("pk")
    taken = (
        c for order in ended if "quarantines" in order.payload for c in order.payload["changes"]
    )
    back = {(change := Change.from_json(each).inverse()).key: change for each in taken}
    there = {part.key for part in parts_of(memory.content)} if back else set()
    return [change for change in back.values() if not change.is_made_in(there)]


def move(memory: Memory, to: dict[str, str], edit: str, **told: Any) -> Event:
    return _order(Command.Kind.MOVE, memory, Op.DELETE, {"to": to, "edit": edit}, **told)


def expire_on(memory: Memory, date: datetime) -> None:
    record_act(memory, Op.NOTE, Outcome.NOTED, content=memory.content, expires_at=date)


def source_for_reuse(version: Version) -> Source | None:
    """For a new version with the same text, which has no trace of its own to show."""
    trace = Trace.objects.filter(pk=version.trace_id or 0).first()
    if not (version.source and trace) or "trace" in version.source:
        return version.source
    return version.source | {"trace": trace.otel_id}


def check_restorable(memory: Memory) -> None:
    if memory.state != State.QUARANTINED:
        raise Refused(f"This memory is {memory.state}, so there is nothing to restore.")
    if memory.evidence == Outcome.ORDERED:
        raise Refused("The store has not confirmed the quarantine yet. Restore it once it has.")
    if reason := memory.store.cannot("restore"):
        raise Refused(f"This store cannot take a record back. {reason}")
    if memory.has_secret:
        raise Refused("This memory held a secret, so it was not kept.")


def restore(memory: Memory) -> Event:
    """Give each copy back the record that it handed over."""
    check_restorable(memory)
    taking = memory.events.filter(op=Op.QUARANTINE, outcome=Outcome.ORDERED).latest("at")
    saved = [
        (command.copy, {"value": command.answer, "options": command.payload.get("options", {})})
        for command in taking.commands.filter(copy__retired_at=None)
        if command.copy and command.answer is not None
    ]
    history = history_of(memory)
    source = source_for_reuse(history.current) if history and history.current else None
    told = {"content": memory.content, "source": source, "write_id": uuid.uuid4().hex}
    cause = record_act(memory, Op.APPROVE, Outcome.ORDERED, at=None, **told)
    for copy, value in saved:
        exact = {"value": value, "base_hash": ""}
        order(Command.Kind.WRITE, memory.store, [copy], _target(memory) | exact, cause)
    if not saved:
        order(Command.Kind.WRITE, memory.store, [], _target(memory), cause)
    return cause


def _order(kind: Command.Kind, memory: Memory, op: Op, more: dict[str, Any], **told: Any) -> Event:
    if memory.state != State.ACTIVE:
        raise Refused(f"This memory is {memory.state}, so no agent can recall it.")
    cause = record_act(memory, op, Outcome.ORDERED, **told)
    # Without the store's own address, no executor can find the record.
    copies = live_copies(memory.store) if memory.address else []
    order(kind, memory.store, copies, _target(memory) | more, cause)
    return cause


def _target(memory: Memory) -> dict[str, Any]:
    return {"address": memory.address, "record_id": memory.record_id, "content": memory.content}


def _is_record(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
