"""Delivers the SDK's spans. A stock exporter samples and drops; a ledger cannot afford either."""

import logging
import threading
from collections import deque

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from memoryadmin_sdk.server import Rejected, Server, Unavailable
from memoryadmin_sdk.spool import Spool

logger = logging.getLogger("memoryadmin_sdk")

BATCH = 128
MAX_BATCH_BYTES = 8 * 2**20

_CONTENT = ("gen_ai.memory.records", "gen_ai.memory.query.text", "gen_ai.input.", "gen_ai.output.")


def _encoded(spans: list[ReadableSpan]) -> list[bytes]:
    """Halved until small, so that one huge span cannot get the others refused."""
    batch, half = encode_spans(spans).SerializeToString(), len(spans) // 2
    if len(batch) <= MAX_BATCH_BYTES or not half:
        return [batch]
    return _encoded(spans[:half]) + _encoded(spans[half:])


def _outline(span: ReadableSpan, provider: TracerProvider) -> ReadableSpan:
    """Without what people said: no erasure could follow it into the application's own backend."""
    attributes = {k: v for k, v in (span.attributes or {}).items() if not k.startswith(_CONTENT)}
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        provider.resource,
        attributes | {"memoryadmin.outline": True},
        status=span.status,
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _share_with_application(spans: list[ReadableSpan]) -> None:
    """Its provider gets an outline of each span, as far as its own sampler would have let it."""
    provider = trace.get_tracer_provider()
    if isinstance(provider, TracerProvider):
        processor = getattr(provider.get_tracer("memoryadmin_sdk"), "span_processor", None)
        for span in spans if processor else ():
            if span.parent and span.parent.trace_flags.sampled:
                processor.on_end(_outline(span, provider))  # type: ignore[union-attr]


class Exporter(SpanProcessor):
    def __init__(self, server: Server, spool: Spool) -> None:
        self._server, self._spool = server, spool
        self._ended: deque[ReadableSpan] = deque()
        self._sending = threading.Lock()
        limits = SpanLimits(max_span_attribute_length=SpanLimits.UNSET)
        resource = getattr(trace.get_tracer_provider(), "resource", None)
        provider = TracerProvider(ALWAYS_ON, resource, span_limits=limits, shutdown_on_exit=False)
        provider.add_span_processor(self)
        self.tracer = provider.get_tracer("memoryadmin_sdk")

    def forget_parent(self) -> None:
        """After a fork, the parent still sends what had ended, and may have held the lock."""
        self._ended, self._sending = deque(), threading.Lock()

    def on_end(self, span: ReadableSpan) -> None:
        self._ended.append(span)

    def send(self) -> None:
        """Send every span that has ended. If the server is unavailable, spool them and raise."""
        with self._sending:
            batches = deque(self._take_batches())
            try:
                for spooled in self._spool.drain("spans"):
                    self._export(spooled)
                while batches:
                    self._export(batches[0])
                    batches.popleft()
            except Unavailable:
                for batch in batches:
                    self._spool.add("spans", batch)
                raise

    def _take_batches(self) -> list[bytes]:
        spans = [self._ended.popleft() for _ in range(len(self._ended))]
        _share_with_application(spans)
        starts = range(0, len(spans), BATCH)
        return [batch for start in starts for batch in _encoded(spans[start : start + BATCH])]

    def _export(self, batch: bytes) -> None:
        try:
            self._server.export(batch)
        except Rejected as error:
            logger.error("memoryadmin refused a batch of spans: %s", error)
