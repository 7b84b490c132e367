from celery import shared_task
from django.utils import timezone

from memoryadmin.database.bulk import insert_rows
from memoryadmin.database.locks import writing
from memoryadmin.operations import tracing  # noqa: F401  (it listens for every task)
from memoryadmin.operations.models import Pulse


@shared_task(name="operations.urgent_pulse")
def urgent_pulse() -> None:
    _note("urgent")


@shared_task(name="operations.bulk_pulse")
def bulk_pulse() -> None:
    _note("bulk")


def _note(queue: str) -> None:
    with writing(0):
        insert_rows(Pulse, [{"queue": queue, "at": timezone.now()}], replace_on="queue")
