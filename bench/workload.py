"""One endless, seeded stream of six-span agent turns in the GenAI convention.

A turn depends only on its number, so any stretch can be made without those before it.
"""

import itertools
import json
import random
import time
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from bench.vocabulary import sentence
from tests.spans import DAY, key_values, request_of

SPANS_A_TURN = 6
SPANS_A_REQUEST = 512
USERS = 1000
HEADERS = {"Content-Type": "application/x-protobuf"}

_STEP_NS = 20_000_000
# Recent, so that nothing expires, and past, so that no clock is corrected.
_EPOCH_NS = (time.time_ns() // DAY - 1) * DAY
_UPDATE_EVERY = 4
_TOOLS = ("look_up_order", "search_catalogue", "check_calendar", "fetch_page")
_INSTRUCTIONS = (
    "You are the assistant of an online shop. Answer briefly and politely, use the tools for "
    "anything about orders or deliveries, never guess a price, and remember what the customer "
    "tells you about their preferences."
)

Attributes = dict[str, Any]


def requests(spans: int, start: int = 0) -> Iterator[bytes]:
    """OTLP requests with `spans` spans of the stream, from span number `start`.

    As with a real exporter, a turn can straddle two requests.
    """
    first_turn, skipped = divmod(start, SPANS_A_TURN)
    stream = itertools.chain.from_iterable(map(_turn, itertools.count(first_turn)))
    stretch = itertools.islice(stream, skipped, skipped + spans)
    while batch := list(itertools.islice(stretch, SPANS_A_REQUEST)):
        yield request_of(batch, "assistant").SerializeToString()


def _turn(number: int) -> list[Span]:
    rng = random.Random(number)
    trace_id, root_id = rng.randbytes(16), rng.randbytes(8)
    began = _EPOCH_NS + number * SPANS_A_TURN * _STEP_NS
    root, *children = _steps(rng, *divmod(number, USERS))

    def span(attributes: Attributes, start: int, end: int, **ids: bytes) -> Span:
        target = attributes.get("gen_ai.tool.name") or attributes.get("gen_ai.request.model", "")
        return Span(
            trace_id=trace_id,
            name=f"{attributes['gen_ai.operation.name']} {target}".strip(),
            start_time_unix_nano=began + start * _STEP_NS,
            end_time_unix_nano=began + end * _STEP_NS,
            attributes=key_values(attributes),
            **ids,
        )

    # The root ends last, so it is exported last.
    return [
        span(child, step, step + 1, span_id=rng.randbytes(8), parent_span_id=root_id)
        for step, child in enumerate(children, 1)
    ] + [span(root, 0, SPANS_A_TURN, span_id=root_id)]


def _steps(rng: random.Random, visit: int, user: int) -> list[Attributes]:
    written = _record(user, visit)
    question = f"{sentence(rng, 6, 16)} {written['content']}"
    tool, call_id = rng.choice(_TOOLS), f"call_{rng.randbytes(8).hex()}"
    arguments = {"query": sentence(rng, 2, 5), "order": rng.randrange(10**6)}
    result, answer = sentence(rng, 15, 45), sentence(rng, 12, 40)
    asked = _message("user", type="text", content=question)
    called = _message("assistant", type="tool_call", id=call_id, name=tool, arguments=arguments)
    returned = _message("tool", type="tool_call_response", id=call_id, response=result)
    answered = _message("assistant", type="text", content=answer)
    hits = [hit | {"score": round(rng.random(), 3)} for hit in _recalled(rng, user, visit)]
    return [
        {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "assistant",
            "gen_ai.conversation.id": f"thread-{user}-{visit // 3}",
            "user.id": f"user-{user}",
            "gen_ai.input.messages": json.dumps([asked]),
        },
        _memory("search_memory", hits) | {"gen_ai.memory.query.text": sentence(rng, 3, 8)},
        _chat(rng, [asked], called),
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": result,
        },
        _chat(rng, [returned], answered),
        _memory("upsert_memory", [written]),
    ]


def _is_update(visit: int) -> bool:
    return visit % _UPDATE_EVERY == _UPDATE_EVERY - 1


def _record(user: int, visit: int) -> Attributes:
    """What the user's visit writes. An update rewrites the memory of the visit before."""
    content = sentence(random.Random(f"{user}/{visit}"), 6, 14)
    return {"id": f"mem-{user}-{visit - _is_update(visit)}", "content": content}


def _recalled(rng: random.Random, user: int, visit: int) -> list[Attributes]:
    current = [v for v in range(visit) if v + 1 == visit or not _is_update(v + 1)]
    return [_record(user, v) for v in rng.sample(current, min(3, len(current)))]


def _message(role: str, **part: Any) -> Attributes:
    return {"role": role, "parts": [part]}


def _memory(operation: str, records: list[Attributes]) -> Attributes:
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.memory.store.id": "notes",
        "gen_ai.memory.records": json.dumps(records),
    }


def _chat(rng: random.Random, inputs: list[Attributes], output: Attributes) -> Attributes:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.response.id": f"chatcmpl-{rng.randbytes(12).hex()}",
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": _INSTRUCTIONS}]),
        "gen_ai.usage.input_tokens": rng.randint(200, 2000),
        "gen_ai.usage.output_tokens": rng.randint(20, 300),
        "gen_ai.input.messages": json.dumps(inputs),
        "gen_ai.output.messages": json.dumps([output]),
    }
