"""The Celery application. Every job is a database row first, so a lost message only delays it."""

import os

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryadmin.settings")

# Each task, and how many of the shortest intervals pass between its runs.
_URGENT = {  # someone waits for these: an erasure, an approval, a notice
    "review.tend": 2,
    "review.remind": 12,
    "accounts.tend_journal": 2,
    "privacy.advance": 1,
    "privacy.watch": 2,
    "privacy.tend": 60,
    "commands.retire_silent": 6,
    "connections.attend": 1,
    "notifications.deliver": 1,
    "operations.urgent_pulse": 3,
}
_BULK = {
    "jobs.work_off": 1,
    "database.compact_totals": 12,
    "review.close_overtaken": 60,
    "findings.settle": 6,
    "replays.call": 1,
    "replays.expire": 12,
    "retention.expire": 2,
    "retention.expire_own": 60,
    "connections.take_stock": 1,
    "operations.announce_leftovers": 60,
    "operations.bulk_pulse": 3,
}
SWEEPS = _BULK | _URGENT
QUEUES = ("urgent", "bulk")

app = Celery("memoryadmin")
app.conf.update(
    beat_schedule={
        name: {"task": name, "schedule": settings.SWEEP_SECONDS * every, "options": {"expires": 60}}
        for name, every in SWEEPS.items()
    },
    beat_scheduler="celery.beat:Scheduler",
    broker_connection_retry_on_startup=True,
    task_acks_late=True,
    task_default_queue="urgent",
    task_ignore_result=True,
    task_routes={name: {"queue": "bulk"} for name in _BULK},
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)

if settings.BROKER_URL:
    app.conf.update(
        broker_url=settings.BROKER_URL,
        # A request that rings must not wait for a broker that is down, or frozen.
        broker_transport_options={
            "socket_connect_timeout": 1,
            "socket_timeout": 2,
            "max_retries": 0,
        },
    )
else:
    queue = settings.HOME / "broker"
    queue.mkdir(exist_ok=True)
    app.conf.update(
        broker_url="filesystem://localhost",
        broker_transport="memoryadmin.operations.server.broker:Transport",
        broker_transport_options={
            "data_folder_in": queue,
            "data_folder_out": queue,
            "control_folder": queue / "control",
            "polling_interval": 0.1,
        },
    )

app.set_default()
app.autodiscover_tasks()
