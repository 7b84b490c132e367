from contextlib import closing

import pytest
from opentelemetry.sdk.trace import TracerProvider

from memoryadmin.accounts.actions import create_project
from memoryadmin_sdk import Connection, feedback
from tests.cast import Key, database_text
from tests.outcomes.scenes import outcomes, rate, turn
from tests.ports import free_port
from tests.screen import Screen

STARS = {"worst": 1, "best": 5}


def test_an_agent_and_an_admin_give_feedback_and_only_the_admin_lists_it(
    project, analysed, exporter, api, reviewer
):
    analysed(run := turn())
    assert (
        rate(exporter, run, good=False, comment="<b>Wrong</b> house", expect=201)["good"] is False
    )
    rate(api, run, "stars", score=4, scale=STARS, expect=201)
    rate(Key(project, "privacy"), run, good=True, expect=403)

    assert outcomes(api, "name", "good") == [("stars", True), ("thumbs", False)]
    assert exporter.client.get("/api/v1/outcomes").status_code == 403
    assert Key(create_project("Other"), "admin").list("outcomes") == []
    for page in (f"/traces/{run.trace_id.hex()}", "/outcomes"):
        assert "bad thumbs Feedback. <b>Wrong</b> house" in reviewer.reads(page)


def test_a_retry_changes_nothing_and_a_change_of_mind_replaces(analysed, exporter, api):
    analysed(run := turn())
    first = rate(exporter, run, good=True, expect=201)
    assert rate(exporter, run, good=True, expect=200) == first
    rate(exporter, run, good=False, expect=200)
    assert outcomes(api, "id", "good") == [(first["id"], False)]
    assert [row["action"] for row in api.list("audit")].count("outcome.recorded") == 2


def test_feedback_may_come_before_its_run(analysed, exporter, api, worker, reviewer):
    run = turn()
    rate(exporter, run, good=True, expect=201)
    rate(exporter, run, good=False, expect=200)
    worker.sweeps()
    assert "have not arrived" in reviewer.reads(f"/traces/{run.trace_id.hex()}")

    analysed(run)
    assert outcomes(api, "good", trace_id=run.trace_id.hex().upper()) == [(False,)]
    trace = api.row.project.traces.get()
    assert (trace.name, trace.service) == ("invoke_agent", "shop")
    assert (trace.ended_at - trace.started_at).total_seconds() < 1


@pytest.mark.parametrize("is_early", [False, True])
def test_a_comment_is_masked(analysed, exporter, api, is_early):
    api.post("mask-patterns", {"label": "member", "regex": r"M-\d{4}"})
    run = turn()
    if not is_early:
        analysed(run)
    said = rate(exporter, run, good=False, comment="M-1234 paid by 4111 1111 1111 1111")["comment"]
    assert said == "[masked member] paid by [masked card number]"
    assert "4111 1111" not in database_text()


@pytest.mark.parametrize(
    ("told", "cause"),
    [
        ({}, "Give `good`"),
        ({"good": "perhaps"}, "valid boolean"),
        ({"good": True, "trace_id": "abc"}, "32 hex digits"),
        ({"good": True, "trace_id": "0" * 32}, "not all zeros"),
        ({"good": True, "name": ""}, "may not be blank"),
        ({"good": True, "comment": "x" * 2001}, "2000 characters"),
        ({"good": True, "scale": STARS}, "needs a `score`"),
        ({"score": 6, "scale": STARS}, "outside its scale, 1 to 5"),
        ({"score": 1, "scale": {"worst": 1, "best": 1}}, "must differ"),
        ({"score": "NaN"}, "valid number"),
        ({"score": True}, "valid number"),
        ({"goood": True}, "not a field"),
    ],
)
def test_bad_feedback_is_refused_with_the_cause(exporter, project, told, cause):
    body = {"trace_id": "ab" * 16, "name": "thumbs"} | told
    assert cause in str(exporter.post("outcomes", body, expect=400))
    assert not project.traces.exists()


def test_a_score_counts_only_once_its_scale_is_known(analysed, exporter, api, administrator):
    analysed(*(runs := [turn() for _ in range(4)]))
    for run, score in zip(runs, (0.1, 0.5, 0.9, 3), strict=True):
        rate(exporter, run, "toxicity", score=score)
    assert outcomes(api, "good", "reading") == [(None, "no_scale")] * 4

    page = Screen(administrator, "/outcomes/scales?name=toxicity")
    assert "must differ" in page.fills(worst="1", best="1").presses("Save").text
    page.fills(best="0").presses("Save")
    readings = [reading for _, reading in outcomes(api, "score", "reading")]
    assert readings == ["good", "middle", "bad", "off_scale"]
    assert api.list("outcomes/scales") == [{"name": "toxicity", "scale": {"worst": 1, "best": 0}}]

    page.presses("Remove")
    assert outcomes(api, "reading") == [("no_scale",)] * 4
    api.put("outcomes/scales", {"name": "toxicity", "scale": {"worst": 10, "best": 0}})
    assert outcomes(api, "good") == [(True,)] * 4
    api.put("outcomes/scales", {"name": "toxicity", "scale": None})
    assert api.list("outcomes/scales") == []


def test_the_sdk_rates_the_current_run_or_a_named_one_after_an_outage(
    transactional_db, live_server, analysed, exporter, api, worker, tmp_path
):
    def connect(url):
        return Connection(url, exporter.token, spool_dir=tmp_path, interval=None)

    analysed(earlier := turn())
    away = connect(f"http://127.0.0.1:{free_port()}")
    with TracerProvider().get_tracer("app").start_as_current_span("turn") as span:
        feedback("thumbs", good=True, connection=away)
        feedback("thumbs", good=False, comment="Wrong house", connection=away)
    feedback("stars", score=5, scale=(1, 5), trace_id=earlier.trace_id.hex(), connection=away)
    assert not away.flush(timeout=0)
    away.close()

    back = connect(live_server.url)
    assert back.flush()
    back.close()
    worker.sweeps()
    assert outcomes(api, "name", "trace_id", "good", "comment", "source") == [
        ("stars", earlier.trace_id.hex(), True, "", "feedback"),
        ("thumbs", f"{span.get_span_context().trace_id:032x}", False, "Wrong house", "feedback"),
    ]


@pytest.mark.parametrize(
    ("told", "cause"),
    [
        ({}, "Give `good`"),
        ({"good": "no"}, "True or False"),
        ({"score": float("nan")}, "must be a number"),
        ({"score": 9, "scale": (1, 5)}, "from 1 to 5"),
        ({"good": True, "trace_id": "abc"}, "32 hex digits"),
        ({"good": True}, "No trace is current"),
    ],
)
def test_the_sdk_names_what_is_wrong(told, cause, tmp_path):
    idle = Connection(f"http://127.0.0.1:{free_port()}", "key", spool_dir=tmp_path, interval=None)
    with closing(idle), pytest.raises(ValueError, match=cause):
        feedback("thumbs", **told, connection=idle)
