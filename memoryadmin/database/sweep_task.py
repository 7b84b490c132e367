from collections.abc import Callable
from typing import Any

from celery import Task, shared_task
from django.db.models import QuerySet

from memoryadmin.database.locks import try_lock
from memoryadmin.database.probes import probe

probes: dict[str, Callable[[], bool]] = {}  # by task: whether beat should send it


def sweep(name: str, *work: QuerySet[Any]) -> Callable[[Callable[[], None]], "Task[Any, None]"]:
    """A task of beat's that runs once at a time, and only while one of these queries has a row.

    With no query, it always runs.
    """
    has_work = probes[name] = probe(*work) if work else lambda: True

    def register(function: Callable[[], None]) -> "Task[Any, None]":
        def run() -> None:
            if has_work():
                with try_lock(name) as is_ours:
                    if is_ours:
                        function()

        return shared_task(name=name)(run)

    return register
