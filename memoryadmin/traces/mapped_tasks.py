"""The tasks that would be left with no memory if a tool were no longer read as it is."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.models import Event, Span
from memoryadmin.ledger.words import Role
from memoryadmin.stores.commands.models import Command


def tasks_resting_on(project: Project, tool: str) -> QuerySet[Command]:
    """Those that wait, for a memory that one of the tool's calls has shown."""
    # A call with no span of its own is read from the model's.
    is_its = Q(tool=tool) | Q(role__in=(Role.MODEL, Role.LOG), detail__contains=tool)
    span = Span.objects.filter(is_its, trace=OuterRef("trace"), span_id=OuterRef("span_id"))
    shown = Event.objects.filter(Exists(span), memory=OuterRef("cause__memory"), echo=False)
    waiting = project.commands.filter(state=Command.State.PENDING, cause__address="")
    return waiting.filter(Exists(shown))
