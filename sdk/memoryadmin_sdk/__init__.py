"""Puts an agent's memory under memoryadmin: `store = govern(store, name="support")`."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from memoryadmin_sdk.checks import run_checks
from memoryadmin_sdk.connection import Connection, default_connection, open_connections
from memoryadmin_sdk.declaring import declaring
from memoryadmin_sdk.ownership import Locator, Ownership
from memoryadmin_sdk.portal import portal_link
from memoryadmin_sdk.server import Rejected

__all__ = ["Connection", "Rejected", "declaring", "flush", "govern", "portal_link", "run_checks"]

T = TypeVar("T")

# The class that marks a memory system, and the adapter module that wraps it.
_ADAPTERS = {
    ("langgraph.store.base", "BaseStore"): "langgraph.store",
    ("langgraph.checkpoint.base", "BaseCheckpointSaver"): "langgraph.checkpointer",
}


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
) -> T:
    """A drop-in replacement for `target` that reports its use, asks the gate and obeys commands.

    `subject`, `scope` and `tenant` are each a value, or a function of the system's own address
    for a record. `address_for(scope, subject)` is their inverse, and lets a reviewer narrow a
    record's scope. `copy` names this physical copy of the store, where host and path will not do.
    """
    for (module, base), adapter in _ADAPTERS.items():
        # A framework that is not imported cannot have made the target, and need not be installed.
        if module in sys.modules and isinstance(target, getattr(sys.modules[module], base)):
            wrap: Any = import_module(f"memoryadmin_sdk.adapters.{adapter}").wrap
            ownership = Ownership(subject, scope, tenant, address_for)
            return cast(T, wrap(target, name, ownership, copy, connection or default_connection()))
    raise TypeError(
        f"There is no adapter for {type(target).__name__}. "
        "govern() takes a LangGraph store or checkpointer."
    )


def flush(timeout: float = 30) -> bool:
    """Return once the server has every span so far. False if it could not be reached in time."""
    return all([connection.flush(timeout) for connection in open_connections()])  # noqa: C419
