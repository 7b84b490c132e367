"""Lays a trace's spans out as a tree beside a time axis."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memoryadmin.ledger.models import Checkpoint, Event, Span

MAX_DEPTH = 8  # deeper spans are indented no further


@dataclass
class Row:
    span: Span
    depth: int
    x: str
    width: str
    events: list[Event] = field(default_factory=list)
    checkpoint: Checkpoint | None = None

    @property
    def nanoseconds(self) -> int:
        return self.span.end_ns - self.span.start_ns


def lay_out(spans: Sequence[Span]) -> dict[str, Row]:
    """Rows by span id, in reading order. `spans` are sorted by start."""
    start = min(span.start_ns for span in spans)
    length = max(span.end_ns for span in spans) - start or 1
    return {
        span.span_id: Row(
            span,
            min(depth, MAX_DEPTH),
            x=f"{99 * (span.start_ns - start) / length:.2f}",
            width=f"{max(1, 99 * (span.end_ns - span.start_ns) / length):.2f}",
        )
        for span, depth in _depth_first(spans)
    }


def _depth_first(spans: Sequence[Span]) -> Iterator[tuple[Span, int]]:
    unseen = {span.span_id for span in spans}
    children = defaultdict(list)
    for span in spans:
        children[span.parent_id].append(span)
    roots = [span for span in spans if span.parent_id not in unseen]
    # After the roots come any spans whose parents form a loop.
    stack = [(span, 0) for span in reversed([*roots, *spans])]
    while stack:
        span, depth = stack.pop()
        if span.span_id in unseen:
            unseen.remove(span.span_id)
            yield span, depth
            stack += [(child, depth + 1) for child in reversed(children[span.span_id])]
