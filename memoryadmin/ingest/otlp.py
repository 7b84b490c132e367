"""Decodes OTLP trace requests."""

import base64
import json
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.text import storable

MAX_TIME_NS = 2**63 - 1
_ID_KEYS = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")


class Malformed(Exception):
    """The request cannot be read, and sending it again will not help."""


@dataclass
class Batch:
    spans: list[Span] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)  # a reason for each span left out


def parse_protobuf(body: bytes) -> ExportTraceServiceRequest:
    try:
        return ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise Malformed(f"The body is not an OTLP trace request in protobuf: {error}") from None


def parse_json(body: bytes) -> ExportTraceServiceRequest:
    request = ExportTraceServiceRequest()
    try:
        document = json.loads(body, object_hook=_as_protobuf_json)
        if not isinstance(document, dict):
            raise Malformed("The body must be a JSON object with “resourceSpans”.")
        return json_format.ParseDict(document, request, ignore_unknown_fields=True)
    except RecursionError:
        raise Malformed("The body is nested too deeply.") from None
    except ValueError as error:
        raise Malformed(f"The body is not valid JSON: {error}") from None
    except json_format.ParseError as error:
        raise Malformed(f"The body is not an OTLP trace request: {str(error)[:500]}") from None


def _as_protobuf_json(item: dict[str, Any]) -> dict[str, Any]:
    """OTLP writes ids in hex, which protobuf's own JSON would silently read as base64."""
    for key, value in item.items():
        if not isinstance(value, str):
            continue
        if key in _ID_KEYS:
            try:
                item[key] = base64.b64encode(bytes.fromhex(value)).decode()
            except ValueError:
                raise Malformed(f"“{key}” must be written in hex.") from None
        elif not value.isascii():
            item[key] = storable(value)
    return item


def read_spans(request: ExportTraceServiceRequest) -> Batch:
    batch = Batch()
    for resource_spans in request.resource_spans:
        resource = _attributes(resource_spans.resource.attributes)
        service = str(resource.get("service.name") or "unknown_service")
        for scope_spans in resource_spans.scope_spans:
            for span in scope_spans.spans:
                if reason := _defect(span):
                    batch.rejections.append(reason)
                else:
                    batch.spans.append(_span(span, service))
    return batch


def _defect(span: trace_pb2.Span) -> str:
    if len(span.trace_id) != 16 or not any(span.trace_id):
        return "its trace id is not 16 bytes, or is all zeros"
    if len(span.span_id) != 8 or not any(span.span_id):
        return "its span id is not 8 bytes, or is all zeros"
    if len(span.parent_span_id) not in (0, 8):
        return "its parent's span id is not 8 bytes"
    if not 0 < span.start_time_unix_nano <= MAX_TIME_NS or span.end_time_unix_nano > MAX_TIME_NS:
        return "its start time is missing, or a time is out of range"
    return ""


def _span(span: trace_pb2.Span, service: str) -> Span:
    return Span(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex() if any(span.parent_span_id) else "",
        name=span.name,
        service=service,
        start_ns=span.start_time_unix_nano,
        end_ns=max(span.start_time_unix_nano, span.end_time_unix_nano),
        failed=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
        attributes=_attributes(span.attributes),
        events=[
            {
                "name": event.name,
                "time_ns": event.time_unix_nano,
                "attributes": _attributes(event.attributes),
            }
            for event in span.events
        ],
        status_message=span.status.message,
    )


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            # Bytes can hide a secret from masking, and nothing here reads them.
            return f"[{len(value.bytes_value)} bytes left out]"
        case _:
            return getattr(value, kind)
