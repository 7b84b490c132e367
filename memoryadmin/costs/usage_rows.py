"""The `Usage` rows of a batch of traces."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from memoryadmin.costs.calls import Call, calls_in
from memoryadmin.costs.retrievals import CHARACTERS_A_TOKEN
from memoryadmin.decisions.batch import Batch
from memoryadmin.decisions.quotations import MIN_CHARACTERS, flat
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.outline import outline
from memoryadmin.ledger.stores_and_subjects import successors_of
from memoryadmin.ledger.words import Op, Role
from memoryadmin.traces.dialects.values import first_id
from memoryadmin.traces.spans import RELEASE
from memoryadmin_sdk.parts import is_document, spelt

NO_STORE = 0
MAX_NAME = 200  # so that a sort fits into PostgreSQL's index of the totals
MAX_PARTS = 300  # of a document, that are sought in a prompt

_PROMPTED = frozenset({Role.MODEL, Role.LOG, Role.AGENT})  # and not an embedding's span
_USES = frozenset({Op.READ, Op.WRITE})

_Carried = tuple[str, datetime, int]  # its text, when it was read, and its store


class Sort(NamedTuple):
    """What tokens are totalled by, besides the day and the store."""

    release: str
    model: str
    is_extraction: bool
    is_repeat: bool  # a row for another store has the same input and output

    @classmethod
    def of(cls, label: str) -> "Sort":
        return cls(*orjson.loads(label))


@lru_cache(maxsize=1024)
def _label(release: str, model: str, is_extraction: bool, is_repeat: bool) -> str:
    sort = Sort(release[:MAX_NAME], model[:MAX_NAME], is_extraction, is_repeat)
    return orjson.dumps([*sort]).decode()


def usage_rows(batch: Batch) -> Iterator[dict[str, Any]]:
    stores, homes = defaultdict(set), successors_of({event.store_id for event in batch.events})
    for event in batch.events:
        if event.op in _USES:
            stores[event.trace_id].add(homes.get(event.store_id, event.store_id))
    for pk, trace in batch.traces.items():
        if calls := calls_in(batch.steps[pk]):
            memories = _carried(batch.reads_by_trace.get(pk, ()), homes)
            yield from _rows(trace, calls, sorted(stores[pk]), memories)


def _rows(
    trace: Trace, calls: list[Call], stores: list[int], memories: list[_Carried]
) -> Iterator[dict[str, Any]]:
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    for call in calls:
        release = first_id(call.steps[0].span.attributes, RELEASE) or trace.release or ""
        is_extraction = trace.origin is not None or any(s.is_background for s in call.steps)
        memory = _memory_tokens(call, memories) if memories and not is_extraction else {}
        for number, store in enumerate(stores or [NO_STORE]):
            sort = _label(release, call.tokens.model, is_extraction, number > 0)
            if (row := rows.get((sort, store))) is None:
                row = rows[sort, store] = {
                    "project_id": trace.project_id,
                    "trace_id": trace.pk,
                    "at": trace.started_at,
                    "store_id": store,
                    "sort": sort,
                    "input_tokens": 0,
                    "output_tokens": 0,
                    "memory_tokens": 0,
                }
            row["input_tokens"] += call.tokens.input
            row["output_tokens"] += call.tokens.output
            row["memory_tokens"] += memory.get(store, 0)
    return iter(rows.values())


def _memory_tokens(call: Call, memories: list[_Carried]) -> dict[int, int]:
    """By store: what the prompt has of the memories that the run had read by then."""
    row, left = call.steps[0].row, call.tokens.input
    found: dict[int, int] = {}
    if row.role in _PROMPTED:
        prompt = flat(" ".join([message.text for step in call.steps for message in step.inputs]))
        ended_at = moment(row.end_ns)
        for text, read_at, store in memories:
            if read_at <= ended_at:
                tokens = round(_characters_in(prompt, text) / CHARACTERS_A_TOKEN)
                found[store] = found.get(store, 0) + min(tokens, left)
                left = max(0, left - tokens)
    return found


def _characters_in(prompt: str, memory: str) -> int:
    """A template may show only some of a document's parts."""

    def has(text: str) -> bool:
        wanted = flat(text).rstrip(".")
        return wanted in prompt or (not text.isascii() and flat(json.dumps(text)[1:-1]) in prompt)

    if not prompt or has(memory):
        return len(memory)
    parts = outline(memory)[:MAX_PARTS] if is_document(memory) else ()
    values = (spelt(part.value) for part in parts if not part.is_markup)
    return sum(len(text) for text in values if len(text) >= MIN_CHARACTERS and has(text))


def _carried(reads: Sequence[EventRow], homes: dict[int, int]) -> list[_Carried]:
    """Each memory once, as it was first read."""
    found = {
        read.memory_id: (read.content, read.at, homes.get(read.store_id, read.store_id))
        for read in reversed(reads)
        if read.content
    }
    return list(found.values())
