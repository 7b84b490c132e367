"""The reference MCP memory server. A memory is a relation, or an observation of one entity."""

import re
from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, text
from memoryadmin.traces.tools.results import outcome_of
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.paths import follow

# What each tool does, and the argument that it has.
TOOLS = {
    "create_entities": (Op.WRITE, "entities"),
    "add_observations": (Op.WRITE, "observations"),
    "create_relations": (Op.WRITE, "relations"),
    "delete_entities": (Op.DELETE, "entityNames"),
    "delete_observations": (Op.DELETE, "deletions"),
    "delete_relations": (Op.DELETE, "relations"),
    "read_graph": (Op.SEARCH, ""),
    "search_nodes": (Op.SEARCH, "query"),
    "open_nodes": (Op.SEARCH, "names"),
}
_NAME = re.compile(rf"(?:^|[_./:-])({'|'.join(TOOLS)})$")  # a client may add its server's name
_LISTS = ("entities", "results", "relations")
_TEXTS = ("observations", "contents", "addedObservations")
_RELATION = ("from", "relationType", "to")


def tool_in(name: str) -> str:
    return found[1] if (found := _NAME.search(name)) else ""


def events_of(call: ToolCall) -> list[MemoryEvent] | None:
    op, argument = TOOLS[tool := tool_in(call.name)]
    given, outcome = as_dict(call.arguments).get(argument), outcome_of(call, op)
    answer = call.result
    if isinstance(answer, dict):
        lists = [answer[name] for name in _LISTS if isinstance(answer.get(name), list)]
        answer = [item for each in lists for item in each] if lists else None
    is_shown = isinstance(answer, list) and outcome == Outcome.REPORTED

    if op == Op.SEARCH:
        reads = _records(answer if is_shown else [], Op.READ, Outcome.REPORTED)
        return [MemoryEvent(op, outcome, content=text(given)), *reads]
    if not isinstance(given, list):
        return [] if call.arguments is None else None
    if tool == "delete_entities":  # the call does not say what they held
        return [MemoryEvent(op, outcome)]
    # The server answers a write with what was new to it.
    return _records(answer if is_shown and op == Op.WRITE else given, op, outcome)


def _records(items: Any, op: Op, outcome: Outcome) -> list[MemoryEvent]:
    fields = as_dicts(items)
    found = [
        (holder, text(each))
        for holder, item in zip(map(_holder_of, fields), fields, strict=True)
        for name in _TEXTS
        for each in follow(item, f"{name}[]")
    ]
    found += [
        ("", text({name: item[name] for name in _RELATION}))
        for item in fields
        if item.keys() >= {*_RELATION}
    ]
    return [
        MemoryEvent(op, outcome, content=content, holder=holder)
        for holder, content in dict.fromkeys(found)
        if content
    ]


def _holder_of(item: dict[str, Any]) -> str:
    return hash_of(first_id(item, "entityName", "name"))[:16]
