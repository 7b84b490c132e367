"""Turns a received span into what the ledger stores, and a stored one back into a span."""

from typing import Any

import orjson

from memoryadmin.ingest import dialects
from memoryadmin.ingest.dialects.values import identifier
from memoryadmin.ingest.spans import Span
from memoryadmin.ledger import models
from memoryadmin.ledger.masking import mask_text, mask_value, may_hold_secret
from memoryadmin.ledger.observations import Observation
from memoryadmin.ledger.text import storable


def observe(span: Span) -> Observation:
    """Masks the span in place first, so that nothing read from it can carry a secret."""
    detail = orjson.dumps(_detail(span))
    if may_hold_secret(b"\n".join((detail, span.name.encode(), span.service.encode()))):
        span.attributes, span.events = mask_value(span.attributes), mask_value(span.events)
        span.name, span.service = mask_text(span.name), mask_text(span.service)
        span.status_message = mask_text(span.status_message)
        detail = orjson.dumps(_detail(span))

    reading = dialects.read(span)
    return Observation(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_id,
        name=storable(span.name),
        service=identifier(span.service),
        role=reading.role,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        failed=span.failed,
        user=reading.user,
        tenant=reading.tenant,
        thread=reading.thread,
        detail=detail.decode(),
        events=reading.events,
        checkpoint=reading.checkpoint,
    )


def restore(row: models.Span) -> Span:
    detail = orjson.loads(row.detail)
    return Span(
        trace_id="",
        span_id=row.span_id,
        parent_id=row.parent_id,
        name=row.name,
        service=row.service,
        start_ns=row.start_ns,
        end_ns=row.end_ns,
        failed=row.failed,
        attributes=detail["attributes"],
        events=detail.get("events", []),
        status_message=detail.get("status", ""),
    )


def _detail(span: Span) -> dict[str, Any]:
    detail: dict[str, Any] = {"attributes": span.attributes}
    if span.events:
        detail["events"] = span.events
    if span.status_message:
        detail["status"] = span.status_message
    return detail
