"""Corrects the result of a LangChain tool whose write was not saved, before a model reads it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import wrapt
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from memoryadmin_sdk.tool_answers import notice_of, saved_nothing, with_notice
from memoryadmin_sdk.verdicts import Verdict, verdicts

_MEMORY_TOOL = re.compile(
    r"(add|create|manage|save|store|update|upsert|write).*memor(y|ies)|memori[sz]e|remember", re.I
)
# A memory tool's one-line answer, or langmem's under any name.
_RECEIPT, _LANGMEM = re.compile(r"[^{\[\n].{0,300}|"), re.compile(r"(created|updated) memory \S+")


def correct_tool_results() -> None:
    """A callback sees a result, but cannot replace it."""
    wrapt.wrap_function_wrapper(BaseTool, "run", _run)
    wrapt.wrap_function_wrapper(BaseTool, "arun", _arun)


def _run(run: Callable[..., Any], tool: BaseTool, args: Any, kwargs: Any) -> Any:
    with verdicts() as seen:
        output = run(*args, **kwargs)
    return _corrected(output, tool, kwargs.get("tool_call_id"), seen)


async def _arun(run: Callable[..., Any], tool: BaseTool, args: Any, kwargs: Any) -> Any:
    with verdicts() as seen:
        output = await run(*args, **kwargs)
    return _corrected(output, tool, kwargs.get("tool_call_id"), seen)


def _corrected(output: Any, tool: BaseTool, call_id: str | None, seen: Sequence[Verdict]) -> Any:
    if not (notice := notice_of(seen)):
        return output

    def is_false(result: Any) -> bool:
        """Whether all that it says is that something was saved."""
        receipt = _RECEIPT if _MEMORY_TOOL.search(tool.name) else _LANGMEM
        return saved_nothing(seen) and isinstance(result, str) and bool(receipt.fullmatch(result))

    for message in _messages(output):
        if message.tool_call_id != call_id:
            continue
        if isinstance(message.content, list):
            message.content = [*message.content, {"type": "text", "text": f"Memory: {notice}"}]
        elif is_false(message.content) and message.status != "error":
            message.content = notice
        else:
            message.content = with_notice(message.content, notice)
    # Any other bare value goes to the application's code, which may parse it.
    return notice if is_false(output) else output


def _messages(output: Any) -> Iterator[ToolMessage]:
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, Command):
        yield from _messages(output.update)
    elif isinstance(output, Mapping | list | tuple):
        for item in output.values() if isinstance(output, Mapping) else output:
            yield from _messages(item)
