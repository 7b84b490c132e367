"""A search's call as its query and a use of each memory that it returned."""

import re
from collections.abc import Iterator
from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.values import (
    as_dict,
    as_dicts,
    first_id,
    identifier,
    number,
    text,
)
from memoryadmin.traces.tools import fields
from memoryadmin.traces.tools.names import words_of
from memoryadmin.traces.tools.results import outcome_of, value_of
from memoryadmin.traces.tools.shape import Shape
from memoryadmin_sdk.paths import matches

_NOT_A_PERSON = {"memories", "memory", "global", "shared", "public", "default", "common"}
_FILE_NAME = re.compile(r"[\w./-]+|.*\.(md|txt|json)", re.ASCII)
_NOTHING = re.compile(r"\b(no|not|none|null|nothing|empty|0)\b|n't", re.IGNORECASE)


def events_of(call: ToolCall, shape: Shape) -> list[MemoryEvent]:
    search = MemoryEvent(
        Op.SEARCH, outcome_of(call, Op.SEARCH), content=fields.argument(call, fields.QUERY)
    )
    if call.failed or (not shape.hits and _lists_names(call)):
        return [search]
    found = matches(
        {"arguments": call.arguments, "result": call.result}, shape.hits or "result"
    ).values()
    hits = [hit for each in found for hit in _listed(each, is_hit=shape.hits.endswith("[]"))]
    reads = [read for hit in hits for read in _reads(hit, shape)]
    if not reads and search.outcome == Outcome.REPORTED:
        reads = _read_by_name(call)
    return [search, *reads]


def has_unread_hits(call: ToolCall) -> bool:
    """For a search in which no memory was recognised."""
    return not _lists_names(call) and _has_findings(call.result, depth=4)


def read_of(hit: Any) -> MemoryEvent | None:
    """One record under the usual names."""
    return next(_reads(hit, Shape(Op.SEARCH)), None)


def _reads(hit: Any, shape: Shape) -> Iterator[MemoryEvent]:
    if not isinstance(hit, dict):
        if content := hit and text(hit):
            yield MemoryEvent(Op.READ, content=content)
        return
    usual = fields.first_of(hit, fields.CONTENT)
    texts = matches(hit, shape.content) if shape.content else {(): usual}
    ids = matches(hit, shape.id) if shape.id else matches(first_id(hit, *fields.IDS), "")
    for place, content in (texts or ({} if "[]" in shape.content else {(): None})).items():
        if parts := as_dicts(as_dict(content).get("parts")) if isinstance(content, dict) else None:
            content = "\n".join(said for part in parts if (said := text(part.get("text"))))
        read = MemoryEvent(
            Op.READ,
            record_id=identifier(ids.get(place)),
            content=text(content),
            subject=first_id(hit, *fields.USERS),
            subject_guess=_person_in(hit.get("namespace")),
            score=number(hit.get("score")),
        )
        if read.record_id or read.content is not None:
            yield read


def _listed(result: Any, *, is_hit: bool) -> list[Any]:
    """Prose is not split into memories: any split would be a guess."""
    while isinstance(result, dict) and not is_hit:
        inner = value_of(fields.first_of(result, fields.LISTS))
        if not isinstance(inner, dict | list):
            return [result] if first_id(result, *fields.IDS) else []
        result = inner
    return result if isinstance(result, list) else [result] * is_hit


def _read_by_name(call: ToolCall) -> list[MemoryEvent]:
    """A call that names one record and has no query is answered with that record."""
    record_id, result = fields.named_id(call), call.result
    has_query = fields.first_of(as_dict(call.arguments), fields.QUERY) is not None
    if isinstance(result, dict):
        result = fields.first_of(result, (*fields.CONTENT, "result"))
    is_absent = isinstance(result, str) and re.match(r"(No memor|Nothing|None$|null$)", result)
    if has_query or is_absent or not (record_id and result and isinstance(result, str)):
        return []
    return [MemoryEvent(Op.READ, record_id=record_id, content=text(result))]


def _lists_names(call: ToolCall) -> bool:
    """A list of the files' names shows none of their text."""
    names = _listed(call.result, is_hit=False) if "list" in words_of(call.name) else []
    return bool(names) and all(isinstance(n, str) and _FILE_NAME.fullmatch(n[:300]) for n in names)


def _has_findings(result: Any, depth: int) -> bool:
    if isinstance(result, dict) and depth:
        lists = [value for value in result.values() if isinstance(value, list)]
        return any(_has_findings(value, depth - 1) for value in lists or result.values())
    if isinstance(result, str):
        is_a_sentence = len(result) < 120 and "\n" not in result.strip()
        return bool(result.strip()) and not (is_a_sentence and _NOTHING.search(result))
    return isinstance(result, list) and bool(result)


def _person_in(namespace: Any) -> str:
    """By convention, a LangGraph namespace is the word "memories" and a user's id."""
    if not (isinstance(namespace, list) and len(namespace) == 2):
        return ""
    labels = [identifier(label) for label in namespace]
    people = [label for label in labels if label.lower() not in _NOT_A_PERSON]
    return people[0] if len(people) == 1 else ""
