"""Keeps the data of people who are restricted, or being erased, from being sent to the model."""

from collections.abc import Iterable
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.withheld import Bar, bar_on

_WHO = {Bar.RESTRICTED: "whose data is restricted", Bar.BEING_ERASED: "who asked to be erased"}


def require_sendable(
    project: Project,
    traces: Iterable[Trace | None],
    memories: Iterable[UUID | None] = (),
    subjects: Iterable[int | None] = (),
) -> None:
    if bar := bar_on(project, traces, memories, subjects):
        raise Refused(f"This has data of a person {_WHO[bar]}, so it is not sent to the model.")
