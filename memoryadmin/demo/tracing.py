"""Holds the demo's spans until the clock is back at the present."""

from datetime import UTC, datetime, timedelta

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from memoryadmin_sdk import flush

TRIES = 6  # of ten seconds each


class _Releases(SpanProcessor):
    """One process plays six weeks, so each span gets the version that a resource would have."""

    def __init__(self) -> None:
        self._upgraded_at = datetime.now(UTC) - timedelta(days=14)

    def on_start(self, span: Span, parent_context: object = None) -> None:
        is_later = datetime.now(UTC) > self._upgraded_at
        span.set_attribute("service.version", "1.5.0" if is_later else "1.4.2")


class Tracing:
    """The OTLP exporter takes its deadline from the wall clock, and drops a batch if that jumps."""

    def __init__(self) -> None:
        self._ended, self._exporter = InMemorySpanExporter(), OTLPSpanExporter()

    def provider(self, service: str) -> TracerProvider:
        provider = TracerProvider(resource=Resource({"service.name": service}))
        provider.add_span_processor(_Releases())
        provider.add_span_processor(SimpleSpanProcessor(self._ended))
        return provider

    def send(self) -> None:
        """The SDK's spans go first. Without them, a held write's tool call reads as a write."""
        flush()
        spans = self._ended.get_finished_spans()
        tries = (self._exporter.export(spans) for _ in range(TRIES))
        if spans and SpanExportResult.SUCCESS in tries:  # else they go with the next
            self._ended.clear()
