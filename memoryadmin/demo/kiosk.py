"""A second, careless program of the shop's. Nothing governs it, and it writes its own spans."""

import json
from collections.abc import Iterator
from typing import Any

from opentelemetry.trace import Tracer

Operation = dict[str, Any]  # a span's attributes
Visit = tuple[float, str, list[Operation]]  # days ago, whose, and what the kiosk did

_SIZE, _PICKUP, _WISH, _BAG = (f"7c1e5a52-0000-4000-8000-00000000000{n}" for n in "1234")


def visits() -> Iterator[Visit]:
    size, pickup = (_SIZE, "Wears a size 44 boot"), (_PICKUP, "Collects from locker 12")
    yield 15, "john-doe", [_memory("create", size), _memory("create", pickup)]
    yield 7, "john_doe", [_memory("search", size, query="boot")]
    yield 14, "john-doe", [_memory("create", (_BAG, "Has a stove in the basket"))]
    yield 5, "jane-roe", [_memory("update", (_BAG, "Has a map in the basket"))]
    yield 9, "john-doe", [_memory("delete", pickup)]
    yield 3, "john-doe", [_memory("search", pickup, query="locker")]
    yield 12, "jane-roe", [_memory("create", (_WISH, "Wants a red paddle"))]
    for ago in (10, 8, 2):
        yield ago, "jane-roe", [_memory("search", query="paddle")]

    snapshot = _state("create_snapshot", **{"snapshot.id": "snap-31", "workspace.version": "4"})
    yield 6, "jane-roe", [_state("create_checkpoint", **{"checkpoint.id": "basket-1"}), snapshot]
    continued = {"gen_ai.operation.name": "chat", "gen_ai.request.previous_response.id": "resp_81"}
    yield 1.5, "jane-roe", [continued, _state("append_session", **{"session.items": 6})]
    yield 1, "john-doe", [_state("resume_checkpoint", **{"checkpoint.id": "basket-1"})]


def play(tracer: Tracer, user: str, operations: list[Operation]) -> None:
    run = {"gen_ai.operation.name": "invoke_agent", "user.id": user}
    with tracer.start_as_current_span("kiosk visit", attributes=run):
        for attributes in operations:
            name = attributes.get("gen_ai.operation.name") or attributes["memoryadmin.operation"]
            tracer.start_span(name, attributes=attributes).end()


def _memory(verb: str, *records: tuple[str, str], query: str = "") -> Operation:
    return {
        "gen_ai.operation.name": f"{verb}_memory",
        "gen_ai.memory.store.id": "kiosk",
        "gen_ai.memory.query.text": query,
        "gen_ai.memory.records": json.dumps(
            [{"id": id_, "content": text} for id_, text in records]
        ),
    }


def _state(operation: str, **facts: object) -> Operation:
    where = {"gen_ai.conversation.id": "kiosk-york"}
    return where | {f"memoryadmin.{k}": v for k, v in {"operation": operation, **facts}.items()}
