"""Which of an application's tools look like memory."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import Op
from memoryadmin.traces import tools
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.rules import reader_of
from memoryadmin.traces.samples import SampledCall
from memoryadmin.traces.tools.names import op_of_verb, words_of
from memoryadmin.traces.tools.results import unwrapped
from memoryadmin_sdk.parts import parts_of, spelt
from memoryadmin_sdk.paths import EACH, follow, leaves

MIN_TEXT = 12  # shorter texts recur by chance
CHECKED = 20  # of each memory tool's latest calls
COMPARED = 5  # of each suggested tool's latest calls, with the stores' own spans

_TELLING_WORDS = frozenset(
    "memory memories remember memorize recall forget note notes fact facts preference "  # noqa: SIM905
    "preferences profile knowledge journal notebook scratchpad insight".split()
)


@dataclass
class Tool:
    name: str
    calls: int
    is_read: bool  # as memory, by its name or a mapping
    does: str = ""  # the suggestion, if any
    content_path: str = ""
    id_path: str = ""
    hits_path: str = ""
    because: str = ""  # why it may hold memory that the ledger lacks
    is_reported: bool = False  # by its store's own spans, so it needs no mapping


def survey(project: Project, sample: Sequence[SampledCall]) -> list[Tool]:
    """Every tool that was called, those with a suggestion first."""
    shapes = reader_of(project).shapes
    shown = {each.call.name for each in sample if not each.is_blank}
    sample = [each for each in sample if not (each.is_blank and each.call.name in shown)]
    by_name: dict[str, list[ToolCall]] = defaultdict(list)
    for each in sample:
        by_name[each.call.name].append(each.call)
    found = {n: Tool(n, len(made), tools.is_memory_tool(n, shapes)) for n, made in by_name.items()}

    for tool in found.values():
        _suggest_by_name(tool, by_name[tool.name][0])
    calls = [(each.trace, unwrapped(each.call)) for each in sample]
    for writer, path, reader, found_at in _round_trips(calls):
        _suggest_pair(found[writer.name], writer, path, found[reader.name], reader, found_at)

    for tool in found.values():
        latest = by_name[tool.name][:CHECKED]
        if misread := sum(tools.is_misread(call, shapes) for call in latest):
            tool.is_read &= misread < len(latest)
            tool.does = tool.does or _op_in(tool.name)
            tool.because = (
                f"Recent calls whose memories cannot be read: {misread} of {len(latest)}."
            )
        elif tool.is_read or tool.name in shapes:
            tool.does = tool.because = ""
    for name in _reported(sample, [tool.name for tool in found.values() if tool.because]):
        found[name] = Tool(name, found[name].calls, found[name].is_read, is_reported=True)
    return sorted(found.values(), key=lambda tool: (not tool.does, not tool.is_read, -tool.calls))


def _reported(sample: Sequence[SampledCall], names: list[str]) -> list[str]:
    """Those of these tools whose work the store's own spans, or the SDK's, show."""
    latest = {name: [c for c in sample if c.call.name == name][:COMPARED] for name in names}
    traces = {each.trace for some in latest.values() for each in some}
    told = Event.objects.filter(trace__in=traces, store__provisional=False, content__gt="")
    rows = told.exclude(op=Op.SEARCH).values_list("trace", "op", "content")[:5000]
    texts, parts = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    for trace, op, content in rows:
        texts[trace].add(str(content))
        if op == Op.WRITE:
            parts[trace].update(spelt(part.new) for part in parts_of(str(content)))

    def is_shown(sampled: SampledCall) -> bool:
        return any(
            (len(value) >= MIN_TEXT and value in parts[sampled.trace])
            or any(text in value for text in texts[sampled.trace])
            for _, value in leaves([sampled.call.arguments, sampled.call.result], "")
        )

    return [name for name in names if any(map(is_shown, latest[name]))]


def _suggest_by_name(tool: Tool, call: ToolCall) -> None:
    """The name of an MCP server counts too, as in `mcp__notes__add`."""
    if telling := _TELLING_WORDS.intersection(words_of(re.sub(r"__|[./:]", " ", tool.name))):
        tool.does, tool.because = _op_in(tool.name), f"Its name has “{min(telling)}” in it."
        given = list(_leaves(unwrapped(call).arguments, "arguments"))
        path, _ = max(given, key=lambda leaf: leaf[1].count(" "), default=("", ""))
        tool.content_path = path if EACH in path and tool.does == Op.WRITE else ""


def _op_in(name: str) -> str:
    return next(filter(None, map(op_of_verb, words_of(name))), Op.WRITE)


def _round_trips(
    calls: Sequence[tuple[int, ToolCall]],
) -> list[tuple[ToolCall, str, ToolCall, str]]:
    """For each pair of tools, one phrase that went into the first and came out of the second."""
    given = {
        text: (trace, call, path)
        for trace, call in calls
        for path, text in _leaves(call.arguments, "arguments")
        if len(text) >= MIN_TEXT and " " in text
    }
    trips = {
        (writer.name, reader.name): (writer, path, reader, found_at)
        for trace, reader in calls
        for found_at, text in _leaves(reader.result, "result")
        if text in given
        for given_in, writer, path in [given[text]]
        if given_in != trace and writer.name != reader.name
    }
    return list(trips.values())


def _suggest_pair(
    writer: Tool, write: ToolCall, given_at: str, reader: Tool, search: ToolCall, found_at: str
) -> None:
    writer.does, writer.content_path = Op.WRITE, given_at
    writer.because = f"Text given to it came back from {reader.name}, in another run."
    reader.does = Op.SEARCH
    reader.because = f"It returned text that {writer.name} was given, in another run."
    if EACH not in found_at:
        return
    hits, _, within = found_at.partition(EACH)
    reader.hits_path, reader.content_path = hits, within.removeprefix(".")
    # What the write answered and the same hit repeats, besides the text, is its id.
    given = {text for path, text in _leaves(write.arguments, "arguments") if path == given_at}
    answered = {text: path for path, text in _leaves(write.result, "result") if text not in given}
    for hit in follow({"result": search.result}, hits + EACH):
        values = list(_leaves(hit, ""))
        for path, text in values if given & {text for _, text in values} else ():
            if text in answered and path.count(EACH) == reader.content_path.count(EACH):
                writer.id_path, reader.id_path = answered[text], path
                return


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    return ((storable(at), text) for at, text in leaves(value, path))
