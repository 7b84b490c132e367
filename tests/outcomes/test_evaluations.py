"""OpenTelemetry's `gen_ai.evaluation.result`, in each form that it is sent in."""

import time

import pytest

from tests.outcomes.scenes import EVENT, evaluated, log, outcomes, result, turn
from tests.spans import Run


@pytest.mark.parametrize("is_early", [False, True])
def test_a_log_record_rates_its_run_once_and_does_not_lengthen_it(
    analysed, exporter, worker, api, project, reviewer, is_early
):
    run = turn()
    call = run.spans[-1]
    if not is_early:
        analysed(run)
    told = result("Relevance", 1.0, "fail", "It ignored 4111 1111 1111 1111.")
    now = time.time_ns()
    for _ in range(2):
        log(
            exporter,
            trace_id=run.trace_id,
            span_id=call.span_id,
            time_unix_nano=now,
            attributes=told,
        )
        worker.sweeps()
    analysed(run)

    assert outcomes(api, "name", "good", "span_id", "comment") == [
        ("Relevance", False, call.span_id.hex(), "It ignored [masked card number].")
    ]
    trace = project.traces.get()
    assert (trace.ended_at - trace.started_at).total_seconds() < 1
    assert "bad Relevance fail 1" in reviewer.reads(f"/traces/{trace.otel_id}")


def test_only_labels_that_say_good_or_bad_count(analysed, api):
    expected = {
        **dict.fromkeys(("pass", "PASSED", "thumbs_up", "Non-Toxic", "relevant"), True),
        **dict.fromkeys(("fail", "not_relevant", "incorrect", "hallucinated", "unsafe"), False),
        **dict.fromkeys(("yes", "true", "positive", "high")),
    }
    analysed(*(evaluated(turn(), "check", label=label) for label in expected))
    assert dict(outcomes(api, "label", "good")) == expected


def test_a_bare_score_is_kept_and_shown_but_not_counted(analysed, api, reviewer):
    analysed(run := evaluated(evaluated(turn(), "toxicity", 0.9), "Relevance", 3))
    assert outcomes(api, "score", "good") == [(0.9, None), (3, None)]
    shown = reviewer.reads(f"/traces/{run.trace_id.hex()}")
    assert "not counted toxicity 0.9" in shown and "counts once its scale is set" in shown


def test_an_evaluation_with_no_name_or_no_result_is_no_outcome(analysed, api):
    analysed(evaluated(turn(), "Relevance"), evaluated(turn(), None, 1), evaluated(turn(), [], {}))
    assert api.list("outcomes") == []


def test_a_spans_own_attributes_may_be_the_evaluation(analysed, api):
    run = turn()
    run.span(EVENT, {}).attributes.extend(result("Relevance", label="pass"))
    analysed(run)
    assert outcomes(api, "good", "span_id") == [(True, run.root.span_id.hex())]


def test_a_vote_in_a_trace_of_its_own_rates_the_run_that_it_links_to(analysed, api):
    run, vote = turn(), Run(None)
    span = vote.span("POST /vote", {})
    span.links.add(trace_id=run.trace_id, span_id=run.spans[-1].span_id)
    analysed(evaluated(vote, "UserSatisfaction", label="thumbs_down"), service="website")
    analysed(run)
    assert outcomes(api, "trace_id", "good") == [(run.trace_id.hex(), False)]
    assert api.get(f"traces/{run.trace_id.hex()}")["service"] == "shop"


def test_a_model_call_that_links_elsewhere_keeps_its_evaluation(analysed, api):
    run = evaluated(turn(), "Relevance", label="pass")
    run.spans[-1].links.add(trace_id=b"x" * 16, span_id=b"y" * 8)
    analysed(run)
    assert outcomes(api, "trace_id") == [(run.trace_id.hex(),)]


def test_the_sender_of_a_record_with_no_trace_id_is_told(exporter):
    answer = log(exporter, time_unix_nano=time.time_ns(), attributes=result("Relevance", 1))
    assert answer.rejected_log_records == 1
    assert "must carry the trace id" in answer.error_message
