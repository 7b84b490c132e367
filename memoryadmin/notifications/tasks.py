"""Sends to the channels side by side and to each in turn, so a dead one delays only itself."""

import logging
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial

from memoryadmin.core.sweeps import isolated
from memoryadmin.database.probes import NOW
from memoryadmin.database.sweep_task import sweep
from memoryadmin.notifications import outbox
from memoryadmin.notifications.channels import SENDERS, email
from memoryadmin.notifications.failures import Undelivered
from memoryadmin.notifications.models import Delivery, Mail

logger = logging.getLogger(__name__)

AT_ONCE = 16
LOOK_AGAIN_SECONDS = 0.5


@sweep(
    "notifications.deliver",
    Mail.objects.all(),
    Delivery.objects.filter(state=Delivery.State.PENDING, due_at__lte=NOW),
    Delivery.objects.filter(created_at__lte=NOW - outbox.HISTORY),
)
def deliver() -> None:
    """Only this thread uses the database, and it holds no transaction while the others send."""
    sending: dict[Future[Undelivered | None], tuple[outbox.Lane, outbox.Row]] = {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while True:
            outbox.prune()
            busy = {lane for lane, _ in sending.values()}
            for lane, row in outbox.next_in_each_lane().items():
                with isolated(row):
                    if lane not in busy and len(sending) < AT_ONCE and outbox.claim(row):
                        sending[pool.submit(_attempt, _prepared(row))] = lane, row
            if not sending:
                return
            for attempt in wait(sending, LOOK_AGAIN_SECONDS, FIRST_COMPLETED).done:
                _, row = sending.pop(attempt)
                with isolated(row):
                    outbox.settle(row, attempt.result())


def _prepared(row: outbox.Row) -> Callable[[], None]:
    if isinstance(row, Mail):
        return partial(email.send_message, **row.message)
    delivery = Delivery.objects.select_related("project", "channel").get(pk=row.pk)
    return partial(SENDERS[delivery.channel.kind].send, delivery)


def _attempt(send: Callable[[], None]) -> Undelivered | None:
    try:
        send()
    except Undelivered as failure:
        return failure
    except Exception as error:  # its message may quote the address, so only its type is told
        logger.error("Sending failed with %s.", type(error).__name__)
        return Undelivered(f"Sending failed with {type(error).__name__}.")
    return None
