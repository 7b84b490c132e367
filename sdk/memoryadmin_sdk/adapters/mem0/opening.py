"""`connect` does without Mem0, whose import writes to the home directory."""

from typing import Any

from memoryadmin_sdk.adapters.mem0.connected import Connected
from memoryadmin_sdk.governor import Setup


def wrap(memory: Any, setup: Setup) -> Any:
    from memoryadmin_sdk.adapters.mem0.governed import governed

    return governed(memory, setup)


def connect(settings: dict[str, str], name: str) -> Connected:
    if settings["history"] == ":memory:":
        raise ValueError("A history that is kept in memory is reached only by govern().")
    return Connected(settings, name)
