"""Anthropic's `memory` tool. A memory is a file, its id is the path, and an edit is a patch."""

import re
from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.patches import Patch
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.placeholders import is_placeholder
from memoryadmin.traces.dialects.values import as_dict, first_id, text
from memoryadmin.traces.tools.results import outcome_of

_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")
_NUMBERED_LINE = re.compile(r"^ *\d+(?:\t|: ?)(.*)$", re.MULTILINE)
# The wording that Anthropic documents for errors which do not start with "Error".
_REFUSED = re.compile(r"The path .* does not exist|No replacement was performed")


def is_command(call: ToolCall) -> bool:
    """Other tools are called `memory` too."""
    arguments = as_dict(call.arguments)
    is_known = first_id(arguments, "command") in _COMMANDS
    return is_known and ("path" in arguments or "old_path" in arguments)


def events_of(call: ToolCall) -> list[MemoryEvent]:
    arguments = as_dict(call.arguments)
    answer, path = text(call.result) or "", first_id(arguments, "path")
    does = Op.SEARCH if arguments.get("command") == "view" else Op.WRITE
    outcome = Outcome.FAILED if _REFUSED.match(answer) else outcome_of(call, does)

    def event(op: Op, record_id: str = path, **more: Any) -> MemoryEvent:
        return MemoryEvent(op, outcome, record_id=record_id, **more)

    match arguments.get("command"):
        case "view":
            lines = _NUMBERED_LINE.findall(answer) if outcome == Outcome.REPORTED else []
            is_listing = "directories" in answer.partition("\n")[0]
            content = None if arguments.get("view_range") else "\n".join(lines)
            reads = [event(Op.READ, content=content)] if lines and not is_listing else []
            return [event(Op.SEARCH, "", content=path), *reads]
        case "create":
            return [event(Op.WRITE, content=text(arguments.get("file_text")))]
        case "str_replace" | "insert" if any(map(is_placeholder, arguments.values())):
            return [event(Op.WRITE)]
        case "str_replace":
            old, new = (text(arguments.get(name)) or "" for name in ("old_str", "new_str"))
            return [event(Op.WRITE, patch=Patch(old=old, new=new))]
        case "insert":
            line, new = arguments.get("insert_line"), text(arguments.get("insert_text")) or ""
            line = line if type(line) is int and abs(line) < 2**31 else -1
            return [event(Op.WRITE, patch=Patch(line=line, new=new))]
        case "delete":
            return [event(Op.DELETE)]
        case "rename":
            old, new = first_id(arguments, "old_path"), first_id(arguments, "new_path")
            return [event(Op.DELETE, old), event(Op.WRITE, new)]
    return []
