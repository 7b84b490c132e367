"""Memory events in the calls of tools that read and write memory: those of langmem."""

import re

from memoryadmin.ingest.dialects.base import ToolCall
from memoryadmin.ingest.dialects.values import as_dict, as_dicts, first_id, identifier, number, text
from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome

_MANAGED = re.compile(r"(created|updated|deleted) memory (\S+)", re.IGNORECASE)


def reads_memory(tool: str) -> bool:
    return tool == "search_memory"


def writes_memory(tool: str) -> bool:
    return tool == "manage_memory"


def events_of(call: ToolCall) -> list[MemoryEvent]:
    if reads_memory(call.name):
        return _search(call)
    return [_change(call)] if writes_memory(call.name) else []


def _argument(call: ToolCall, name: str) -> str | None:
    """A call with one argument is recorded as the bare value."""
    return text(call.arguments.get(name) if isinstance(call.arguments, dict) else call.arguments)


def _search(call: ToolCall) -> list[MemoryEvent]:
    if call.failed or call.result is None:
        return [MemoryEvent(Op.SEARCH, Outcome.FAILED, content=_argument(call, "query"))]
    return [MemoryEvent(Op.SEARCH, content=_argument(call, "query"))] + [
        MemoryEvent(
            Op.READ,
            record_id=first_id(hit, "key"),
            content=text(hit.get("value")),
            score=number(hit.get("score")),
        )
        for hit in as_dicts(call.result)
        if "key" in hit
    ]


def _change(call: ToolCall) -> MemoryEvent:
    arguments = as_dict(call.arguments)
    answer = None if call.failed else _MANAGED.match(call.result or "")
    deleting = answer[1].lower() == "deleted" if answer else arguments.get("action") == "delete"
    return MemoryEvent(
        Op.DELETE if deleting else Op.WRITE,
        Outcome.REPORTED if answer else Outcome.FAILED,
        record_id=identifier(answer[2]) if answer else first_id(arguments, "id"),
        content=None if deleting else _argument(call, "content"),
    )
