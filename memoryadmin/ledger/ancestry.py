"""What a span inherits from the spans above it, however many of those have arrived."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from memoryadmin.ledger.words import Role
from memoryadmin_sdk.ids import canonical_id


class Outline(Protocol):
    """The part of a span that its relatives need; a stored row and a new observation both fit."""

    span_id: str
    parent_id: str
    name: str
    service: str
    role: Any
    start_ns: int
    end_ns: int
    failed: bool
    user: str
    tenant: str
    thread: str


class Inherited(NamedTuple):
    user: str = ""
    tenant: str = ""
    thread: str = ""


class Family:
    """The known spans of one trace."""

    def __init__(self, spans: Iterable[Outline]) -> None:
        self.spans = {span.span_id: span for span in spans}
        self.assumed: Person | None = None  # whose conversation background work has read
        self._inherited: dict[str, Inherited] = {}

    def line(self, span_id: str) -> Iterator[Outline]:
        """The span, then its ancestors. A loop of parents ends where it closes."""
        seen = set()
        while span_id not in seen and (span := self.spans.get(span_id)):
            seen.add(span_id)
            yield span
            span_id = span.parent_id

    def inherited(self, span_id: str) -> Inherited:
        if span_id in self._inherited:
            return self._inherited[span_id]
        unresolved = []
        values = self._of_whole_trace
        for span in self.line(span_id):
            if span.span_id in self._inherited:
                values = self._inherited[span.span_id]
                break
            unresolved.append(span)
        for span in reversed(unresolved):
            if span.user or span.tenant or span.thread:
                values = Inherited(
                    span.user or values.user,
                    span.tenant or values.tenant,
                    span.thread or values.thread,
                )
            self._inherited[span.span_id] = values
        return values

    @cached_property
    def _of_whole_trace(self) -> Inherited:
        """What holds where no ancestor says otherwise, if the trace leaves no doubt about it.

        A store's span may be alone in knowing the tenant, and ADK names the user only in logs.
        """
        tenants = {span.tenant for span in self.spans.values() if span.tenant}
        users = {span.user for span in self.spans.values() if span.user and span.role == Role.LOG}
        return Inherited(*(found.pop() if len(found) == 1 else "" for found in (users, tenants)))

    @cached_property
    def in_order(self) -> list[Outline]:
        """Roots first, then by start."""
        return sorted(
            self.spans.values(),
            key=lambda span: (bool(span.parent_id), span.start_ns, span.span_id),
        )

    def people(self) -> list["Person"]:
        """Everyone whom a span names as its user, the trace's own user first."""
        named = (self.inherited(span.span_id) for span in self.in_order if span.user)
        people = dict.fromkeys(Person(values.tenant, values.user) for values in named)
        return list(people or filter(None, [self.assumed]))


class Person(NamedTuple):
    tenant: str
    external_id: str

    @property
    def canonical(self) -> "Person":
        return Person(self.tenant, canonical_id(self.external_id))
