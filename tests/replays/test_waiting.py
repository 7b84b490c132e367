"""Rate limits, timeouts, killed workers and the budget."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.http import http_date

from memoryadmin.accounts.actions import create_project
from memoryadmin.replays import chat, outbox, tasks
from tests.cast import Key
from tests.replays.scripted import BOOKS, Case, Model, delivery, errors, fails, says
from tests.screen import Screen


@pytest.mark.parametrize("as_date", [False, True])
def test_nothing_is_sent_until_retry_after(model, case, worker, clock, reviewer, as_date):
    wait = http_date(timezone.now().timestamp() + 600) if as_date else 600
    model.first = [BOOKS, fails(429, {"Retry-After": wait})]
    case.start(runs=4)
    worker.sweeps()
    clock.shift(500)
    worker.sweeps()
    assert len(model.received) == 2
    assert "Its rate limit was reached. The next call is in 1 min" in reviewer.reads(case.page)

    clock.shift(101)
    worker.sweeps()
    assert (case.latest()["verdict"], errors(case.latest())) == ("goes_away", set())


def silence(handler):
    handler.server.closing.wait(5)


def half_an_answer(handler):
    handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"choices"')
    silence(handler)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (silence, "No answer came within 0.2 seconds."),
        (half_an_answer, "The answer was not complete within 0.2 seconds."),
        (fails(503), "The endpoint answered 503."),
    ],
)
def test_an_outage_is_tried_four_times(model, case, worker, clock, monkeypatch, reply, cause):
    monkeypatch.setattr(chat, "TIMEOUT_SECONDS", 0.2)
    model.script = lambda _: reply
    case.start()
    for _ in range(5):
        tasks.call()
        clock.shift(100)
    assert len(model.received) == 4
    assert case.latest()["verdict"] == "unclear"
    assert errors(case.latest()) == {f"{cause} The call was tried 4 times."}


def test_a_refusal_ends_the_replay_at_once(model, case, replay):
    model.first = [fails(400, type="exceed_context_size_error")]
    [error] = errors(replay(case))
    assert "too long for this model" in error and len(model.received) == 1


def test_a_killed_workers_call_is_made_again_and_its_late_answer_ignored(
    project, model, case, worker, clock, api
):
    case.start(runs=3)
    abandoned = outbox.claim(outbox.next_of_each_project()[project.pk])
    worker.sweeps()
    assert case.latest()["explanation"] == "5 of 6 runs are done."

    clock.shift(outbox.LEASE)
    worker.sweeps()
    outbox.settle(abandoned, chat.Reply("Too late", []))

    assert case.latest()["as_recorded"]["same"] == 3
    assert api.get("language-model")["spent_today"]["calls"] == 7


def test_a_call_that_kills_every_worker_is_given_up(project, model, case, clock):
    case.start()
    for _ in range(5):
        outbox.claim(outbox.next_of_each_project()[project.pk])
        clock.shift(outbox.LEASE)
    assert errors(case.latest()) == {"The worker was stopped during each attempt."}


def test_a_replay_that_the_budget_cannot_finish_is_not_offered(
    model, case, configure, replay, reviewer, clock
):
    configure(daily_calls=15)
    replay(case)
    assert "This needs 10 calls, and today's budget has 5 left." in case.refusal()
    assert not Screen(reviewer, case.page).offers("Replay")
    clock.shift(timedelta(days=1))
    assert replay(case)["verdict"] == "goes_away"


def test_calls_stop_at_the_budget_of_tokens(model, case, configure, replay, api):
    configure(daily_tokens=5000, answer_tokens=1000)
    model.script = lambda _: says("Hm.", tokens=1300)
    done = replay(case)
    assert api.get("language-model")["spent_today"] == {"calls": 3, "tokens": 3900}
    assert len(model.received) == 3
    assert done["verdict"] == "unclear" and "budget has 1,100 left" in errors(done).pop()


def test_a_reservation_stands_unless_the_endpoint_says_what_it_used(model, api):
    model.first = [fails(500), says("OK", tokens=None)]
    api.post("language-model/test", expect=409)
    assert api.get("language-model")["spent_today"] == {"calls": 1, "tokens": 0}
    api.post("language-model/test")
    assert api.get("language-model")["spent_today"]["tokens"] > 2000


def test_a_new_endpoint_does_not_renew_the_budget(model, api, configure):
    api.post("language-model/test")
    assert api.client.delete("/api/v1/language-model").status_code == 204
    configure(daily_calls=1)
    assert "budget has 0 left" in api.post("language-model/test", expect=409)["detail"]


def test_a_slow_model_delays_no_other_project(model, case, worker):
    other, others_are_done, waited = create_project("Other"), threading.Event(), []
    Key(other, "agent").export(run := delivery())
    worker.sweeps()
    theirs = Case(Key(other, "admin"), run)
    model.first = [lambda handler: (waited.append(others_are_done.wait(10)), BOOKS(handler))]
    with Model() as quick:
        quick.first = [*[BOOKS] * 5, lambda handler: (others_are_done.set(), BOOKS(handler))]
        theirs.api.put("language-model", {"address": quick.url, "model": "small"})
        case.start(runs=4)
        theirs.start(runs=3)
        worker.sweeps()
    assert waited == [True]
    assert (case.latest()["verdict"], theirs.latest()["verdict"]) == ("goes_away", "stays")
