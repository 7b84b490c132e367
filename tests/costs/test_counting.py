"""Each model call's tokens count once, whichever library reports them."""

import json
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from memoryadmin.traces.dialects.usage import tokens_of
from memoryadmin.traces.spans import Span
from tests.captures import needs_captures, replay
from tests.costs.calls import tokens, usage
from tests.spans import Run, key_values


def span_with(attributes):
    return Span("1" * 32, "2" * 16, "", "call", "shop", 1, 2, False, attributes)


def langfuse(**details):
    return {
        "langfuse.observation.usage_details": json.dumps(details),
        "langfuse.observation.model.name": "m",
    }


@pytest.mark.parametrize(
    "attributes",
    [
        usage(100, 20, "m"),
        usage("100", 20.0, "asked", gen_ai__response__model="m"),
        usage(
            None, None, "m", gen_ai__usage__prompt_tokens=100, gen_ai__usage__completion_tokens=20
        ),
        {"llm.token_count.prompt": 100, "llm.token_count.completion": 20, "llm.model_name": "m"},
        {"ai.usage.promptTokens": 100, "ai.usage.completionTokens": 20, "ai.model.id": "m"},
        {"ai.usage.inputTokens": 100, "ai.usage.outputTokens": 20, "ai.response.model": "m"},
        {
            "mlflow.chat.tokenUsage": '{"input_tokens": 100, "output_tokens": 20}',
            "mlflow.llm.model": '"m"',
        },
        langfuse(input=60, input_cached_tokens=40, output=5, output_reasoning=15, total=120),
        langfuse(prompt_tokens=100, completion_tokens=20, prompt_tokens_details={"cached": 40}),
    ],
)
def test_each_dialects_counts_are_read(attributes):
    assert tokens_of(span_with(attributes))[:3] == (100, 20, "m")


@pytest.mark.parametrize("count", [-5, 0, True, "many", "9" * 5000, 2**62, float("nan"), [1], {}])
def test_a_count_that_makes_no_sense_is_ignored(count):
    assert tokens_of(span_with(usage(count, count))) is None
    assert tokens_of(span_with(langfuse(input=count))) is None


@needs_captures
@pytest.mark.parametrize(
    ("name", "calls", "extractions"),
    [
        ("adk-native-legacy", 25, 0),  # one span within another
        ("agent-framework-native", 32, 0),  # the agent's span adds them up
        ("anthropic-openllmetry", 43, 0),  # two spans side by side
        ("mem0-openlit", 24, 6),
    ],
)
def test_a_recorded_run_counts_each_call_once(exporter, worker, spent, name, calls, extractions):
    replay(name, exporter, worker)
    total = spent(days=3650)["total"]  # each scripted answer has 20 tokens
    assert total["output_tokens"] == 20 * calls
    assert total["extraction_output_tokens"] == 20 * extractions


def test_mlflows_two_forms_of_one_run_give_the_same_counts(exporter, spent):
    totals = []
    for name in ("mlflow-genai", "mlflow-openai"):
        body = (Path(__file__).parents[1] / "traces/recorded" / f"{name}.json.gz").read_bytes()
        zipped = {"content-encoding": "gzip", "authorization": f"Bearer {exporter.token}"}
        exporter.client.post("/v1/traces", body, "application/json", headers=zipped)
        totals.append(tokens(spent(days=3650)["by_model"])["m"])
    assert totals[1] == tuple(2 * count for count in totals[0])


def test_an_agents_sum_counts_only_until_its_calls_arrive(spent):
    run = Run(attributes=usage(300, 30, gen_ai__operation__name="invoke_agent"))
    run.span("chat", usage(100, 10, model=None))
    run.span("chat", usage(200, 20, model=None))
    assert tokens(spent(run.root)["by_model"]) == {"gpt-4o": (300, 30)}
    assert tokens(spent(*run.children)["by_model"]) == {"gpt-4o": (300, 30)}
    assert tokens(spent(run)["by_model"]) == {"gpt-4o": (300, 30)}


def test_a_tools_own_call_does_not_hide_the_agents_count(spent):
    run = Run(attributes=usage(300, 30, gen_ai__operation__name="invoke_agent"))
    tool = run.calls("look_up", {}, "Found").spans[-1]
    run.span("embed", usage(7, 0, "small", gen_ai__operation__name="embeddings"), parent=tool)
    assert tokens(spent(run)["by_model"]) == {"gpt-4o": (300, 30), "small": (7, 0)}


@pytest.mark.parametrize(("libraries", "counted"), [(("a", "b"), 100), (("a", "a"), 200)])
def test_equal_spans_at_one_time_are_one_call_only_if_two_libraries_made_them(
    exporter, spent, libraries, counted
):
    run = Run()
    first, second = run.span("chat", usage(100, 10)), run.span("chat", usage(100, 10))
    second.start_time_unix_nano = first.start_time_unix_nano + 1
    scopes = [
        {"scope": {"name": name}, "spans": [span]}
        for name, span in zip(libraries, (first, second), strict=True)
    ]
    body = ExportTraceServiceRequest(resource_spans=[{"scope_spans": scopes}]).SerializeToString()
    exporter.client.post("/v1/traces", body, "application/x-protobuf")
    assert spent()["total"]["input_tokens"] == counted


def test_many_parallel_calls_that_two_libraries_report_count_once(exporter, spent):
    run, calls = Run(), [usage(100, 10, gen_ai__response__id=f"r{n}") for n in range(120)]
    scopes = [{"scope": {"name": n}, "spans": [run.span("chat", c) for c in calls]} for n in "ab"]
    body = ExportTraceServiceRequest(resource_spans=[{"scope_spans": scopes}]).SerializeToString()
    exporter.client.post("/v1/traces", body, "application/x-protobuf")
    assert spent()["total"]["output_tokens"] == 1200


def test_two_calls_count_twice_though_a_server_gives_them_one_id(spent):
    run = Run()
    run.span("chat", usage(100, 10, gen_ai__response__id="chatcmpl-1"))
    run.span("chat", usage(150, 10, gen_ai__response__id="chatcmpl-1"))
    assert spent(run)["total"]["input_tokens"] == 250


def test_a_log_record_that_repeats_its_spans_counts_adds_nothing(exporter, spent):
    run = Run()
    call = run.span("chat", usage(100, 10))
    record = {
        "trace_id": run.trace_id,
        "span_id": call.span_id,
        "time_unix_nano": call.end_time_unix_nano,
        "event_name": "gen_ai.client.inference.operation.details",
        "attributes": key_values(usage(100, 10)),
    }
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [record]}]}])
    exporter.client.post("/v1/logs", logs.SerializeToString(), "application/x-protobuf")
    assert tokens(spent()["by_model"]) == {"gpt-4o": (100, 10)}
    assert tokens(spent(run)["by_model"]) == {"gpt-4o": (100, 10)}


def test_an_evaluators_later_call_beneath_a_call_is_another_call(spent):
    run = Run()
    call = run.span("chat", usage(1000, 200))
    run.now += 10**10
    run.span("chat judge", usage(50, 1, model="gpt-4o-mini"), parent=call)
    assert tokens(spent(run)["by_model"]) == {"gpt-4o": (1000, 200), "gpt-4o-mini": (50, 1)}


def test_an_embedding_does_not_replace_its_agents_total(spent):
    run = Run(attributes={"gen_ai.usage.input_tokens": 3000, "gen_ai.usage.output_tokens": 500})
    run.span("embeddings", {"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 8})
    total = spent(run)["total"]
    assert (total["input_tokens"], total["output_tokens"]) == (3008, 500)


@pytest.mark.parametrize(
    ("memory", "prompt", "expected"),
    [
        ("Is vegan", "Be brief.", 0),
        ("Is vegan", "Known: is vegan.", 2),
        ("每天早上都喜欢喝绿茶和咖啡", "Be brief.", 0),
        ("每天早上都喜欢喝热的绿茶", json.dumps(["每天早上都喜欢喝热的绿茶"]), 3),
        ("The user said that they like tea", "The user said that they like figs", 0),
        ('{"home": "12 Elm Street, Leeds", "diet": "Vegetarian"}', "To 12 Elm Street, Leeds", 5),
    ],
)
def test_only_what_a_prompt_has_of_a_memory_is_counted(spent, memory, prompt, expected):
    run = Run().recalls("m", memory)
    run.chats(("system", prompt), ("user", "Hi"), attributes=usage(100, 10))
    assert spent(run)["total"]["memory_tokens"] == expected
