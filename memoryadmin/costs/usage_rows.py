"""The `Usage` rows of a batch of traces."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from memoryadmin.costs.calls import Call, calls_in
from memoryadmin.costs.retrievals import CHARACTERS_A_TOKEN
from memoryadmin.decisions.batch import Batch
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import Op, Outcome, Role
from memoryadmin.traces.dialects.values import first_id
from memoryadmin.traces.spans import RELEASE

NO_STORE = 0
MAX_NAME = 200  # so that a sort fits into PostgreSQL's index of the totals

# Words that read the same in a prompt, however the memory was escaped or wrapped.
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ]{11,24}")
_PROMPTED = frozenset({Role.MODEL, Role.LOG, Role.AGENT})  # and not an embedding's span
_USES = frozenset({Op.READ, Op.WRITE})

_Carried = tuple[str, datetime, int, int]  # plain words, when it was read, its store, its tokens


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
    stores = defaultdict(set)
    for event in batch.events:
        if event.op in _USES:
            stores[event.trace_id].add(event.store_id)
    for pk, trace in batch.traces.items():
        if calls := calls_in(batch.steps[pk]):
            yield from _rows(trace, calls, sorted(stores[pk]), batch.reads_by_trace.get(pk, ()))


def _rows(
    trace: Trace, calls: list[Call], stores: list[int], reads: Sequence[EventRow]
) -> Iterator[dict[str, Any]]:
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    memories = _carried(reads)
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
    """By store: the memories that the run had read by then, less those that the prompt lacks."""
    row, left = call.steps[0].row, call.tokens.input
    found: dict[int, int] = {}
    if row.role in _PROMPTED:
        prompt = "\n".join([message.text for step in call.steps for message in step.inputs])
        ended_at = moment(row.end_ns)
        for words, read_at, store, tokens in memories:
            if (not prompt or words in prompt) and read_at <= ended_at:
                found[store] = found.get(store, 0) + min(tokens, left)
                left = max(0, left - tokens)
    return found


def _carried(reads: Sequence[EventRow]) -> list[_Carried]:
    """Each memory once, as it was first read."""
    found = {}
    for read in reversed(reads):
        if text := read.content:
            words = _PLAIN_WORDS.search(text) if read.outcome != Outcome.INFERRED else None
            tokens = round(len(text) / CHARACTERS_A_TOKEN)
            found[read.memory_id] = words[0] if words else "", read.at, read.store_id, tokens
    return list(found.values())
