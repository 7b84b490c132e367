"""What privacy does on the signals of the apps below it."""

from collections.abc import Sequence

from django.dispatch import receiver

from memoryadmin.core.sweeps import wake_task
from memoryadmin.ledger.signals import hold_placed, hold_released
from memoryadmin.privacy.export.pages import enter_page
from memoryadmin.privacy.part_erasure import withdraw_held_orders
from memoryadmin.privacy.tasks import advance
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.signals import commands_finished, export_answered

export_answered.connect(enter_page)


@receiver(hold_placed)
def _on_hold_placed(project_id: int, **_: object) -> None:
    withdraw_held_orders(project_id)


@receiver(hold_released)
def _on_hold_released(**_: object) -> None:
    wake_task(advance)


@receiver(commands_finished)
def _on_commands_finished(commands: Sequence[Command], **_: object) -> None:
    if not all(command.run for command in commands):
        wake_task(advance)
