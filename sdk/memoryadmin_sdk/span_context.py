"""Keeps what the application's own spans show of each run, for the gate to find a source in."""

import logging
import os
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary, ref

import wrapt
from opentelemetry import trace
from opentelemetry.sdk.trace import Span

from memoryadmin_sdk.conversation import CURRENT, MAX_ITEMS, RECENT_SECONDS, RUN_READERS, both_ends
from memoryadmin_sdk.ids import canonical_id
from memoryadmin_sdk.span_messages import DOCUMENT, TOOL, USER, Item, messages_in

logger = logging.getLogger("memoryadmin_sdk")

MAX_TRACES, MAX_CHARACTERS_KEPT = 1000, 16_000_000
MAX_ITEMS_IN_TRACE = 2 * MAX_ITEMS
QUOTE = 40  # characters in common, which are no chance

_USERS = ("user.id", "traceloop.association.properties.user_id", "langfuse.user.id")
_NAMING = {*_USERS, "memoryadmin.tenant"}


class Person(NamedTuple):
    """A field is empty where it is not known."""

    tenant: str = ""
    user: str = ""

    def filled_from(self, other: "Person") -> "Person":
        return Person(self.tenant or other.tenant, self.user or other.user)

    def may_be(self, other: "Person") -> bool:
        return self.filled_from(other) == other


NOBODY = Person()


@dataclass(eq=False)
class _Step:
    """A span's place in its run. It outlives the span, without the span's content."""

    span: ref[Span]
    parent: "_Step | None"
    named: Person
    claimed: Person = NOBODY  # by the first write that was shown its text
    is_erased: bool = False

    def lineage(self) -> Iterator["_Step"]:
        step: _Step | None = self
        while step:
            yield step
            step = step.parent

    def note_person(self, span: Span) -> None:
        attributes = span.attributes or {}
        if _NAMING.isdisjoint(attributes):
            return
        user = next((str(attributes[key]) for key in _USERS if key in attributes), "")
        named = Person(str(attributes.get("memoryadmin.tenant", "")), canonical_id(user))
        self.named = named.filled_from(self.named)

    def person(self) -> Person:
        """Asked late, since a span may be given its user after its children have ended."""
        person = NOBODY
        for step in self.lineage():
            if span := step.span():
                step.note_person(span)
            if (person := person.filled_from(step.named)).user and person.tenant:
                break
        return person


@dataclass
class _Trace:
    at: float = 0
    size: int = 0
    last_served: Person = NOBODY
    # The step that last showed each item, and when, in the order in which they were first said.
    items: dict[tuple[Item, Person], tuple[int, _Step]] = field(default_factory=dict)

    def add(self, items: list[Item], step: _Step) -> None:
        person = step.person()
        outside = [
            text[: 5 * QUOTE]
            for (type_, _, text), _ in self.items
            if type_ in (TOOL, DOCUMENT) and len(text) >= QUOTE
        ]
        for type_, name, text in items[-MAX_ITEMS_IN_TRACE:]:
            key = (type_, name[:200], both_ends(text)), person
            # A prompt such as “Summarise this page: …” has the user's role, but not their words.
            if type_ != USER or key in self.items or not any(quote in text for quote in outside):
                self.items[key] = time.monotonic_ns(), step
        by_age = sorted(self.items, key=lambda key: self.items[key][0])
        self.drop(by_age[:-MAX_ITEMS_IN_TRACE])

    def drop(self, keys: list[tuple[Item, Person]]) -> None:
        for key in keys:
            del self.items[key]
        self.size = sum(len(text) for (_, _, text), _ in self.items)


class Spans:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._steps = WeakKeyDictionary[Span, _Step]()
        self._by_id = WeakValueDictionary[tuple[int, int], _Step]()
        self._traces = OrderedDict[int, _Trace]()
        self._size = 0
        # Reentrant, because garbage collection can end a span at any moment.
        self._lock = threading.RLock()

    def note_start(self, span: Span) -> None:
        served, above = CURRENT.get(), span.parent
        named = Person(served.tenant, canonical_id(served.user)) if served else NOBODY
        with self._lock:
            parent = self._by_id.get((above.trace_id, above.span_id)) if above else None
            self._steps[span] = step = _Step(ref(span), parent, named)
            self._by_id[span.context.trace_id, span.context.span_id] = step

    def note_end(self, span: Span) -> None:
        if step := self._steps.get(span):
            step.note_person(span)
            self._keep(span, step)

    def said(self, tenant: str, subject: str) -> list[Item]:
        """What the current trace has shown of the person whom it serves."""
        try:
            if isinstance(span := current_span(), Span):
                return self._said(span, Person(tenant, canonical_id(subject)))
        except Exception:  # the application's write matters more than its context
            logger.debug("A trace could not be read.", exc_info=True)
        return []

    def forget(self, subject: str) -> None:
        """Text that names nobody goes too, since it may be theirs."""
        theirs = "", canonical_id(subject)
        with self._lock:
            for step in list(self._by_id.values()):
                step.is_erased |= step.person().filled_from(step.claimed).user in theirs
            for run in list(self._traces.values()):
                run.drop([key for key, (_, step) in run.items.items() if step.is_erased])
                run.last_served = NOBODY if run.last_served.user in theirs else run.last_served
            self._size = sum(run.size for run in self._traces.values())

    def trim(self) -> None:
        with self._lock:
            while self._traces and (
                len(self._traces) > MAX_TRACES
                or self._size > MAX_CHARACTERS_KEPT
                or next(iter(self._traces.values())).at < time.monotonic() - RECENT_SECONDS
            ):
                self._size -= self._traces.popitem(last=False)[1].size

    def _keep(self, span: Span, step: _Step) -> None:
        scope = span.instrumentation_scope
        if (scope and scope.name == "memoryadmin_sdk") or not (items := messages_in(span)):
            return
        with self._lock:
            if step.is_erased:
                return
            run = self._traces.setdefault(span.context.trace_id, _Trace())
            self._traces.move_to_end(span.context.trace_id)
            before, run.at = run.size, time.monotonic()
            run.add(items, step)
            self._size += run.size - before
            self.trim()

    def _said(self, span: Span, owner: Person) -> list[Item]:
        if span not in self._steps:  # it began before `govern`
            self.note_start(span)
        here = self._steps[span]
        around = [
            (item, step)
            for step in reversed(list(here.lineage()))
            if (outer := step.span()) and outer.is_recording() and not step.is_erased
            for item in messages_in(outer)
        ]
        with self._lock:
            self.trim()
            run = self._traces.get(span.context.trace_id) or _Trace()
            served = here.person().filled_from(owner).filled_from(run.last_served)
            run.last_served, said = served, []
            for item, step in (*around, *((key[0], s) for key, (_, s) in run.items.items())):
                # One trace may serve many people, as a nightly job does.
                if step.person().filled_from(step.claimed).may_be(served):
                    step.claimed = served
                    said.append(item)
        # The gate knows a memory tool by its name, which a prompt may leave out.
        named = {text for type_, name, text in said if type_ == TOOL and name}
        return [item for item in said if item[:2] != (TOOL, "") or item[2] not in named]


def current_span() -> trace.Span | None:
    """OpenInference does not make its LangChain spans current."""
    module = sys.modules.get("openinference.instrumentation.langchain")
    if module and module.LangChainInstrumentor().is_instrumented_by_opentelemetry:
        return module.get_current_span() or trace.get_current_span()
    return trace.get_current_span()


@cache
def watch_spans() -> None:
    """A span processor would miss a provider that is made later, or is never made global."""

    def after(note: Callable[[Span], None]) -> Callable[..., Any]:
        def wrapper(method: Callable[..., Any], span: Span, args: Any, kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            try:
                note(span)
            except Exception:  # never the application's trouble
                logger.debug("A span could not be read.", exc_info=True)
            return result

        return wrapper

    wrapt.wrap_function_wrapper(Span, "start", after(SPANS.note_start))
    wrapt.wrap_function_wrapper(Span, "end", after(SPANS.note_end))
    RUN_READERS.append(SPANS.said)
    if hasattr(os, "register_at_fork"):  # the parent may have held the lock
        os.register_at_fork(after_in_child=SPANS.clear)


SPANS = Spans()
