"""Which of an application's tools look like memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from memoryadmin.ingest import tools
from memoryadmin.ingest.dialects.base import ToolCall
from memoryadmin.ingest.dialects.values import parsed
from memoryadmin.ingest.tools.names import op_of_verb, words_of
from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import Op

MIN_TEXT = 12  # shorter texts recur by chance

_TELLING_WORDS = frozenset(
    "memory memories remember recall forget note notes fact facts preference preferences "  # noqa: SIM905
    "profile knowledge journal notebook scratchpad insight".split()
)


@dataclass
class Tool:
    name: str
    calls: int
    is_read: bool  # as memory, by its name or a mapping
    does: str = ""  # the suggestion, if any
    content_path: str = ""
    because: str = ""


def survey(calls: Sequence[tuple[int, ToolCall]], shapes: tools.Shapes) -> list[Tool]:
    """Every tool that was called, those with a suggestion first."""
    by_name: dict[str, list[ToolCall]] = defaultdict(list)
    for _, call in calls:
        by_name[call.name].append(call)
    found = {n: Tool(n, len(made), tools.is_memory_tool(n, shapes)) for n, made in by_name.items()}

    for tool in found.values():
        words = words_of(tool.name)
        if telling := _TELLING_WORDS.intersection(words):
            tool.does = next(filter(None, map(op_of_verb, words)), Op.WRITE)
            tool.because = f"Its name has “{min(telling)}” in it."
    for writer, path, reader in _round_trips(calls):
        found[writer].does, found[writer].content_path = Op.WRITE, path
        found[writer].because = f"Text given to it came back from {reader}, in another run."
        found[reader].does = Op.SEARCH
        found[reader].because = f"It returned text that {writer} was given, in another run."

    for tool in found.values():
        if tool.is_read or tool.name in shapes:
            tool.does = tool.because = ""
    return sorted(found.values(), key=lambda tool: (not tool.does, not tool.is_read, -tool.calls))


def _round_trips(calls: Sequence[tuple[int, ToolCall]]) -> set[tuple[str, str, str]]:
    given = {
        text: (trace, call.name, path)
        for trace, call in calls
        for path, text in _texts(call.arguments, "arguments")
    }
    return {
        (writer, path, call.name)
        for trace, call in calls
        for _, text in _texts(call.result, "result")
        if text in given
        for given_in, writer, path in [given[text]]
        if given_in != trace and writer != call.name
    }


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """The phrases in a value, each with its path."""
    value = parsed(value)
    if isinstance(value, dict | list) and path.count(".") < 8:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, storable(f"{path}.{step}"))
    elif isinstance(value, str) and len(value) >= MIN_TEXT and " " in value:
        yield path, value
