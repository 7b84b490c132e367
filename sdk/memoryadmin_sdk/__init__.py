"""Puts an agent's memory under memoryadmin: `store = govern(store, name="support")`."""

import time
from collections.abc import Callable
from importlib import import_module
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

from memoryadmin_sdk.adapter import Adapter
from memoryadmin_sdk.adapters import system_of, systems
from memoryadmin_sdk.checks import run_checks
from memoryadmin_sdk.connection import Connection, default_connection, open_connections
from memoryadmin_sdk.conversation import serving
from memoryadmin_sdk.declaring import declaring, trusted
from memoryadmin_sdk.erasures import Erased
from memoryadmin_sdk.feedback import feedback
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Locator, Ownership
from memoryadmin_sdk.portal import portal_link
from memoryadmin_sdk.server import Rejected
from memoryadmin_sdk.verdicts import Verdict, verdicts

__all__ = [
    "Connection",
    "Erased",
    "Rejected",
    "Verdict",
    "declaring",
    "feedback",
    "flush",
    "govern",
    "govern_adapter",
    "portal_link",
    "run_checks",
    "serving",
    "trusted",
    "verdicts",
]

T = TypeVar("T")
A = TypeVar("A", bound=Adapter)


def govern(
    target: T,
    *,
    name: str,
    subject: Locator = None,
    scope: Locator = None,
    tenant: Locator = None,
    address_for: Callable[[str, str], Any] | None = None,
    copy: str = "",
    connection: Connection | None = None,
    system: str = "",
    on_verdict: Callable[[Verdict], object] | None = None,
    **options: Any,
) -> T:
    """A drop-in replacement for `target` that reports its use, asks the gate and obeys commands.

    `subject`, `scope` and `tenant` are each a value, or a function of the system's own address
    for a record. `address_for(scope, subject)` is their inverse, and lets a reviewer narrow a
    record's scope. `copy` names this physical copy of the store, where host and path will not do.
    `on_verdict` is called with the gate's verdict on each write.
    `system` picks the adapter where one client reaches several, and `options` are that adapter's.
    """
    found = systems().get(system) if system else system_of(target)
    if found is None:
        what = f"the system “{system}”" if system else type(target).__name__
        raise TypeError(f"There is no adapter for {what}. There are {', '.join(systems())}.")
    if iscoroutinefunction(on_verdict):
        raise TypeError(
            "`on_verdict` must be a plain function: it is called outside your event loop."
        )
    ownership = Ownership(subject, scope, tenant, address_for)
    setup = Setup(name, ownership, copy, connection or default_connection(), on_verdict)
    return cast(T, import_module(found.module).wrap(target, setup, **options))


def govern_adapter(adapter: A, *, connection: Connection | None = None) -> Governor[A]:
    """For an adapter of your own: carries out its commands, and returns what a wrapper calls."""
    return Governor(adapter, connection or default_connection())


def flush(timeout: float = 30) -> bool:
    """Return once the server has every span so far. False if it could not be reached in time."""
    until, is_sent = time.monotonic() + timeout, True
    for connection in open_connections():
        is_sent &= connection.flush(timeout and max(until - time.monotonic(), 0.001))
    return is_sent
