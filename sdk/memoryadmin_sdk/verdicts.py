"""Tells the application, and through it the model, what the gate made of each write."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

logger = logging.getLogger("memoryadmin_sdk")

_FOR_MODEL = {
    "allow": "Saved.",
    "hold": "Not saved yet: this change awaits a person's review. Do not try it again.",
    "block": "Not saved: this change was blocked. Do not try it again.",
    "wait": "Not saved yet: this change waits until it can be checked. Do not try it again.",
}

_LISTS: ContextVar[tuple[list["Verdict"], ...]] = ContextVar("memoryadmin_verdicts", default=())
_OPEN: set[int] = set()  # the ids of the lists whose blocks have not ended


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["allow", "hold", "block", "wait"]  # wait: the server is away
    store: str
    address: str
    record_id: str
    reasons: Sequence[str] = ()
    promotion: str | None = None  # its id, if it is held
    parts: Sequence[str] = ()  # of a document, the lines and fields at fault
    saved_in_part: bool = False  # the other parts are being written
    is_stale: bool = False  # blocked for building on an old version, so worth making again

    @property
    def is_written(self) -> bool:
        """Wholly or in part."""
        return self.outcome == "allow" or self.saved_in_part

    @property
    def for_model(self) -> str:
        """What a memory tool should answer."""
        if self.saved_in_part:
            listed = "".join(f"\n{part}" for part in self.parts)
            return f"Saved in part. This awaits a person's review; do not try it again:{listed}"
        if self.is_stale:
            return " ".join(["Not saved.", *self.reasons])
        reasons = self.reasons if self.outcome == "block" else ()
        return " ".join([_FOR_MODEL[self.outcome], *reasons])


Callback = Callable[[Verdict], object]


@contextmanager
def verdicts() -> Iterator[list[Verdict]]:
    """A list that gains the verdict on each write of the block and its tasks, until it ends."""
    seen: list[Verdict] = []
    token = _LISTS.set((*_LISTS.get(), seen))
    _OPEN.add(id(seen))
    try:
        yield seen
    finally:
        _OPEN.remove(id(seen))
        _LISTS.reset(token)


def announce(verdict: Verdict, callback: Callback | None) -> None:
    for seen in _LISTS.get():
        if id(seen) in _OPEN:
            seen.append(verdict)
    try:
        if callback:
            callback(verdict)
    except Exception:  # the write must not depend on it
        logger.exception("`on_verdict` failed.")
