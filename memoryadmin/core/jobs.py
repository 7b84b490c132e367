import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

from celery import current_app
from django.db import transaction
from django.db.models import Model
from kombu.exceptions import KombuError

logger = logging.getLogger(__name__)


@contextmanager
def isolated(job: Model) -> Iterator[None]:
    """One job's fault must not hold up the rest of a sweep. Its row stays, for the next one."""
    try:
        yield
    except Exception:
        logger.exception("The job for %s %s failed.", job._meta.label, job.pk)


def alone(sweep: Callable[[], None]) -> Callable[[], None]:
    """Return at once if this worker is running the sweep already: it would repeat the same rows."""
    running = threading.Lock()

    @wraps(sweep)
    def guarded() -> None:
        if running.acquire(blocking=False):
            try:
                sweep()
            finally:
                running.release()

    return guarded


def ring(task: str, *ids: int) -> None:
    """Wake a task once this transaction commits. Its work is in the database, not the message."""

    def send() -> None:
        try:
            current_app.send_task(task, ids, expires=60, ignore_result=True)
        except (KombuError, OSError) as error:
            logger.warning("Could not ring %s, so it waits for the next sweep: %s", task, error)

    transaction.on_commit(send)
