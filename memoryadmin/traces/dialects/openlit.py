"""OpenLIT: the GenAI convention, Mem0's calls, and what Mem0 writes to its vector store."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome, Role, Scope
from memoryadmin.traces.dialects.base import Gap, Message, ToolCall
from memoryadmin.traces.dialects.genai import GenAI, has_failed
from memoryadmin.traces.dialects.messages import conversation
from memoryadmin.traces.dialects.values import (
    as_dict,
    as_dicts,
    first_id,
    number,
    parsed,
    records,
    text,
)
from memoryadmin.traces.spans import Span

# Only the vector store's spans name the collection, so it cannot be the store's name.
STORE = "mem0"

_MEM0 = "openlit.instrumentation.mem0"
_OWNERS = {"user_id", "agent_id", "run_id"}
_MEM0_KEYS = {"data", "hash", "created_at"}


class OpenLIT(GenAI):
    name = "OpenLIT"
    packages = "openlit mem0ai"
    setup = """\
import openlit

openlit.init()  # before Mem0's Memory is created

# Call these with your own Memory. Ids and queries are traced only when passed by keyword.
def remember(memory, user_id, messages):
    return memory.add(messages, user_id=user_id)

def forget(memory, memory_id):
    memory.delete(memory_id=memory_id)"""
    advice = {
        Gap.CONTENT: "Call `openlit.init(capture_message_content=True)`, and pass Mem0's query by "
        "keyword: `search(query=…)`.",
        Gap.USER: "Pass `user_id=…` to Mem0, or set `user.id` on a span around the turn.",
        Gap.IDS: "Pass ids to Mem0 by keyword: `update(memory_id=…)`, `delete(memory_id=…)`.",
        Gap.WRITES: "What Mem0 saves shows only in the spans of Qdrant, Pinecone or Milvus: keep "
        "that one out of `disabled_instrumentors`. With another store, put the results of `add` in "
        "`gen_ai.memory.records`, on a span whose `gen_ai.operation.name` is `upsert_memory`.",
    }

    def claims(self, span: Span) -> bool:
        return span.scope.startswith("openlit.")

    def role(self, span: Span) -> Role:
        # By its operation name, a Mem0 call with "_" in its name would be an agent's run.
        return Role.MEMORY if _is_mem0(span) else super().role(span)

    def user(self, span: Span) -> str:
        return first_id(span.attributes, "gen_ai.user.id")

    def thread(self, span: Span) -> str:
        return first_id(span.attributes, "gen_ai.run.id") if _is_mem0(span) else ""

    def tool_call(self, span: Span) -> ToolCall | None:
        call, attributes = super().tool_call(span), span.attributes
        if call and call.arguments is None:
            given = attributes.get("gen_ai.tool.input", attributes.get("gen_ai.tool.args"))
            call = replace(call, arguments=parsed(given))
        if call and call.result is None:
            call = replace(call, result=parsed(attributes.get("gen_ai.tool.output")))
        return call

    def inputs(self, span: Span) -> list[Message]:
        if not _is_mem0(span):
            return super().inputs(span)
        if span.name != "memory add":
            return []
        given = parsed(span.attributes.get("gen_ai.input.messages"))
        if isinstance(given, str):
            given = {"role": "user", "content": given}
        return conversation(as_dicts(given if isinstance(given, list) else [given]))

    def outputs(self, span: Span) -> list[Message]:
        return [] if _is_mem0(span) else super().outputs(span)

    def memory_events(self, span: Span) -> list[MemoryEvent]:
        outcome = Outcome.FAILED if has_failed(span) else Outcome.REPORTED
        if _is_mem0(span):
            return _mem0_events(span, outcome)
        if span.attributes.get("db.operation.name") in ("UPSERT", "INSERT"):
            stored = _mem0_points(span.attributes.get("db.query.text"))
            return [_record(Op.WRITE, outcome, point, "data") for point in stored]
        return super().memory_events(span)


def _is_mem0(span: Span) -> bool:
    return span.scope == _MEM0 or span.attributes.get("gen_ai.provider.name") == "mem0"


def _mem0_events(span: Span, outcome: Outcome) -> list[MemoryEvent]:
    """`add` gives none: its span has the conversation, and not what Mem0 chose to keep of it.

    A change that an inner span reports again is left for the ledger to count once, since Mem0
    also changes records on its own, and then only the inner span shows it.
    """
    attributes = span.attributes

    def event(op: Op, **more: Any) -> MemoryEvent:
        return MemoryEvent(op, outcome, STORE, **more)

    match span.name.removeprefix("memory "):
        case "search" | "get_all":
            query = text(attributes.get("gen_ai.memory.search.query"))
            hits = _hits(attributes.get("gen_ai.output.messages"))
            reads = [_record(Op.READ, outcome, hit, "memory") for hit in hits if "id" in hit]
            return [event(Op.SEARCH, content=query), *([] if has_failed(span) else reads)]
        case "get":
            wanted = first_id(attributes, "db.operation.id")
            found = wanted and attributes.get("gen_ai.memory.operation.result_count")
            return [event(Op.SEARCH), *([event(Op.READ, record_id=wanted)] if found else [])]
        case "update" | "update_memory" if changed := first_id(attributes, "db.update.id"):
            return [event(Op.WRITE, record_id=changed)]
        case "delete_memory" if "db.delete.id" not in attributes:
            return []
        case "delete" | "delete_memory" | "delete_all" | "reset":
            return [event(Op.DELETE, record_id=first_id(attributes, "db.delete.id"))]
    return []


def _hits(response: Any) -> list[dict[str, Any]]:
    if whole := as_dict(response):
        return as_dicts(whole.get("results"))
    # A bare list from an older Mem0, or a response that a length limit cut short.
    return records(response.removeprefix('{"results":') if isinstance(response, str) else response)


def _record(op: Op, outcome: Outcome, record: dict[str, Any], content_key: str) -> MemoryEvent:
    subject = first_id(record, "user_id")
    return MemoryEvent(
        op,
        outcome,
        STORE,
        record_id=first_id(record, "id"),
        content=text(record.get(content_key)),
        subject=subject,
        scope=Scope.AGENT if not subject and first_id(record, "agent_id") else Scope.USER,
        score=number(record.get("score")) if op == Op.READ else None,
    )


def _mem0_points(source: Any) -> Iterator[dict[str, Any]]:
    """Mem0's payloads, each with its point's id, from Python's repr. Nothing in it is run."""
    if not (isinstance(source, str) and "'hash'" in source):
        return
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for node in tree.elts if isinstance(tree, ast.List) else [tree]:
        point = _fields(node)
        fields = _fields(point.get("payload") or point.get("metadata"))
        payload = {key: _constant(value) for key, value in fields.items()}
        is_mem0s = payload.keys() >= _MEM0_KEYS and payload.keys() & _OWNERS
        if is_mem0s and isinstance(payload["data"], str):
            yield payload | {"id": _constant(point.get("id"))}


def _fields(node: ast.expr | None) -> dict[Any, ast.expr]:
    match node:
        case ast.Call():
            return {keyword.arg: keyword.value for keyword in node.keywords}
        case ast.Dict():
            return dict(zip(map(_constant, node.keys), node.values, strict=True))
    return {}


def _constant(node: ast.expr | None) -> str | None:
    match node:
        case ast.Constant(value=str(value)):
            return value
        case ast.Constant(value=int(whole)) if whole.bit_length() <= 128:
            return str(whole)
    return None
