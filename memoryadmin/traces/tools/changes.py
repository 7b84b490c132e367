"""A write's or a delete's call as the records that it changed. The result outranks the request."""

import re
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.patches import Patch
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, identifier, text
from memoryadmin.traces.tools import fields
from memoryadmin.traces.tools.results import outcome_of, value_of
from memoryadmin.traces.tools.searches import read_of
from memoryadmin.traces.tools.shape import Shape
from memoryadmin_sdk.paths import EACH, Positions, matches
from memoryadmin_sdk.tool_fields import FORMER, REVISED

_ID_IN_PROSE = re.compile(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<=\bid[:= ]) ?[\w-]*\d[\w-]*", re.IGNORECASE
)
_RECEIPT = re.compile(
    r"(memory |successfully )*(ok|done|success|saved|stored|added|created|updated)"
    r"( memory| successfully)*\W*",
    re.IGNORECASE,
)
_NEW = ("new_str", "new_text", "new_string", "new_content", "new_memory", "repl")
_SEVERAL = ("memories", "facts", "notes", "memory_ids", "memoryIds", "ids")
_STORED = ("results", "result", "memories", "memory", "items", "data")
_EVENTS = {"DELETE": Op.DELETE, "NONE": None, "NOOP": None}  # Mem0's, for each record


def events_of(call: ToolCall, op: Op, shape: Shape) -> list[MemoryEvent] | None:
    asked = MemoryEvent(
        op,
        outcome_of(call, op),
        record_id=_record_id(call, op),
        subject=first_id(as_dict(call.arguments), *fields.USERS),
    )
    if shape.content or shape.id:
        return _as_mapped(call, asked, shape)
    requested = _as_requested(call, asked)
    if op == Op.DELETE or asked.outcome == Outcome.FAILED:
        return requested
    return requested if (stored := _as_stored(call, asked, requested)) is None else stored


def _as_mapped(call: ToolCall, asked: MemoryEvent, shape: Shape) -> list[MemoryEvent] | None:
    """An id that several texts share names their topic, and no record."""
    whole = {"arguments": call.arguments, "result": call.result}
    ids: dict[Positions, Any] = matches(whole, shape.id) if shape.id else {(): asked.record_id}
    if shape.content:
        texts = matches(whole, shape.content)
    else:
        usual = fields.argument(call, fields.CONTENT) if asked.op == Op.WRITE else None
        texts = {(): usual} if EACH not in shape.id else dict.fromkeys(ids)
    if not (path := shape.content or shape.id).count(EACH):
        texts = texts or {(): None}
    if texts or asked.outcome == Outcome.FAILED:
        return [
            replace(asked, record_id=identifier(ids.get(place)), content=text(content))
            for place, content in texts.items()
        ]
    lists = (matches(whole, path[: at.start()]) for at in re.finditer(r"\[\]", path))
    return [] if any([] in found.values() for found in lists) else None


def _as_requested(call: ToolCall, asked: MemoryEvent) -> list[MemoryEvent]:
    arguments = as_dict(call.arguments)
    if isinstance(several := fields.first_of(arguments, _SEVERAL), list):
        if asked.op == Op.DELETE and fields.first_of(arguments, _SEVERAL[3:]):
            return [replace(asked, record_id=identifier(each)) for each in several]
        # One id in the answer does not say which of several memories has it.
        told = filter(None, map(read_of, several))
        return [replace(asked, record_id=t.record_id, content=t.content) for t in told]
    old = text(fields.first_of(arguments, FORMER))
    if asked.op == Op.DELETE:
        named = old or text(fields.first_of(arguments, fields.CONTENT))
        return [asked if asked.record_id else replace(asked, content=named)]
    if old is None and (revised := text(fields.first_of(arguments, REVISED))) is not None:
        old = text(fields.first_of(arguments, fields.CONTENT))
        is_replaced = not asked.record_id and old not in (None, revised)
        gone = [replace(asked, op=Op.DELETE, content=old)] * is_replaced
        return [*gone, replace(asked, content=revised)]
    if old is None:
        return [replace(asked, content=fields.argument(call, fields.CONTENT))]
    new = text(fields.first_of(arguments, (*_NEW, *fields.CONTENT)))
    if not asked.record_id:
        return [replace(asked, op=Op.DELETE, content=old), replace(asked, content=new)]
    is_plain = new is not None and arguments.get("mode") != "regex"
    return [replace(asked, patch=Patch(old=old, new=new or "") if is_plain else None)]


def _as_stored(
    call: ToolCall, asked: MemoryEvent, requested: list[MemoryEvent]
) -> list[MemoryEvent] | None:
    """The records that the result shows, or None if it shows none."""
    result = call.result
    if as_dict(result).get("results") == []:  # an extractor that kept nothing
        return []
    while isinstance(result, dict) and not first_id(result, *fields.IDS):
        result = value_of(fields.first_of(result, _STORED))
    events, is_shown = [], False
    for record in as_dicts(result if isinstance(result, list) else [result]):
        if not ((told := read_of(record)) and (told.record_id or "event" in record)):
            continue
        op = _EVENTS.get(first_id(record, "event").upper(), Op.WRITE)
        content = None if _RECEIPT.fullmatch((told.content or "ok")[:80]) else told.content
        is_shown |= op != Op.WRITE or content is not None
        if op:
            event = replace(asked, op=op, record_id=told.record_id)
            event.subject = told.subject or asked.subject
            event.content = content if op == Op.WRITE else None
            events.append(event)
    if not is_shown:  # only ids, in the order of the request
        if len(events) != len(requested):
            return None
        return [replace(r, record_id=e.record_id) for r, e in zip(requested, events, strict=True)]
    # Some tools answer with all that they hold, the new text among the rest.
    texts = {event.content for event in requested}
    is_listing = not any("event" in record for record in as_dicts(result))
    return [e for e in events if is_listing and e.content in texts] or events


def _record_id(call: ToolCall, op: Op) -> str:
    result: Any = call.result
    if isinstance(result, dict) and isinstance(result.get("result"), dict | str):
        result = result["result"]
    stated = first_id(as_dict(result), *fields.IDS) or fields.named_id(call)
    if stated or op == Op.DELETE:
        return stated or identifier(call.arguments)
    # An id in an echo of the memory's own text is the user's, not the store's.
    mention = _ID_IN_PROSE.search(result[:300]) if isinstance(result, str) else None
    is_new = mention and mention[0].strip() not in (text(call.arguments) or "")
    return identifier(mention[0].strip()) if mention and is_new else ""
