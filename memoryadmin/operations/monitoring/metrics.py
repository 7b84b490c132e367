"""Prometheus metrics. Requests are counted on each machine; the rest is read from the database."""

import os
from collections.abc import Iterator

from django.utils import timezone
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from memoryadmin.accounts.models import Project
from memoryadmin.operations.monitoring import status
from memoryadmin.stores.commands.models import Command

REQUESTS = Histogram(
    "memoryadmin_request_seconds",
    "Time to answer an HTTP request.",
    ["route", "method", "status"],
    buckets=(0.01, 0.05, 0.2, 1, 5),
    registry=None,
)

_OF_A_PROJECT = {
    "spans": "Spans stored.",
    "memories": "Memories in the ledger, in any state.",
    "backlog": "Traces that wait to be recorded or analysed.",
    "unchecked": "Memories that await the quality checks.",
    "failed_jobs": "Jobs that kept failing, and were set aside.",
    "waiting_promotions": "Promotions that wait for a reviewer.",
    "pending_commands": "Commands that no store or member has answered.",
    "oldest_command_seconds": "The age of the oldest of those.",
    "open_requests": "Privacy requests that are not finished.",
    "overdue_requests": "Those past their legal date.",
    "silent_copies": "Copies of stores that have not been heard from for ten minutes.",
}


def exposition() -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REQUESTS)
    registry.register(_State())
    return generate_latest(registry)


class _State(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        whole = status.of_installation()
        beats = _gauge("last_beat_timestamp_seconds", "Of beat's last task on a queue.", "queue")
        for queue in whole.queues:
            beats.add_metric([queue.name], queue.last_beat.timestamp() if queue.last_beat else 0)
        yield beats
        yield GaugeMetricFamily("memoryadmin_database_bytes", "Its size.", whole.database_bytes)
        yield GaugeMetricFamily(
            "memoryadmin_model_loaded", "0 if this machine's gate lacks its model.", whole.has_model
        )
        if whole.free_bytes is not None:
            yield GaugeMetricFamily("memoryadmin_free_bytes", "On its disk.", whole.free_bytes)

        gauges = {name: _gauge(name, text, "project") for name, text in _OF_A_PROJECT.items()}
        for project in Project.objects.all():
            found = status.of_project(project)
            values = vars(found) | {
                "oldest_command_seconds": _age(found.oldest_command),
                "silent_copies": found.silent_copies.count(),
            }
            for name, gauge in gauges.items():
                gauge.add_metric([project.slug], values[name])
        yield from gauges.values()


def _gauge(name: str, meaning: str, label: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"memoryadmin_{name}", meaning, labels=[label])


def _age(command: Command | None) -> float:
    return (timezone.now() - command.created_at).total_seconds() if command else 0
