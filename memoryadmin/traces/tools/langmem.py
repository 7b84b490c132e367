"""langmem's `manage_memory`, whose answer says whether it created, updated or deleted."""

import re

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.values import identifier, text
from memoryadmin.traces.tools.fields import argument

_DONE = re.compile(r"(created|updated|deleted) memory (\S+)", re.IGNORECASE)


def events_of(call: ToolCall) -> list[MemoryEvent]:
    """Empty for any other answer."""
    if call.failed or not (done := _DONE.match(text(call.result) or "")):
        return []
    if done[1].lower() == "deleted":
        return [MemoryEvent(Op.DELETE, record_id=identifier(done[2]))]
    content = argument(call, ("content",))
    return [MemoryEvent(Op.WRITE, record_id=identifier(done[2]), content=content)]
