"""Agno's memory manager. Its `add_memory` returns no id: only its prompt shows the ids."""

import re

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op
from memoryadmin.traces.dialects.base import PROMPT, TOOL_CALL, Dialect, Message, ToolCall
from memoryadmin.traces.dialects.values import as_dict, first_id, text
from memoryadmin.traces.spans import Span


def is_delegation(call: ToolCall) -> bool:
    """`update_user_memory` hands a task to the manager, whose own calls change the memories."""
    return as_dict(call.arguments).keys() == {"task"} and call.name == "update_user_memory"


def records_named(span: Span, dialect: Dialect, requests: list[Message]) -> list[MemoryEvent]:
    """Those that the model asks to change, as its prompt lists them."""
    changes = [asked for asked in requests if asked.name in ("update_memory", "delete_memory")]
    if not (ids := _ids_in(changes)):
        return []
    said = dialect.inputs(span)
    prompt = "\n".join(message.text for message in said if message.type == PROMPT)
    # The prompt is not renewed after a change.
    ids -= _ids_in([message for message in said if message.type == TOOL_CALL])
    return [
        MemoryEvent(Op.LIST, record_id=record_id, content=text(listed[1] or listed[2]))
        for record_id in sorted(ids)
        if (listed := _listing(record_id).search(prompt))
    ]


def _ids_in(requests: list[Message]) -> set[str]:
    return {first_id(as_dict(asked.text), "memory_id") for asked in requests} - {""}


def _listing(record_id: str) -> re.Pattern[str]:
    """As `MemoryManager` lists a memory, or as the learning store does."""
    id_ = re.escape(record_id)
    return re.compile(
        rf"^ID: {id_}\nMemory: ((?s:.+?))\n\n(?:ID: |</existing_memories>)|^- \[{id_}\] (.+)",
        re.MULTILINE,
    )
