"""For the table of tasks, which pages of several apps show."""

from collections.abc import Iterable

from django import template

from memoryadmin.repairs.withdrawal import withdrawable
from memoryadmin.stores.commands.models import Command

register = template.Library()


@register.simple_tag
def withdrawable_ids(commands: Iterable[Command]) -> set[int]:
    pending = [command.pk for command in commands if command.state == Command.State.PENDING]
    return set(withdrawable(Command.objects.filter(pk__in=pending)).values_list("pk", flat=True))
