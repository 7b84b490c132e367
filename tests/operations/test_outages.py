import socket

import pytest
from django.db import OperationalError
from kombu.exceptions import KombuError

from memoryadmin.celery import app


def test_a_look_that_cannot_be_audited_is_refused_for_a_retry(api, reviewer, monkeypatch):
    def no_room(*_, **__):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr("memoryadmin.audit.log.record", no_room)
    api.client.raise_request_exception = reviewer.client.raise_request_exception = False
    answers = [api.client.get("/api/v1/memories"), reviewer.client.get(f"{reviewer.base}/memories")]
    assert [(a.status_code, a.get("Retry-After")) for a in answers] == [(503, "1")] * 2


def test_a_broker_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        broker = app.connection_for_write(f"redis://127.0.0.1:{silent.getsockname()[1]}")
        with broker, pytest.raises(KombuError, match="Timeout"):
            app.send_task("privacy.advance", connection=broker, ignore_result=True)
