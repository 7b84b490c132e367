from datetime import timedelta

import time_machine
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from tests.privacy.asking import request_deletion
from tests.spans import Run


def scraped(token="sesame"):
    text = Client().get("/metrics", headers={"Authorization": f"Bearer {token}"}).content.decode()
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_what_is_stuck_shows_in_the_page_the_api_and_the_metrics(
    exporter, api, administrator, worker, settings
):
    settings.METRICS_TOKEN = "sesame"
    exporter.post("commands/lease", {"store": "notes", "copy": "laptop"})
    exporter.export(Run("ann").writes("k", "Likes tea"))
    request_deletion(api, "ann")
    worker.sweeps()
    assert "late" not in administrator.reads("/status")
    assert api.get("operations")["silent_copies"] == []

    exporter.export(Run("bob").writes("k", "Likes jazz"))
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        page, told, metrics = administrator.reads("/status"), api.get("operations"), scraped()

    assert "The worker for urgent jobs was last heard from 2 h ago" in page
    assert "Erase a person in notes, requested 2 h ago" in page
    assert "notes laptop 2 h ago" in page
    assert [queue["is_late"] for queue in told["queues"]] == [True, True]
    assert (told["backlog"], told["pending_commands"], told["open_requests"]) == (1, 1, 1)
    assert (
        metrics["memoryadmin_backlog", "shop"] == metrics["memoryadmin_silent_copies", "shop"] == 1
    )
    assert 7200 <= metrics["memoryadmin_oldest_command_seconds", "shop"] < 7800
    assert metrics["memoryadmin_database_bytes",] > 0


def test_metrics_need_their_own_token_and_name_no_person(api, exporter, settings):
    assert Client().get("/metrics").status_code == 404
    settings.METRICS_TOKEN = "sesame"
    assert Client().get("/metrics").status_code == api.client.get("/metrics").status_code == 401

    api.list("memories", subject="quillwort")
    api.client.get("/api/v1/quillwort")
    metrics = scraped()
    assert metrics["memoryadmin_request_seconds_count", "GET", "/api/v1/memories", "200"] >= 1
    assert "quillwort" not in str(metrics)
