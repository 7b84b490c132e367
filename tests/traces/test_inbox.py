"""A large batch is acknowledged once it is masked and appended, and is recorded by a worker."""

from datetime import timedelta

import pytest
import time_machine
from django.db import connection

from memoryadmin.audit.models import Entry
from memoryadmin.jobs import worker as job_worker
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger import span_writer
from memoryadmin.traces import inbox, recorder
from memoryadmin.traces.reader import Reader
from tests.cast import Key, database_text
from tests.spans import Run, request_of

SECRET = "sk-proj-" + "a1B2c3D4" * 6


def crowd(days_ago=1):
    return [Run(f"u{n}", days_ago=days_ago).writes("k", "Likes tea") for n in range(70)]


def send(key, *runs):
    body = request_of([span for run in runs for span in run.spans]).SerializeToString()
    response = key.client.post("/v1/traces", body, "application/x-protobuf")
    assert response.status_code == 200
    return response


def waiting_text():
    return b"".join(filter(None, Job.objects.values_list("payload", flat=True))).decode()


def counts(api):
    status = api.get("status")
    return status["spans"], status["memories"], status["backlog"]


def test_it_waits_masked_and_counts_in_the_backlog(exporter, api, worker):
    send(exporter, *crowd(), Run("ann").writes("k", f"Her key is {SECRET}"))

    assert counts(api) == (0, 0, 71)
    assert "Her key is" in waiting_text()
    assert SECRET not in waiting_text()
    worker.sweeps()
    assert counts(api) == (142, 71, 0)
    assert api.memory(subject="ann")["content"].startswith("Her key is [masked")


def test_a_small_batch_is_in_the_ledger_when_it_is_answered(exporter, api):
    send(exporter, *crowd()[:5])
    assert counts(api) == (10, 5, 5)


def test_a_full_inbox_slows_the_sender_and_refuses_nothing(exporter, api, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_WAITING_TRACES", 50)
    send(exporter, *crowd(2))
    send(exporter, *crowd(1))
    assert counts(api) == (140, 70, 140)


def test_the_inbox_is_closed_while_it_is_emptied(project, exporter, api, monkeypatch):
    send(exporter, *crowd(2))
    real, later = inbox.record_batch, [crowd(1)]

    def meanwhile(*given):
        if later:
            send(exporter, *later.pop())
            assert counts(api)[0] == 140
        real(*given)

    monkeypatch.setattr(inbox, "record_batch", meanwhile)
    inbox.record_all(project)
    send(exporter, *crowd(0.5))

    assert counts(api) == (280, 70, 210)


def test_a_bound_key_is_still_told_what_was_rejected(project, api, worker):
    bound = Key(project, "agent", stores=["notes"])

    response = send(bound, *crowd(), Run("ann", store="other").writes("k", "Not allowed"))

    assert b"1 rejected because it names a store" in response.content
    assert "Not allowed" not in waiting_text()
    worker.sweeps()
    assert counts(api) == (141, 70, 0)


def test_a_trace_that_cannot_be_recorded_is_stored_and_read_again(
    exporter, api, worker, monkeypatch
):
    real = span_writer.fold_in

    def faulty(project_id, events=(), **more):
        assert all(event["content"] != "Breaks" for event in events)
        real(project_id, events, **more)

    monkeypatch.setattr(span_writer, "fold_in", faulty)
    send(exporter, *crowd(), Run("ann").writes("k", "Breaks"))
    worker.sweeps(failing=True)
    assert (counts(api), waiting_text()) == ((142, 70, 1), "")

    monkeypatch.undo()
    Job.objects.update(due_at=Job.objects.get().at)
    worker.sweeps()
    assert counts(api) == (142, 71, 0)


@pytest.mark.django_db(transaction=True)
def test_an_erasure_covers_what_waits_and_keeps_a_repeat_off_the_disk(exporter, api, worker):
    hers = Run("ann", says="I am allergic to quinces", days_ago=1).writes("k", "Avoids quinces")
    send(exporter, *crowd(), hers)
    Job.objects.update(due_at=None)  # no worker gets to it first

    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})["id"]
    worker.sweeps()
    [in_her_store] = api.get(f"privacy-requests/{request}")["waiting_for"]
    api.post(f"commands/{in_her_store['id']}/attest")
    worker.sweeps()

    assert api.get(f"privacy-requests/{request}")["state"] == "completed"
    assert "quinces" not in waiting_text() + database_text()
    send(exporter, *crowd(), hers)
    assert "quinces" not in waiting_text() + database_text()
    assert counts(api)[:2] == (280, 70)


@pytest.fixture
def unrecordable(exporter, worker, monkeypatch):
    """One trace of a batch fails even without its events, until its job is set aside."""
    real = recorder.record_spans

    def faulty(project, spans, *more):
        assert all("quinces" not in span.detail for span in spans)
        return real(project, spans, *more)

    monkeypatch.setattr(recorder, "record_spans", faulty)
    monkeypatch.setattr(job_worker, "FIRST_PAUSE", timedelta())
    send(exporter, *crowd(), Run("ann", days_ago=1).writes("k", "Avoids quinces"))
    worker.sweeps(failing=True)


def test_a_trace_that_cannot_be_stored_is_set_aside_alone(
    unrecordable, project, api, worker, monkeypatch
):
    assert (counts(api), api.get("operations")["failed_jobs"]) == ((140, 70, 0), 1)

    request = api.post("privacy-requests", {"type": "access", "subject": "nobody"})["id"]
    worker.sweeps(failing=True)
    assert api.get(f"privacy-requests/{request}")["state"] == "completed"

    monkeypatch.undo()
    api.post("operations/retry")
    worker.sweeps()
    assert counts(api) == (142, 71, 0)


def test_a_trace_that_cannot_be_stored_expires_like_any_other(unrecordable, worker):
    for days, is_kept in ((29, True), (31, False)):
        with time_machine.travel(timedelta(days=days)):
            worker.sweeps()
        assert ("quinces" in waiting_text()) == is_kept


@pytest.mark.django_db(transaction=True)
def test_an_erasure_takes_a_trace_that_cannot_be_stored(unrecordable, api, worker):
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})["id"]
    worker.sweeps(failing=True)

    assert api.get(f"privacy-requests/{request}")["state"] == "completed"
    assert "quinces" not in waiting_text() + database_text()
    assert Entry.objects.filter(action="traces.dropped").count() == 1
    assert counts(api) == (140, 70, 0)


def test_an_inbox_that_was_left_closed_opens_again(project, exporter, api, worker):
    enqueue(project.pk, Job.Kind.REOPEN, [Work(project.pk, size=0)])
    send(exporter, *crowd(2))
    worker.sweeps()
    send(exporter, *crowd(1))
    assert counts(api) == (140, 70, 70)


def test_a_bound_keys_spans_are_read_once(project, monkeypatch):
    real, read = Reader.observe, []
    monkeypatch.setattr(Reader, "observe", lambda *given: read.append(given) or real(*given))
    send(Key(project, "agent", stores=["notes"]), Run("ann").writes("k", "Likes tea"))
    assert len(read) == 2


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL syncs every commit")
@pytest.mark.django_db(transaction=True)
def test_a_batch_is_synced_before_its_answer_and_only_a_workers_commits_are_not(
    exporter, monkeypatch, request
):
    commits, commit = [], connection.commit

    def note():
        commits.append(connection.cursor().execute("PRAGMA synchronous").fetchone()[0])
        commit()

    monkeypatch.setattr(connection, "commit", note)
    connection.cursor().execute("PRAGMA synchronous=FULL")  # as outside the tests
    request.addfinalizer(connection.close)
    normal, full = 1, 2

    for work, expected in [
        (lambda: send(exporter, *crowd()), full),
        (job_worker.work_until_idle, normal),
        (lambda: send(exporter, Run().writes("k", "Likes jazz")), full),
    ]:
        commits.clear()
        work()
        assert set(commits) == {expected}
