"""The run in which a write happens. Its spans are not exported yet, so the gate is sent these."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from memoryadmin_sdk.ids import canonical_id

MAX_ITEMS, MAX_CHARACTERS = 40, 20_000
MAX_PEOPLE, RECENT_SECONDS = 1000, 600

_GAP = " […] "
_TYPES = {"user": "user_message", "assistant": "model", "tool": "tool_result"}


class Said(NamedTuple):
    type: str  # a source type
    name: str  # the speaker or the tool; for a memory, its record id
    text: str


def said_by(role: str, text: str, name: str = "") -> list[Said]:
    """Nothing for a system prompt, which is the application's own."""
    return [Said(_TYPES[role], name, text)] if role in _TYPES and text else []


def both_ends(text: str, limit: int = MAX_CHARACTERS) -> str:
    """A page can have its planted line at the end, and a transcript has its newest turn there."""
    half = (limit - len(_GAP)) // 2
    return text if len(text) <= limit else text[:half] + _GAP + text[len(text) - half :]


def for_the_gate(items: Iterable[tuple[str, str, str]]) -> list[dict[str, str]]:
    """The newest items. One that was said again counts as new, and stays in its first place."""
    said = [item for item in items if item[2]]
    newest = set(list(dict.fromkeys(reversed(said)))[:MAX_ITEMS])
    return [
        {"type": type_, "name": name[:200], "text": both_ends(text)}
        for type_, name, text in dict.fromkeys(item for item in said if item in newest)
    ]


@dataclass
class Conversation:
    user: str = ""
    tenant: str = ""
    thread: str = ""
    items: list[Said] = field(default_factory=list)
    started_ns: int = field(default_factory=time.time_ns)

    def add(self, role: str, text: str, name: str = "") -> None:
        """`role` is user, assistant or tool."""
        self.items += said_by(role, text, name)


CURRENT: ContextVar[Conversation | None] = ContextVar("memoryadmin_conversation", default=None)


@contextmanager
def serving(user: str = "", *, tenant: str = "", thread: str = "") -> Iterator[Conversation]:
    """Tells the gate whom the block serves, and what is `add`ed to the conversation in it."""
    token = CURRENT.set(conversation := Conversation(user, tenant, thread))
    try:
        yield conversation
    finally:
        CURRENT.reset(token)


class _Recent:
    """What governed sessions last carried for each person, for writes to their other stores."""

    def __init__(self) -> None:
        self._heard: OrderedDict[tuple[str, str], tuple[float, list[Said]]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, tenant: str, subject: str, items: Iterable[Said]) -> None:
        cut = [item._replace(text=both_ends(item.text)) for item in items]
        subject = canonical_id(subject)
        with self._lock:
            kept = [*self.of(tenant, subject), *cut][-MAX_ITEMS:]
            self._heard[tenant, subject] = time.monotonic(), kept
            self._heard.move_to_end((tenant, subject))
            if len(self._heard) > MAX_PEOPLE:
                self._heard.popitem(last=False)

    def of(self, tenant: str, subject: str) -> list[Said]:
        at, items = self._heard.get((tenant, canonical_id(subject)), (0, []))
        return items if subject and time.monotonic() - at < RECENT_SECONDS else []

    def forget(self, tenant: str, subject: str) -> None:
        with self._lock:
            self._heard.pop((tenant, canonical_id(subject)), None)


RECENT = _Recent()
# Each gives what the run around a call has said, for a tenant and a subject.
RUN_READERS: list[Callable[[str, str], Iterable[tuple[str, str, str]]]] = []


def context_of(
    tenant: str, subject: str, said: Iterable[tuple[str, str, str]]
) -> list[dict[str, str]]:
    """What the gate is shown with a write: their sessions, the run, `serving`, and the call."""
    served = current.items if (current := CURRENT.get()) else ()
    run = [item for read in RUN_READERS for item in read(tenant, subject)]
    return for_the_gate([*RECENT.of(tenant, subject), *run, *served, *said])
