"""Turns a cleaned span into what the ledger is told about it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memoryadmin.ledger.observations import MemoryEvent, Observation
from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import Role
from memoryadmin.traces import tools
from memoryadmin.traces.cleanup import encode
from memoryadmin.traces.dialects import OTHER, declared, dialect_of
from memoryadmin.traces.dialects.base import Dialect
from memoryadmin.traces.dialects.values import first_id, identifier
from memoryadmin.traces.spans import RELEASE, Span
from memoryadmin.traces.tools.agno import records_named
from memoryadmin.traces.tools.names import may_name_memory_tool
from memoryadmin.traces.tools.unspanned_calls import requests_of, unspanned_calls
from memoryadmin_sdk.ids import unquoted

logger = logging.getLogger(__name__)

UNREADABLE = "its dialect could not read it, so it is stored without memory events"


class Grouping(NamedTuple):
    prefix: str
    suffix: str
    store: str
    names_subject: bool

    @classmethod
    def of(cls, pattern: str, store: str, names_subject: bool) -> "Grouping":
        prefix, _, suffix = pattern.partition("*")
        return cls(prefix, suffix, store, names_subject)

    def wildcard_in(self, store_id: str) -> str:
        fits = store_id.startswith(self.prefix) and store_id.endswith(self.suffix)
        return store_id[len(self.prefix) : len(store_id) - len(self.suffix)] if fits else ""


def _bare(id_: str) -> str:
    return identifier(unquoted(id_)) if id_.startswith(('"', "'")) else id_


@dataclass(frozen=True)
class Reader:
    shapes: tools.Shapes = field(default_factory=dict)
    groupings: Sequence[Grouping] = ()

    def observe(self, span: Span, detail: str) -> Observation:
        try:
            return self._observe(span, detail, dialect_of(span))
        except Exception as error:  # a fault of ours must not cost the sender its batch
            logger.error("Reading span %s raised %s.", span.span_id, type(error).__name__)
            span.cut(UNREADABLE)
            return self._observe(span, encode(span).decode(), OTHER)

    def observe_trace(self, spans: Sequence[tuple[Span, str]]) -> list[Observation]:
        """With the whole trace at hand, calls can be joined to answers in other spans."""
        observations = [self.observe(span, detail) for span, detail in spans]
        try:
            calls = unspanned_calls([span for span, _ in spans if UNREADABLE not in span.cuts])
            for observation in observations:
                for call in calls.get(observation.span_id, ()):
                    observation.events += tools.events_of(call, self.shapes)
        except Exception as error:  # nor may it hold up the traces behind this one
            logger.error("Joining the calls of a trace raised %s.", type(error).__name__)
        return observations

    def _observe(self, span: Span, detail: str, dialect: Dialect) -> Observation:
        attributes = span.attributes
        role = dialect.role(span)
        observation = Observation(
            span.trace_id,
            span.span_id,
            span.parent_id,
            storable(span.name),
            span.service,
            Role.LOG if span.is_log else role,
            span.start_ns,
            span.end_ns,
            span.failed,
            _bare(first_id(attributes, "user.id", "enduser.id") or dialect.user(span)),
            _bare(first_id(attributes, "memoryadmin.tenant")),
            _bare(first_id(attributes, "gen_ai.conversation.id", "session.id"))
            or dialect.thread(span),
            detail,
            dialect.name,
            dialect.memory_events(span),
            release=first_id(attributes, RELEASE),
        )
        if role == Role.TOOL and (call := dialect.tool_call(span)):
            observation.tool = identifier(call.name)
            observation.answers = call.id if call.is_over else None
            # The MCP proxy reports a mapped tool's records itself, under their own store.
            if not (observation.events or attributes.get("memoryadmin.sample")):
                observation.events = tools.events_of(call, self.shapes)
        elif (role == Role.MODEL or span.is_log) and self._names_a_tool(detail):
            requests = [
                asked
                for asked in requests_of(span, dialect)
                if tools.is_memory_tool(asked.name, self.shapes)
            ]
            observation.requests = [(asked.name, asked.call_id) for asked in requests]
            observation.events += records_named(span, dialect, requests)
        if observation.events:
            declared.annotate(observation.events, attributes)
            for event in observation.events if self.groupings else ():
                self._group(event)
        if "memoryadmin.operation" in attributes and (checkpoint := declared.checkpoint(span)):
            observation.role, observation.checkpoint = Role.CHECKPOINT, checkpoint
        return observation

    def _names_a_tool(self, detail: str) -> bool:
        """A cheap look, which spares most model spans the parsing of their messages."""
        return may_name_memory_tool(detail) or any(
            not name.isascii() or name in detail for name in self.shapes
        )

    def _group(self, event: MemoryEvent) -> None:
        """The old id becomes the address, so that equal record ids in two of them stay apart."""
        for grouping in () if event.address else self.groupings:
            if wildcard := grouping.wildcard_in(event.store):
                event.store, event.address = grouping.store, event.store
                event.subject = event.subject or (wildcard if grouping.names_subject else "")
                return
