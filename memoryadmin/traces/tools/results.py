"""A tool's call without its wrapping, and what the result says about how the call went."""

import re
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.words import Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.placeholders import is_placeholder
from memoryadmin.traces.dialects.reprs import literal, may_be_repr
from memoryadmin.traces.dialects.values import call_arguments, decoded, is_error, records

MAX_WRAPPERS = 4

_TROUBLE = re.compile(
    r"\W*(an? )?(\w*(error|exception)|fail|traceback|could ?n.t|could not|cannot|can.t|unable"
    r"|invalid|(\w+ )?denied|false$|timed? ?out"
    r"|no such|unknown|([^\s:]+ ){0,4}(not[ _]found|does not exist)|not[ _](saved|stored|deleted))",
    re.IGNORECASE,
)
_OF_A_MESSAGE = ("tool_call_id", "additional_kwargs", "isError", "is_error")


def unwrapped(call: ToolCall) -> ToolCall:
    """Values may come as JSON or as Python's repr, and a result in a message or MCP's blocks."""
    arguments = call.arguments
    is_object = isinstance(arguments, str) and arguments.startswith(("{", '"{'))
    if is_object and isinstance(fields := _data(arguments), dict):
        arguments = call_arguments(fields)
    result, failed = _opened(call.result, MAX_WRAPPERS)
    arguments, result = (None if is_placeholder(each) else each for each in (arguments, result))
    return replace(call, arguments=arguments, result=result, failed=call.failed or failed)


def outcome_of(call: ToolCall) -> Outcome:
    """Tools often report trouble as an ordinary result, so that the model can read it."""
    status = result = call.result
    if call.failed or result is None or result is False:
        return Outcome.FAILED
    if isinstance(result, dict):
        flags = [result.get(name) for name in ("success", "ok", "saved", "deleted")]
        if result.get("error") or False in flags:
            return Outcome.FAILED
        status = result.get("status", result.get("result", result.get("message")))
    if type(status) is int and isinstance(result, dict):
        return Outcome.FAILED if 400 <= status < 600 else Outcome.REPORTED
    if not (isinstance(status, str) and (trouble := _TROUBLE.match(status[:300]))):
        return Outcome.REPORTED
    # Some tools answer with the very text that they saved, and "Cannot eat gluten" is no error.
    given = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    words = " ".join(trouble[0].split()[-2:])
    is_echo = any(isinstance(text, str) and words in text and text in status for text in given)
    return Outcome.REPORTED if is_echo else Outcome.FAILED


def _data(value: Any) -> Any:
    value = decoded(value)
    if isinstance(value, str) and may_be_repr(value):
        return literal(value) or records(value) or value
    return value


def _opened(result: Any, depth: int) -> tuple[Any, bool]:
    """With whether a wrapper says that the call failed."""
    result = _data(result)
    failed = is_error(result)
    match result if depth else None:
        case {"type": "text", "text": inner} | [{"type": "text", "text": inner}]:
            return _opened(inner, depth - 1)
        case list() if _are_blocks(result):  # a list comes as one block for each item
            return [_data(block["text"]) for block in result], False
        case {"content": inner} if _is_message(result):
            value, has_failed = _opened(inner, depth - 1)
            if not (value and isinstance(value, dict | list)):
                structured = result.get("structuredContent") or result.get("structured_content")
                value = structured or value
            return value, failed or has_failed or result.get("status") == "error"
    return result, failed


def _is_message(result: dict[str, Any]) -> bool:
    is_named = any(name in result for name in _OF_A_MESSAGE)
    return is_named or "structuredContent" in result or _are_blocks(result["content"])


def _are_blocks(items: Any) -> bool:
    return (
        isinstance(items, list)
        and bool(items)
        and all(isinstance(i, dict) and i.get("type") == "text" and "text" in i for i in items)
    )


def value_of(result: Any) -> Any:
    return _opened(result, MAX_WRAPPERS)[0]
