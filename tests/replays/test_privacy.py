from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection

from memoryadmin.replays.models import Opinion, Replay, Trial
from tests.cast import database_text
from tests.privacy.asking import request_deletion, request_of
from tests.privacy.test_parts_of_a_person import LUNCH
from tests.recovery.test_guards import on_a_new_database
from tests.replays.scripted import ASKED, OLD, advises, delivery, errors, says, text
from tests.screen import Screen
from tests.spans import Run

CANARY = says("The canary lives on Elm Street")


def test_an_erasure_takes_every_answer(
    transactional_db, model, case, conflict, hold, api, worker, erase_observed
):
    model.first = [advises("conflict", "A canary"), advises("risky", "A canary")]
    model.script = lambda _: CANARY
    case.start(runs=3)
    api.post(f"findings/{conflict}/opinions")
    api.post(f"promotions/{hold()}/opinions")
    worker.sweeps()
    assert database_text().count("canary") == 8

    assert erase_observed("ann")["state"] == "completed"

    assert "canary" not in database_text() and "elm street" not in database_text()
    assert not any(rows.objects.exists() for rows in (Replay, Trial, Opinion))


def test_an_erasure_does_not_wait_for_a_call_and_its_answer_is_dropped(
    transactional_db, model, case, worker, erase_observed
):
    states = []

    def after_the_erasure(handler):
        states.append(erase_observed("ann")["state"])
        connection.close()
        CANARY(handler)

    model.first = [after_the_erasure]
    case.start()
    worker.sweeps()

    assert states == ["completed"] and len(model.received) == 1
    assert "canary" not in database_text()


@pytest.mark.parametrize(
    ("type", "cause"), [("restriction", "is restricted"), ("deletion", "asked to be erased")]
)
def test_nothing_is_sent_once_the_person_has_asked(
    model, case, conflict, hold, api, worker, reviewer, type, cause
):
    opinions = f"findings/{conflict}/opinions", f"promotions/{hold()}/opinions"
    api.post("aliases", {"subject": "ann", "alias": "ann@shop.example"})
    case.start()
    api.post(opinions[0])
    request_of(api, type, "ann@shop.example")
    worker.sweeps()

    assert model.received == []
    assert cause in errors(case.latest()).pop() and cause in api.list(opinions[0])[0]["error"]
    assert cause in case.refusal()
    assert cause in api.post(opinions[0], expect=409)["detail"]
    assert cause in (screen := Screen(reviewer, case.page)).text and not screen.offers("Replay")


def test_nor_is_another_persons_run_that_has_their_memory(model, case_of, api, worker):
    written = Run("ann", days_ago=2).writes("m7", "Has a heart condition")
    leaked = Run("bob", days_ago=1, thread="t").recalls("m7", "Has a heart condition")
    later = case_of(written, leaked, delivery("bob", thread="t"))
    unrelated = case_of(delivery("cy", store="other"))
    request_deletion(api, "ann")

    assert "asked to be erased" in later.refusal()
    assert unrelated.start()["verdict"] is None


@pytest.mark.slow
def test_the_erasure_of_a_part_takes_answers_that_reword_it(
    model, team, erase_parts, case_of, replay, api
):
    team.appends("bob", LUNCH)
    team.appends("zelda", f"- {OLD}")
    notes = team.bare.read_text()
    inputs = [text("system", notes), text("user", ASKED)]
    model.script = lambda _: CANARY
    replay(case_of(delivery("bob", memory=notes, inputs=inputs)), runs=3)
    assert "canary" in database_text()

    assert erase_parts(team)["state"] == "completed"

    assert "canary" not in database_text()
    assert api.list("decisions")


def test_answers_expire_with_the_spans(model, case, conflict, hold, api, worker, clock):
    model.first = [advises("conflict"), advises("risky")]
    api.put("own-data", api.get("own-data") | {"span_days": 7})
    case.start(runs=3)
    api.post(f"findings/{conflict}/opinions")
    api.post(f"promotions/{hold()}/opinions")
    worker.sweeps()

    def after(days):
        clock.shift(timedelta(days=days))
        worker.sweeps()
        worker.sweeps()
        return Trial.objects.count(), Opinion.objects.count()

    assert after(6) == (6, 2)
    assert after(3) == (0, 1)  # the gate was asked with no trace
    assert after(22) == (0, 0)


@pytest.mark.slow
def test_a_restore_brings_back_no_endpoint_that_was_removed(
    transactional_db, model, case, api, tmp_path, settings
):
    settings.JOURNAL = tmp_path / "journal"
    case.start()
    call_command("backup", backup := tmp_path / "backup")
    assert api.client.delete("/api/v1/language-model").status_code == 204

    with on_a_new_database(tmp_path / "new"):
        call_command("restore", backup)
        assert api.get("language-model")["endpoint"] is None
        assert case.latest()["verdict"] == "unclear"
