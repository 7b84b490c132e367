"""Makes one call at a time for each project, so that a slow model delays no other project."""

import logging
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from django.core.exceptions import ObjectDoesNotExist
from django.utils import timezone

from memoryadmin.core.sweeps import isolated
from memoryadmin.database.locks import write_lock
from memoryadmin.database.probes import NOW
from memoryadmin.database.sweep_task import sweep
from memoryadmin.replays import chat, outbox
from memoryadmin.replays.expiry import expired
from memoryadmin.replays.models import Opinion, Trial

logger = logging.getLogger(__name__)

AT_ONCE = 8
LOOK_AGAIN_SECONDS = 1.0


@sweep("replays.call", outbox.due(Trial, NOW), outbox.due(Opinion, NOW))
def call() -> None:
    """Only this thread uses the database, and it holds no transaction while the others call."""
    calling: dict[Future[chat.Reply | chat.Failure], outbox.Claim] = {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while True:
            busy = {claimed.row.project_id for claimed in calling.values()}
            waiting = [row for pk, row in outbox.next_of_each_project().items() if pk not in busy]
            if not (waiting or calling):
                return
            for row in sorted(waiting, key=lambda row: row.due_at)[: AT_ONCE - len(calling)]:
                if claimed := _claim(row):
                    future = pool.submit(chat.attempt, claimed.endpoint, claimed.errand.request)
                    calling[future] = claimed
            for done in wait(calling, LOOK_AGAIN_SECONDS, FIRST_COMPLETED).done:
                claimed = calling.pop(done)
                with isolated(claimed.row):
                    outbox.settle(claimed, done.result())


@sweep("replays.expire", *expired(NOW))
def expire() -> None:
    for rows in expired(timezone.now()):
        for project_id in set(rows.values_list("project", flat=True)):
            with write_lock(project_id, in_bulk=True):
                rows.filter(project=project_id).delete()


def _claim(row: outbox.Row) -> outbox.Claim | None:
    """A row that cannot be claimed must not stay due, or it would hold up its project for good."""
    try:
        return outbox.claim(row)
    except ObjectDoesNotExist:
        outbox.give_up(row, "What this call was about is gone.")
    except Exception:
        logger.exception("The call for %s %s failed.", row._meta.label, row.pk)
        outbox.give_up(row, "memoryadmin could not prepare the call. Its log has the cause.")
    return None
