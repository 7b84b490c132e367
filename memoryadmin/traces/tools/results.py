"""A tool's call without its wrapping, and what the result says about how the call went."""

from dataclasses import replace
from typing import Any

from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.placeholders import is_placeholder
from memoryadmin.traces.dialects.reprs import literal, may_be_repr
from memoryadmin.traces.dialects.values import call_arguments, decoded, is_error, records
from memoryadmin_sdk.paths import MAX_DEPTH, leaves, parsed
from memoryadmin_sdk.tool_results import REST_SAVED, has_failed, is_no_memory, quoted

MAX_WRAPPERS = 4

_OF_A_MESSAGE = ("tool_call_id", "additional_kwargs", "isError", "is_error")


def unwrapped(call: ToolCall) -> ToolCall:
    """Values may come as JSON or as Python's repr, and a result in a message or MCP's blocks."""
    arguments = call.arguments
    is_object = isinstance(arguments, str) and arguments.startswith(("{", '"{'))
    if is_object and isinstance(fields := _data(arguments), dict):
        arguments = call_arguments(fields)
    result, failed = _opened(call.result, MAX_WRAPPERS)
    arguments, result = (None if is_placeholder(each) else each for each in (arguments, result))
    call = replace(call, arguments=arguments, result=result, failed=call.failed or failed)
    return _as_forwarded(call)


def outcome_of(call: ToolCall, op: Op) -> Outcome:
    if call.failed or call.result is None or has_failed(op, call.arguments, call.result):
        return Outcome.FAILED
    has_missed = op == Op.SEARCH and is_no_memory(call.arguments, call.result)
    return Outcome.FAILED if has_missed else Outcome.REPORTED


def _as_forwarded(call: ToolCall) -> ToolCall:
    """Without the records that our MCP proxy says it kept back, and without its notice."""
    first, *rest = call.result if isinstance(call.result, list) and call.result else [call.result]
    if not (isinstance(first, str) and first.startswith("“") and "”: Not saved" in first):
        return call
    if any(first == text for _, text in leaves(call.arguments, "")):
        return call  # an echo of the text
    notice, is_partial, joined = first.partition(f"\n{REST_SAVED}")
    if not is_partial:
        return replace(call, failed=True)
    answer = rest[0] if len(rest) == 1 else rest or joined.strip() or REST_SAVED
    arguments = _without(call.arguments, notice, MAX_DEPTH)
    return replace(call, arguments=arguments, result=value_of(answer))


def _without(value: Any, notice: str, depth: int) -> Any:
    def is_quoted(item: Any) -> bool:
        inner = item.values() if isinstance(item, dict) else ()
        return any(quoted(each) in notice for each in (item, *inner))

    match parsed(value) if depth else None:
        case dict(fields):
            return {name: _without(inner, notice, depth - 1) for name, inner in fields.items()}
        case list(items):
            return [_without(item, notice, depth - 1) for item in items if not is_quoted(item)]
    return value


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
