"""The `memoryadmin.*` attributes, and the same facts in a record's own metadata."""

from collections.abc import Mapping
from typing import Any

from memoryadmin.ledger.observations import CheckpointEvent, MemoryEvent, Source
from memoryadmin.ledger.words import (
    CHECKPOINT_LAYERS,
    RESUMES,
    Kind,
    Layer,
    Op,
    Outcome,
    Scope,
    SourceType,
)
from memoryadmin.traces.dialects.values import first_id, identifier, instant, parsed, text, word
from memoryadmin.traces.spans import Span

_PREFIX = "memoryadmin."
_VERDICTS = {"hold": Outcome.HELD, "block": Outcome.BLOCKED}


def annotate(events: list[MemoryEvent], attributes: Mapping[str, Any]) -> None:
    """Apply the span's declarations, and then each record's own, which win."""
    of_span = {k.removeprefix(_PREFIX): v for k, v in attributes.items() if k.startswith(_PREFIX)}
    for event in events:
        if of_span or event.metadata:
            _apply(event, of_span | event.metadata)


def write_id_of(span: Span) -> str:
    """The gate's id for the write that the span reports."""
    return first_id(span.attributes, "memoryadmin.write.id")


def _apply(event: MemoryEvent, facts: dict[str, Any]) -> None:
    event.subject = identifier(facts.get("subject")) or event.subject
    event.address = text(facts.get("address")) or event.address
    event.layer = word(Layer, facts.get("layer")) or event.layer
    event.scope = word(Scope, facts.get("scope")) or event.scope
    event.kind = word(Kind, facts.get("kind"))
    if event.op == Op.WRITE:
        event.write_id = identifier(facts.get("write.id"))
        event.outcome = _VERDICTS.get(identifier(facts.get("verdict")), event.outcome)
        event.expires_at = instant(facts.get("expires_at"))
        event.source = _source(facts)


def _source(facts: dict[str, Any]) -> Source | None:
    stated = facts.get("source")
    stated = stated if isinstance(stated, dict) else {"type": stated}
    parents = parsed(facts.get("derived_from"))
    parents = [
        found
        for p in (parents if isinstance(parents, list) else [parents])
        if (found := identifier(p))
    ]
    type_ = word(SourceType, stated.get("type")) or word(SourceType, facts.get("source.type"))
    if type_ == SourceType.APPLICATION:  # a model can write a record's metadata
        type_ = ""
    if not (type_ or parents):
        return None
    source = Source(type=type_ or SourceType.MEMORY.value, inferred=False)
    if span_id := identifier(stated.get("span_id") or facts.get("source.span_id")):
        source["id"] = span_id.lower()
    if parents:
        source["derived_from"] = parents
    return source


def checkpoint(span: Span) -> CheckpointEvent | None:
    attributes = span.attributes
    operation = first_id(attributes, "memoryadmin.operation")
    failed = span.failed or "error.type" in attributes
    if operation not in CHECKPOINT_LAYERS or (failed and operation not in RESUMES):
        return None
    return CheckpointEvent(
        operation,
        store=first_id(attributes, "gen_ai.memory.store.id"),
        checkpoint_id=first_id(attributes, "memoryadmin.checkpoint.id", "memoryadmin.snapshot.id"),
        parent_id=first_id(attributes, "memoryadmin.checkpoint.parent_id"),
        failed=failed,
        items=_count(first_id(attributes, "memoryadmin.session.items")),
        tokens=_count(first_id(attributes, "memoryadmin.session.tokens")),
        workspace_version=first_id(attributes, "memoryadmin.workspace.version"),
    )


def _count(digits: str) -> int | None:
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None
