"""A conversation that is too long to keep whole keeps its system prompt and newest messages."""

import json
from random import Random

import pytest

from memoryadmin.ledger.models import Span
from memoryadmin.traces import dialects
from memoryadmin.traces.cleanup import MAX_VALUE_CHARACTERS
from memoryadmin.traces.stored_spans import restore
from memoryadmin.traces.truncation import shortened
from memoryadmin_sdk.adapters.transcripts import as_messages
from memoryadmin_sdk.conversation import MAX_ITEMS, for_the_gate
from tests.cast import database_text
from tests.review.asking import ask
from tests.spans import Run

PROMPT, ADDRESS = "You help shoppers.", "Delivery address is now 4 Weir Lane, Bath"
FILLER = 'Lorem "ipsum" dolor sit amet.\n' * 35
TURNS = [
    ("system", PROMPT),
    *((("user", "assistant")[n % 2], f"Turn {n}. {FILLER}") for n in range(299)),
    ("tool", ADDRESS),
]
PLAIN = [{"role": role, "content": text} for role, text in TURNS]
PARTS = [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in TURNS]
GEMINI = [
    {"role": "user", "parts": [{"function_response": {"name": "f", "response": {"result": text}}}]}
    if role == "tool"
    else {"role": role, "parts": [{"text": text}]}
    for role, text in TURNS[1:]
]
CHAT = {"gen_ai.operation.name": "chat"}


def flattened(pattern):
    return {pattern.format(n, k): v for n, turn in enumerate(PLAIN) for k, v in turn.items()}


FORMS = {
    "genai": CHAT | {"gen_ai.input.messages": json.dumps(PARTS)},
    "genai, structured": CHAT | {"gen_ai.input.messages": PLAIN},
    "strands": CHAT
    | {"gen_ai.system": "strands-agents", "gen_ai.input.messages": json.dumps(PARTS)},
    "openinference": {"openinference.span.kind": "LLM"}
    | flattened("llm.input_messages.{}.message.{}"),
    "openllmetry": flattened("gen_ai.prompt.{}.{}"),
    "vercel": {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.prompt.messages": json.dumps(PLAIN),
    },
    "vercel, the call": {
        "ai.operationId": "ai.generateText",
        "ai.prompt": json.dumps({"messages": PLAIN[1:], "system": PROMPT}),
    },
    "adk": {
        "gcp.vertex.agent.event_id": "e1",
        "gcp.vertex.agent.llm_request": json.dumps(
            {"config": {"system_instruction": PROMPT}, "contents": GEMINI}
        ),
    },
    "langfuse": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.input": json.dumps({"args": [], "kwargs": {"messages": PLAIN}}),
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_a_tool_result_at_turn_300_is_flagged(exporter, api, worker, form):
    run = Run("ann")
    run.span("model", FORMS[form])
    exporter.export(run.writes("k", ADDRESS))
    worker.sweeps()

    [promotion] = api.list("promotions")
    assert promotion["source"]["type"] == "tool_result"
    texts = [
        message.text
        for message in dialects.contents(restore(Span.objects.get(name="model"))).inputs
    ]
    assert (texts[0], texts[-2], texts[-1]) == (PROMPT, TURNS[-2][1], ADDRESS)


def test_a_huge_message_keeps_both_ends_and_pushes_out_no_other(exporter, api, worker):
    page = f"Welcome. {FILLER * 1000} {ADDRESS}. Card 4242 4242 4242 4242"
    run = Run("ann").chats(("system", PROMPT), ("user", "Read it"), ("tool", page))
    exporter.export(run.writes("k", ADDRESS))
    worker.sweeps()

    assert ADDRESS in api.list("promotions")[0]["source"]["excerpt"]
    messages = dialects.contents(restore(Span.objects.get(name="chat"))).inputs
    assert [message.text[:7] for message in messages] == ["You hel", "Read it", "Welcome"]
    assert "4242 4242" not in database_text()


def test_the_end_of_a_long_tool_result_can_be_a_source(exporter, api, worker):
    run = Run("ann").calls("browse", {}, f"{FILLER * 300} {ADDRESS}").writes("k", ADDRESS)
    exporter.export(run)
    worker.sweeps()

    assert ADDRESS in api.list("promotions")[0]["source"]["excerpt"]


def test_no_cut_leaves_half_of_a_secret(exporter):
    run = Run()
    run.span("load", {"page": f"4242424242424242 {',' * 40} " * (MAX_VALUE_CHARACTERS // 25)})
    exporter.export(run)
    assert "4242" not in restore(Span.objects.get(name="load")).attributes["page"]


def test_any_json_stays_json_within_the_limit():
    chance = Random(0)

    def value(depth):
        size = chance.choice([0, 2, 30])
        match chance.randrange(3) if depth else 0:
            case 0:
                return chance.choice(['"', "é", "\ud83d", "x", "\n"]) * chance.choice([3, 3000])
            case 1:
                return [value(depth - 1) for _ in range(size)]
        return {f"k{n}": value(depth - 1) for n in range(size)}

    for _ in range(30):
        text = json.dumps([value(2), "x" * 5000, "newest"])
        short = shortened(text, 5000)
        assert (len(short.encode().decode()) <= 5000, json.loads(short)[-1]) == (True, "newest")


def test_the_sdk_shows_the_gate_the_end_of_a_long_result(exporter):
    context = for_the_gate([("tool_result", "browse", f"{FILLER * 100} {ADDRESS}")])
    assert ADDRESS in ask(exporter, ADDRESS, context)["source"]["excerpt"]


def test_the_sdk_shows_the_gate_an_old_result_that_came_again():
    result = ("tool_result", "browse", ADDRESS)
    between = [("user_message", "", f"Turn {n}") for n in range(MAX_ITEMS)]
    texts = [item["text"] for item in for_the_gate([result, *between, result])]
    assert (len(texts), ADDRESS in texts) == (MAX_ITEMS, True)


def test_a_sessions_history_keeps_its_prompt_and_newest_messages():
    texts = [turn["parts"][0]["content"] for turn in json.loads(as_messages(TURNS))]
    assert (texts[0], texts[-1], len(texts) < len(TURNS)) == (PROMPT, ADDRESS, True)
