"""Delivers the SDK's spans. A stock exporter samples and drops; a ledger cannot afford either."""

import logging
import threading
from collections import deque

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from memoryadmin_sdk.server import Rejected, Server, Unavailable
from memoryadmin_sdk.spool import Spool

logger = logging.getLogger("memoryadmin_sdk")

BATCH = 128
MAX_BATCH_BYTES = 8 * 2**20


def _encoded(spans: list[ReadableSpan]) -> list[bytes]:
    """Halved until small, so that one huge span cannot get the others refused."""
    batch, half = encode_spans(spans).SerializeToString(), len(spans) // 2
    if len(batch) <= MAX_BATCH_BYTES or not half:
        return [batch]
    return _encoded(spans[:half]) + _encoded(spans[half:])


class Exporter(SpanProcessor):
    def __init__(self, server: Server, spool: Spool) -> None:
        self._server, self._spool = server, spool
        self._ended: deque[ReadableSpan] = deque()
        self._sending = threading.Lock()
        limits = SpanLimits(max_span_attribute_length=SpanLimits.UNSET)
        provider = TracerProvider(ALWAYS_ON, span_limits=limits, shutdown_on_exit=False)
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
        starts = range(0, len(spans), BATCH)
        return [batch for start in starts for batch in _encoded(spans[start : start + BATCH])]

    def _export(self, batch: bytes) -> None:
        try:
            self._server.export(batch)
        except Rejected as error:
            logger.error("memoryadmin refused a batch of spans: %s", error)
