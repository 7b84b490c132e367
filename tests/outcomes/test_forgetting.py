"""Erasure, expiry and a person's copy cover their runs' outcomes."""

import json
import time
from datetime import timedelta

import pytest
import time_machine

from memoryadmin.ledger.models import Span
from tests.cast import database_text
from tests.outcomes.scenes import evaluated, log, outcomes, rate, result, turn
from tests.privacy.asking import request_deletion, request_of


def settled(api, worker, request):
    for _ in range(3):
        worker.sweeps()
    assert api.get(f"privacy-requests/{request}")["state"] == "completed"
    return request


def test_an_erasure_takes_the_persons_outcomes_and_keeps_later_ones_out(
    transactional_db, analysed, exporter, api, worker
):
    first = evaluated(turn(hours_ago=2), "check", label="fail", explanation="canary one")
    analysed(first, turn("No, I moved to Canary Wharf"), bobs := turn(user="bob"))
    rate(exporter, first, good=False, comment="canary two")
    rate(exporter, bobs, good=True)
    unanalysed = turn()
    rate(exporter, unanalysed, good=False, comment="canary three")
    exporter.export(unanalysed)

    settled(api, worker, request_deletion(api, "ann"))

    assert "erased" in rate(exporter, first, good=False, comment="canary", expect=409)["detail"]
    assert outcomes(api, "trace_id") == [(bobs.trace_id.hex(),)]
    assert "canary" not in database_text()


def test_early_feedback_goes_when_its_run_proves_to_be_an_erased_persons(
    transactional_db, analysed, exporter, api, worker
):
    late = turn()
    analysed(turn())
    rate(exporter, late, good=False, comment="canary")
    settled(api, worker, request_deletion(api, "ann"))
    analysed(late)
    assert "canary" not in database_text()


def test_words_expire_with_the_spans_and_figures_with_the_history(
    analysed, exporter, api, worker, reviewer
):
    analysed(run := turn(hours_ago=2), turn("No, I moved to Faro"))
    rate(exporter, run, good=False, comment="canary")
    rate(exporter, turn(), "never_sent", good=True, comment="canary")
    with time_machine.travel(timedelta(days=31)):
        worker.sweeps()
        rate(exporter, run, "late", good=True, comment="canary")
    assert outcomes(api, "name") == [("late",), ("never_sent",), ("thumbs",)]
    assert not any(words in database_text() for words in ("canary", "moved to faro"))
    assert "bad thumbs" in reviewer.reads(f"/traces/{run.trace_id.hex()}")
    with time_machine.travel(timedelta(days=400)):
        worker.sweeps()
    assert api.list("outcomes") == []


def test_a_copy_has_the_feedback_on_the_persons_runs_and_nothing_of_others(
    analysed, exporter, api, worker
):
    analysed(run := turn(hours_ago=2), turn("No, I moved"), others := turn(user="bob-77"))
    rate(exporter, run, good=False, comment="Wrong house")
    rate(api, run, "audit", score=2, scale={"worst": 1, "best": 5}, comment="Meant for bob-77")
    rate(exporter, others, good=True, comment="canary")
    request = settled(api, worker, request_of(api, "access", "ann"))

    as_json, as_html = (
        api.client.get(f"/api/v1/privacy-requests/{request}/export", {"as": form}).text
        for form in ("json", "html")
    )
    assert [(e["name"], e["good"], e["comment"]) for e in json.loads(as_json)["feedback"]] == [
        ("correction", False, "No, I moved"),
        ("thumbs", False, "Wrong house"),
        ("audit", False, None),
    ]
    assert "Wrong house" in as_html and "You seemed to correct the assistant" in as_html
    assert not any(secret in as_json + as_html for secret in ("canary", "bob-77"))


def evaluate_now(exporter, run):
    told = result("check", label="fail", explanation="About the canary")
    ids = {"trace_id": run.trace_id, "span_id": run.spans[-1].span_id}
    log(exporter, **ids, time_unix_nano=time.time_ns(), attributes=told)


@pytest.mark.parametrize("days", [29, 31])
def test_a_late_evaluation_keeps_its_score_and_no_text_for_longer(
    analysed, exporter, api, worker, days
):
    analysed(run := turn("My canary is ill"))
    with time_machine.travel(timedelta(days=days)):
        worker.sweeps()
        evaluate_now(exporter, run)
        worker.sweeps()
    with time_machine.travel(timedelta(days=32)):
        worker.sweeps()
        assert outcomes(api, "name", "label", "comment") == [("check", "fail", "")]
    assert not Span.objects.exists()
