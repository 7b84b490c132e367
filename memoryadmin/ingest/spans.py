from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Span:
    """A span as plain values, whichever encoding it came in."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    service: str
    start_ns: int
    end_ns: int
    failed: bool
    attributes: dict[str, Any]
    events: list[dict[str, Any]] = field(default_factory=list)
    status_message: str = ""
