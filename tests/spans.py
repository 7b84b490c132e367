"""Builds OTLP requests from plain values."""

import base64
import itertools
import json
import time

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

_ids = itertools.count(1)
DAY = 86400 * 10**9


def any_value(value):
    match value:
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case bytes():
            return AnyValue(bytes_value=value)
        case list():
            return AnyValue(array_value={"values": [any_value(item) for item in value]})
        case dict():
            return AnyValue(kvlist_value={"values": key_values(value)})
    return AnyValue(string_value=value)


def key_values(attributes):
    return [KeyValue(key=k, value=any_value(v)) for k, v in attributes.items() if v is not None]


def request_of(spans, service="shop"):
    resource = {"attributes": key_values({"service.name": service})}
    return ExportTraceServiceRequest(
        resource_spans=[{"resource": resource, "scope_spans": [{"spans": spans}]}]
    )


class Run:
    """One trace in the GenAI convention. Each call adds a child of the root, a moment later."""

    def __init__(
        self, user="ann", *, says="", days_ago=0.001, store="notes", attributes=None, thread=None
    ):
        self.thread = {"gen_ai.conversation.id": thread}
        self.trace_id, self.store = next(_ids).to_bytes(16, "big"), store
        self.now = time.time_ns() - int(days_ago * DAY)
        message = {"role": "user", "parts": [{"type": "text", "content": says}]}
        self.spans = []
        self.root = self.span(
            "invoke_agent",
            {
                "gen_ai.operation.name": "invoke_agent",
                "user.id": user,
                "gen_ai.input.messages": json.dumps([message]) if says else None,
                **self.thread,
                **(attributes or {}),
            },
        )

    @property
    def children(self):
        return self.spans[1:]

    def span(self, name, attributes, *, parent=None, failed=False):
        parent = parent or (self.spans[0] if self.spans else None)
        span = Span(
            trace_id=self.trace_id,
            span_id=next(_ids).to_bytes(8, "big"),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=self.now,
            end_time_unix_nano=self.now + 1_000_000,
            attributes=key_values(attributes),
            status=Status(code=Status.STATUS_CODE_ERROR if failed else Status.STATUS_CODE_UNSET),
        )
        self.now += 2_000_000
        self.spans.append(span)
        self.spans[0].end_time_unix_nano = self.now
        return span

    def memory(self, operation, records=None, attributes=None, **options):
        attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.memory.store.id": self.store,
            "gen_ai.memory.records": None if records is None else json.dumps(records),
            **(attributes or {}),
        }
        self.span(operation, attributes, **options)
        return self

    def writes(self, record_id, content, attributes=None, **options):
        record = {"id": record_id, "content": content}
        return self.memory("upsert_memory", [record], attributes, **options)

    def recalls(self, record_id, content, **options):
        return self.memory("search_memory", [{"id": record_id, "content": content}], **options)

    def deletes(self, record_id):
        return self.memory("delete_memory", attributes={"gen_ai.memory.record.id": record_id})

    def chats(self, *messages, answer=None, attributes=None):
        """A model call. Each message is a role and a text."""

        def encoded(turns):
            return json.dumps(
                [{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in turns]
            )

        said = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": encoded(messages),
            "gen_ai.output.messages": encoded([("assistant", answer)]) if answer else None,
        }
        self.span("chat", said | (attributes or {}))
        return self

    def saves(self, operation, attributes=None, **options):
        """An operation on run state. `attributes` are named without `memoryadmin.`."""
        facts = {"operation": operation, **(attributes or {})}
        self.span(
            operation, {f"memoryadmin.{k}": v for k, v in facts.items()} | self.thread, **options
        )
        return self

    def calls(self, tool, arguments, result, **options):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": result,
        }
        self.span(f"execute_tool {tool}", attributes, **options)
        return self


def as_otlp_json(spans, service="shop"):
    """Protobuf's own JSON, but with ids in hex, as OTLP has them."""
    document = MessageToDict(request_of(spans, service))
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64decode(span[key]).hex()
    return document
