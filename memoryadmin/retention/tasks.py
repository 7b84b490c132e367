from collections.abc import Sequence

from django.dispatch import receiver
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.core.sweeps import isolated, round_robin, wake_task
from memoryadmin.database.probes import NOW
from memoryadmin.database.sweep_task import sweep
from memoryadmin.retention.expiry import (
    continue_run,
    expire_reviewed,
    past_reviewed_date,
    rules_due,
    start_run,
)
from memoryadmin.retention.models import Rule, Run
from memoryadmin.retention.own_data import expire_own_data
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.signals import commands_finished

_ORDERING = Run.objects.filter(state=Run.State.ORDERING)


@receiver(commands_finished)
def _on_commands_finished(commands: Sequence[Command], **_: object) -> None:
    if any(command.run for command in commands):
        wake_task(expire)


@sweep(
    "retention.expire",
    Rule.objects.filter(next_at__lte=NOW),
    _ORDERING,
    Project.having(past_reviewed_date(NOW)),
)
def expire() -> None:
    for rule in rules_due().select_related("project", "store"):
        with isolated(rule):
            start_run(rule)
    for run in _ORDERING.select_related("rule__project"):
        with isolated(run):
            if run.rule:
                continue_run(run, run.rule)
    round_robin(lambda: Project.having(past_reviewed_date(timezone.now())), expire_reviewed)


@sweep("retention.expire_own")
def expire_own() -> None:
    expire_own_data()
