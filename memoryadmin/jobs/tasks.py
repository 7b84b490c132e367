import threading

from celery import shared_task

from memoryadmin.database.sweep_task import probes
from memoryadmin.jobs.worker import has_due_jobs, work_until_idle

_working, _next = threading.Lock(), threading.Lock()
probes["jobs.work_off"] = has_due_jobs


@shared_task(name="jobs.work_off")
def work_off() -> None:
    """One thread of a process works. One more waits, for jobs that come as the first leaves."""
    if _next.acquire(blocking=False):
        with _working:
            _next.release()
            work_until_idle()
