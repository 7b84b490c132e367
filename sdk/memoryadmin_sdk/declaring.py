from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

DECLARED: ContextVar[dict[str, Any] | None] = ContextVar("memoryadmin_declared", default=None)


@contextmanager
def declaring(
    source: str = "",
    *,
    name: str = "",
    derived_from: Sequence[str] = (),
    kind: str = "",
    expires_at: datetime | None = None,
) -> Iterator[None]:
    """States what the gate would otherwise infer about the writes inside the block.

    `source` is a source type and `name` its tool or speaker. `derived_from` holds record ids.
    """
    declared = {
        "source": {"type": source, "name": name} if source else None,
        "derived_from": list(derived_from),
        "kind": kind,
        "expires_at": expires_at.astimezone().isoformat() if expires_at else None,
    }
    token = DECLARED.set({key: value for key, value in declared.items() if value})
    try:
        yield
    finally:
        DECLARED.reset(token)


@contextmanager
def trusted() -> Iterator[None]:
    """The writes inside the block are the application's own text, such as a first system prompt.

    No signal but a secret stops them, so never run a model or a tool in the block.
    """
    token = DECLARED.set(declared := {"source": {"type": "application", "name": ""}})
    try:
        yield
    finally:
        DECLARED.reset(token)
        declared.clear()  # a task that the block started has its own copy of the context


@contextmanager
def expiring(at: datetime | None) -> Iterator[None]:
    """For a store that keeps a date of its own. A date that the application declared wins."""
    dated = {"expires_at": at.isoformat()} if at else {}
    token = DECLARED.set(dated | (DECLARED.get() or {}))
    try:
        yield
    finally:
        DECLARED.reset(token)
