import logging

from celery import current_app
from django.db import transaction
from kombu.exceptions import KombuError

logger = logging.getLogger(__name__)


def ring(task: str) -> None:
    """Wake a task once this transaction commits. Its work is in the database, not the message."""

    def send() -> None:
        try:
            current_app.send_task(task, expires=60, ignore_result=True)
        except (KombuError, OSError) as error:
            logger.warning("Could not ring %s, so it waits for the next sweep: %s", task, error)

    transaction.on_commit(send)
