"""From OTLP's messages to plain spans."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from memoryadmin.ledger.words import EVALUATION, Role
from memoryadmin.traces.dialects import dialect_of
from memoryadmin.traces.spans import LINKS, MIN_VECTOR, RELEASE, VECTORS, Span

MAX_TIME_NS = 2**63 - 1
MAX_NAME, MAX_LINKS = 1024, 20
DROPPED = "the sender dropped attributes: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
NO_RUN = "an evaluation must carry the trace id of the run that it is about"

_NO_TRACE, _NO_SPAN = "0" * 32, "0" * 16
_ERROR = trace_pb2.Status.STATUS_CODE_ERROR


@dataclass
class Batch:
    spans: list[Span] = field(default_factory=list)
    rejections: list[tuple[str, str]] = field(default_factory=list)  # service and reason

    def add(self, span: Span) -> None:
        if reason := _defect(span):
            self.rejections.append((span.service, reason))
        else:
            self.spans.append(span)


def read_spans(request: ExportTraceServiceRequest) -> Batch:
    batch = Batch()
    for resource_spans in request.resource_spans:
        service, host, release = _sender(resource_spans.resource)
        for scope_spans in resource_spans.scope_spans:
            scope = _name(scope_spans.scope.name)
            for span in scope_spans.spans:
                read = _span(span, service, host, scope)
                if release:
                    read.attributes.setdefault(RELEASE, release)
                if read.events and len(span.links) == 1:
                    batch.spans += _take_evaluations(read, span.links[0])
                batch.add(read)
    return batch


def read_logs(request: ExportLogsServiceRequest) -> Batch:
    """Only evaluations, and GenAI events that belong to a span. Other logs are not ours."""
    batch = Batch()
    for resource_logs in request.resource_logs:
        service, host, _ = _sender(resource_logs.resource)
        for scope_logs in resource_logs.scope_logs:
            scope = _name(scope_logs.scope.name)
            for record in scope_logs.log_records:
                span = _log(record, service, host, scope)
                if span.name == EVALUATION and not any(record.trace_id):
                    batch.rejections.append((service, NO_RUN))
                elif span.name == EVALUATION or (
                    span.name.startswith("gen_ai.") and span.parent_id
                ):
                    batch.add(span)
    return batch


def _take_evaluations(span: Span, link: trace_pb2.Span.Link) -> list[Span]:
    """A vote or a judge often has a trace of its own, and links to the span that it rates.

    Its evaluations become log records of that span, and so are erased with the rated run.
    """
    events = [event for event in span.events if event["name"] == EVALUATION]
    if not events or dialect_of(span).role(span) != Role.OTHER:
        return []
    rated = replace(span, trace_id=link.trace_id.hex(), parent_id=link.span_id.hex())
    if _defect(rated) or rated.trace_id == span.trace_id:
        return []
    span.events = [event for event in span.events if event["name"] != EVALUATION]
    return [replace(rated, name=EVALUATION, attributes={}, events=events, is_log=True, cuts=[])]


def _sender(resource: Any) -> tuple[str, str, str]:
    """Its service, host and release."""
    told = _attributes(resource.attributes, [])
    host = told.get("host.name") or told.get("service.instance.id") or ""
    service = told.get("service.name") or "unknown_service"
    return _name(str(service)), _name(str(host)), _name(str(told.get(RELEASE) or ""))


def _name(name: str) -> str:
    """It is sent once, and copied into every span. Half of it might be half of a secret."""
    return name if len(name) <= MAX_NAME else f"[a name of {len(name):,} characters]"


def _defect(span: Span) -> str:
    if len(span.trace_id) != 32 or span.trace_id == _NO_TRACE:
        return "its trace id is not 32 hex digits, or is all zeros"
    if len(span.span_id) != 16 or span.span_id == _NO_SPAN:
        return "its span id is not 16 hex digits, or is all zeros"
    if len(span.parent_id) not in (0, 16):
        return "its parent's span id is not 16 hex digits"
    if not 0 < span.start_ns <= span.end_ns <= MAX_TIME_NS:
        return "its start time is missing, or a time is out of range"
    return ""


def _span(span: trace_pb2.Span, service: str, host: str, scope: str) -> Span:
    cuts = [DROPPED] if span.dropped_attributes_count else []
    parent, start, status = span.parent_span_id.hex(), span.start_time_unix_nano, span.status
    attributes = _attributes(span.attributes, cuts)
    if span.links:
        attributes[LINKS] = [link.trace_id[:16].hex() for link in span.links[:MAX_LINKS]]
    return Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        "" if parent == _NO_SPAN else parent,
        span.name,
        service,
        start,
        max(start, span.end_time_unix_nano),
        status.code == _ERROR,
        attributes,
        [_event(e.name, e.time_unix_nano, _attributes(e.attributes, cuts)) for e in span.events]
        if span.events
        else [],
        status.message,
        scope,
        host,
        cuts=cuts,
    )


def _log(record: LogRecord, service: str, host: str, scope: str) -> Span:
    cuts: list[str] = []
    attributes, body = _attributes(record.attributes, cuts), _value(record.body, cuts)
    name = record.event_name or str(attributes.get("event.name", ""))
    at = record.time_unix_nano or record.observed_time_unix_nano
    content = body if isinstance(body, dict) else {"content": body} if body else {}
    naming = {k: v for k, v in attributes.items() if k in ("user.id", "gen_ai.conversation.id")}
    return Span(
        trace_id=record.trace_id.hex(),
        # A record has no id. Its hash makes sending it twice harmless.
        span_id=hashlib.sha256(record.SerializeToString(deterministic=True)).hexdigest()[:16],
        parent_id=record.span_id.hex() if any(record.span_id) else "",
        name=name,
        service=service,
        start_ns=at,
        end_ns=at,
        failed=False,
        attributes=naming,
        events=[_event(name, at, attributes | content)],
        scope=scope,
        host=host,
        is_log=True,
        cuts=cuts,
    )


def _event(name: str, time_ns: int, attributes: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "time_ns": time_ns, "attributes": attributes}


def _attributes(pairs: Any, cuts: list[str]) -> dict[str, Any]:
    return {pair.key: (value := pair.value).string_value or _value(value, cuts) for pair in pairs}


def _value(value: AnyValue, cuts: list[str]) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            items = value.array_value.values
            if len(items) >= MIN_VECTOR and any(i.HasField("double_value") for i in items[:8]):
                cuts += [] if VECTORS in cuts else [VECTORS]
                return []
            return [_value(item, cuts) for item in items]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, cuts)
        case "bytes_value":
            # Bytes can hide a secret from masking, and nothing here reads them.
            return f"[{len(value.bytes_value)} bytes left out]"
        case _:
            return getattr(value, kind)
