"""Finds memory events in tool calls, which is where most frameworks' memory shows.

A reader returns None for a call that it cannot make sense of, and an empty list for one that
changed nothing.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.values import as_dict, first_id
from memoryadmin.traces.tools import agno, anthropic, changes, knowledge_graph, langmem, searches
from memoryadmin.traces.tools.names import op_named, op_of_action
from memoryadmin.traces.tools.results import outcome_of, unwrapped
from memoryadmin.traces.tools.shape import Shape

Shapes = Mapping[str, Shape]  # a project's own account of its tools, by tool name
Events = list[MemoryEvent] | None

_ALL_IN_ONE = re.compile(r"(?:^|__|[./:])(manage_(user_)?)?memor(y|ies)(_tool|_manager)?$")
_ACTIONS = ("action", "operation", "op", "command", "method", "mode")


def is_memory_tool(name: str, shapes: Shapes) -> bool:
    if name in shapes:
        return shapes[name].op is not None
    # Other systems have a `delete_entities` too, and calling theirs is a decision.
    return _reader_named(name) is not None and not name.endswith("delete_entities")


def recalls_memory(name: str) -> bool:
    of_graph = knowledge_graph.TOOLS.get(knowledge_graph.tool_in(name), [None])[0]
    return name == "memory" or Op.SEARCH in (op_named(name), of_graph)


def events_of(call: ToolCall, shapes: Shapes) -> list[MemoryEvent]:
    if call.name not in shapes and not _reader_named(call.name):
        return []
    events = _read(unwrapped(call), shapes) or []
    for event in events:
        event.call_id = call.id
    return events


def is_misread(call: ToolCall, shapes: Shapes) -> bool:
    """Whether a memory tool's call succeeded, and yet does not show which memories it touched."""
    is_known = shapes[call.name].op if call.name in shapes else _reader_named(call.name)
    if not is_known or outcome_of(call := unwrapped(call), Op.SEARCH) == Outcome.FAILED:
        return False
    if call.arguments is None or (call.name not in shapes and anthropic.is_command(call)):
        return False
    match events := _read(call, shapes):
        case None:
            return is_memory_tool(call.name, shapes)
        case [MemoryEvent(op=Op.SEARCH)]:
            return searches.has_unread_hits(call)
    return any(map(_is_vague, events))


def _is_vague(event: MemoryEvent) -> bool:
    if event.op == Op.SEARCH or event.outcome == Outcome.FAILED or event.content is not None:
        return False
    return not (event.patch if event.op == Op.WRITE else event.record_id)


def _read(call: ToolCall, shapes: Shapes) -> Events:
    if call.name in shapes:
        return _by_shape(call, shapes[call.name])
    return reader(call) if (reader := _reader_named(call.name)) else []


@lru_cache(maxsize=4096)
def _reader_named(name: str) -> Callable[[ToolCall], Events] | None:
    if _ALL_IN_ONE.search(name):
        return _by_action
    if knowledge_graph.tool_in(name):
        return knowledge_graph.events_of
    return _by_name if op_named(name) else None


def _by_name(call: ToolCall) -> Events:
    return [] if agno.is_delegation(call) else _by_shape(call, Shape(op_named(call.name)))


def _by_action(call: ToolCall) -> Events:
    """One tool for everything, with an argument that says what to do."""
    if anthropic.is_command(call):
        return anthropic.events_of(call)
    if "manage" in call.name and (events := langmem.events_of(call)):
        return events
    arguments = as_dict(call.arguments)
    action = first_id(arguments, *_ACTIONS) or ("create" if "manage" in call.name else "")
    if not (op := op_of_action(action)):
        return None
    if arguments:
        call = replace(call, arguments={k: v for k, v in arguments.items() if v != action})
    return _by_shape(replace(call, name=action), Shape(op))


def _by_shape(call: ToolCall, shape: Shape) -> Events:
    if shape.op == Op.SEARCH:
        return searches.events_of(call, shape)
    return changes.events_of(call, shape.op, shape) if shape.op else []
