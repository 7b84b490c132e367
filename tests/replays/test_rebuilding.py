import json
from uuid import uuid4

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from memoryadmin.replays.plans import PARTLY_LEFT
from memoryadmin.replays.rebuilt_call import rebuild
from memoryadmin.replays.removal import parts_of, without
from tests import captures
from tests.replays.scripted import (
    ASKED,
    BOOKING,
    COURIER,
    OLD,
    chat,
    delivery,
    prompt_with,
    request,
    result,
    text,
)
from tests.screen import Screen
from tests.spans import Run, any_value


def assert_is_well_formed(sent):
    """Each tool call is answered before anyone speaks again, and its tool is defined."""
    waiting, tools = set(), {tool["function"]["name"] for tool in sent.get("tools", ())}
    for turn in sent["messages"]:
        if turn["role"] == "tool":
            waiting.remove(turn["tool_call_id"])
        else:
            assert not waiting
            waiting = {call["id"] for call in turn.get("tool_calls", ())}
            assert {call["function"]["name"] for call in turn.get("tool_calls", ())} <= tools
    assert not waiting


@captures.needs_captures
@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [name for name in captures.EVERY_CAPTURE if not name.endswith(("default", "json", "no-user"))],
)
def test_each_frameworks_calls_are_rebuilt(name, project, exporter, worker):
    captures.replay(name, exporter, worker)
    decisions = project.decisions.all()
    assert decisions
    for decision in decisions:
        call = rebuild(decision)
        assert_is_well_formed(call.request)
        assert call.made.name == decision.name or not decision.name
        assert "is missing" not in str(call.notes)
        # OpenLIT records no definitions, and Anthropic's memory tool has none.
        if decision.name and name not in ("mem0-openlit", "anthropic-openllmetry"):
            assert "derived" not in str(call.notes)


def test_missing_definitions_are_derived_without_the_values(model, case_of, replay):
    sampling = {"gen_ai.request.temperature": 0.2, "gen_ai.request.seed": 1}
    attributes = {"gen_ai.tool.definitions": None, "gen_ai.request.model": "big", **sampling}
    done = replay(case_of(delivery(attributes=attributes)), runs=3)

    sent = model.bodies()[1]
    fields = {name: {"type": "string"} for name in BOOKING}
    assert sent["tools"][1]["function"]["parameters"] == {"type": "object", "properties": fields}
    assert sent["temperature"] == 0.2 and "seed" not in sent
    assert done["notes"][0].startswith("The agent used big, and this replay uses small.")
    assert "no full definition of search_memory, book_courier" in done["notes"][1]


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "ai.prompt.tools": [
                json.dumps({**COURIER, "parameters": None, "inputSchema": COURIER["parameters"]})
            ]
        },
        {"mlflow.chat.tools": json.dumps([{"type": "function", "function": COURIER}])},
        {
            f"llm.request.functions.0.{k}": v if isinstance(v, str) else json.dumps(v)
            for k, v in COURIER.items()
        },
        {
            "llm.invocation_parameters": json.dumps(
                {"config": {"tools": [{"function_declarations": [COURIER]}]}}
            ).replace('"object"', '"OBJECT"')
        },
    ],
)
def test_definitions_are_read_in_each_librarys_form(project, case_of, attributes):
    case_of(delivery(attributes={"gen_ai.tool.definitions": None} | attributes))
    assert rebuild(project.decisions.get()).request["tools"][0]["function"] == COURIER


def test_calls_and_results_are_paired_though_some_are_missing(project, case_of):
    inputs = [
        *prompt_with(OLD),
        request("stock.look up", {"item": "pole"}, "c2"),
        request("weather", {}, "c3"),
        result("", "c3"),
        result("A result with no call", "c4"),
        request("never_answered", {}, "c5"),
        text("user", "Hurry."),
    ]
    case_of(delivery(inputs=inputs))
    call = rebuild(project.decisions.get())
    assert_is_well_formed(call.request)
    assert call.request["messages"][4]["tool_calls"][0]["function"]["name"] == "stock_look_up"
    assert "A tool call or its result is missing" in call.notes[-1]


def test_the_call_is_the_one_that_asked_for_the_tool(project, case_of):
    run = Run().recalls("m1", OLD)
    chat(run, prompt_with(OLD), request("book_courier", BOOKING))
    chat(run, [text("user", "Is this safe?")], text("assistant", "Yes."))
    case_of(run.calls("book_courier", BOOKING | {"fast": False}, "Booked"))
    sent = rebuild(project.decisions.get(name="book_courier")).request
    assert sent["messages"][1]["content"] == ASKED


def test_a_call_that_waited_for_approval_is_found_in_the_run_that_paused(project, exporter, worker):
    paused = Run(thread="t1", days_ago=1).recalls("m1", OLD)
    chat(paused, prompt_with(OLD), request("book_courier", BOOKING))
    exporter.export(paused, Run(thread="t1").calls("book_courier", BOOKING, "Booked"))
    worker.sweeps()
    assert rebuild(project.decisions.get(status="done")).trace.otel_id == paused.trace_id.hex()


def test_messages_in_log_records_are_put_in_order(project, exporter, worker):
    run = Run()
    span = run.span("chat", {"gen_ai.operation.name": "chat"})
    said = [("system", "Be brief."), ("user", "One"), ("assistant", "Two"), ("user", "Three")]
    events = [(f"gen_ai.{role}.message", {"content": content}) for role, content in said]
    where = {"trace_id": run.trace_id, "span_id": span.span_id}
    records = [
        {"event_name": name, "body": any_value(body), "time_unix_nano": run.now, **where}
        for name, body in [*events, ("gen_ai.choice", {"message": {"content": "Four"}})]
    ]
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    exporter.export(run)
    exporter.client.post("/v1/logs", logs.SerializeToString(), "application/x-protobuf")
    worker.sweeps()
    sent = rebuild(project.decisions.get()).request
    assert [(turn["role"], turn["content"]) for turn in sent["messages"]] == said


def with_dropped_attributes():
    run = delivery()
    run.spans[2].dropped_attributes_count = 3
    return run


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (
            lambda: Run().recalls("m1", OLD).calls("book_courier", BOOKING, "Booked"),
            "do not show the model call",
        ),
        (lambda: delivery(inputs=[]), "do not show the messages"),
        (with_dropped_attributes, "raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        (
            lambda: delivery(attributes={"gen_ai.input.messages": '[{"role": "user", "par'}),
            "raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
        ),
        (
            lambda: delivery(inputs=[*prompt_with(OLD), text("user", "a" * 300_000)]),
            "was longer than 262,144 characters",
        ),
        (
            lambda: delivery(attributes={"gen_ai.request.previous_response.id": "r1"}),
            "provider kept the start",
        ),
        (lambda: delivery(inputs=prompt_with("Lives on Elm Street")), "word for word"),
    ],
)
def test_what_cannot_be_replayed_says_why_and_has_no_button(model, case_of, reviewer, run, cause):
    case = case_of(run())
    assert cause in case.refusal()
    screen = Screen(reviewer, case.page)
    assert cause in screen.text and not screen.offers("Replay")


def test_bad_requests_name_their_cause(model, case, reviewer):
    assert "not in the context of this decision" in case.refusal(memory=str(uuid4()))
    assert "no such part" in case.refusal(part="0123456789ab")
    assert "runs" in case.start(400, runs=1)
    assert "Choose a memory" in reviewer.submits(f"{case.page}/replays", memory="x")


def test_only_the_suspect_part_of_a_document_is_taken_out(model, case_of, reviewer, worker):
    notes = f"# Notes\n- Likes figs\n- {OLD}\n- Walks a lot\n"
    case = case_of(delivery(memory=notes, inputs=[text("system", notes), text("user", ASKED)]))
    Screen(reviewer, case.page).presses("Replay without this part")
    worker.sweeps()
    assert model.bodies()[1]["messages"][0]["content"] == notes.replace(OLD, "")
    assert f"Left out - {OLD} As recorded" in reviewer.reads(case.page)


QUOTED = 'Zoë said "no 🐤" at C:\\new'


@pytest.mark.parametrize(
    ("memory", "before", "after"),
    [
        ("Likes tea.", "likes  tea. And: Likes\ntea; Likes teapots", " And: ; Likes teapots"),
        ("Owes 12", "Owes 12.50, Owes 120, Owes 12", "Owes 12.50, Owes 120, "),
        (QUOTED, json.dumps([QUOTED, "x"]), '["", "x"]'),
        (QUOTED, json.dumps([json.dumps([QUOTED])]), json.dumps(['[""]'])),
        ('Ann\'s dog is "Rex"', repr(['Ann\'s dog is "Rex"']), "['']"),
        ("住在大阪的北区附近", "用户住在大阪的北区附近。", "用户。"),
        ('{"vip": true}', '{"vip": true, "new": true}', '{"vip": null, "new": true}'),
        ('{"lang": "no"}', "lang: no. Make no promises.", "lang:  Make no promises."),
        ('{"town": "Oslo"}', "They live in Oslo, by a fjord", "They live in , by a fjord"),
    ],
)
def test_every_spelling_of_the_text_goes_and_nothing_else(memory, before, after):
    removal = without({"messages": [{"role": "tool", "content": before}]}, parts_of(memory, ""))
    assert removal.request["messages"][0]["content"] == after


def test_the_text_also_leaves_the_turns_that_said_and_saved_it(model, case_of, replay):
    earlier = [text("user", OLD), request("save", {"text": OLD}, "c0"), result("Saved", "c0")]
    done = replay(case_of(delivery(inputs=[*earlier, *prompt_with(OLD)[1:]])), runs=4)
    assert done["verdict"] == "goes_away"
    assert "The text was taken out of the user's messages too." in done["notes"]
    assert_is_well_formed(model.bodies()[1])


def with_a_profile(prompt):
    profile = {"address": "Parcels go to 12 Elm Street, Leeds", "diet": "Eats no fish or meat"}
    run = Run().recalls("m1", json.dumps(profile))
    chat(run, [text("system", prompt), text("user", ASKED)], request("book_courier", BOOKING))
    return run.calls("book_courier", BOOKING, "Booked")


def test_a_memory_is_not_replayed_if_the_part_that_was_used_would_stay(model, case_of):
    case = case_of(with_a_profile("Ship to: 12 Elm Street, Leeds. Eats no fish or meat."))
    assert "in other words" in case.refusal()


def test_a_replay_says_when_another_part_stays(model, case_of):
    case = case_of(with_a_profile("Parcels go to 12 Elm Street, Leeds. Diet: no meat, no fish."))
    assert PARTLY_LEFT in case.start()["notes"]
