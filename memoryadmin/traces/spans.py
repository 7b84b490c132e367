from dataclasses import dataclass, field
from typing import Any

LINKS = "memoryadmin.links"  # the attribute that keeps the ids of the traces that a span links to
RELEASE = "service.version"  # the resource's, kept among each span's attributes
MIN_VECTOR = 32
VECTORS = "an embedding vector was left out"


@dataclass(slots=True)
class Span:
    """A span as plain values, whichever encoding it came in.

    A log record that carries message content becomes one too: a child of the span that it names,
    with the record as its one event.
    """

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    service: str
    start_ns: int
    end_ns: int
    failed: bool
    attributes: dict[str, Any]
    events: list[dict[str, Any]] = field(default_factory=list)  # name, time_ns, attributes
    status_message: str = ""
    scope: str = ""  # the instrumentation library's name
    host: str = ""  # or the service's instance, if its resource names either
    is_log: bool = False
    cuts: list[str] = field(default_factory=list)  # what is missing from it, and why

    def cut(self, reason: str) -> None:
        if reason not in self.cuts:
            self.cuts.append(reason)
