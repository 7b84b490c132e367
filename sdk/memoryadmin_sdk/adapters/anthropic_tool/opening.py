"""Picks the way to reach a tool's files. Only `wrap` needs `anthropic`."""

from collections.abc import Callable
from typing import Any

from memoryadmin_sdk.adapters.anthropic_tool.adapter import FilesAdapter
from memoryadmin_sdk.adapters.directory import governed as directory
from memoryadmin_sdk.adapters.directory.adapter import DirectoryAdapter
from memoryadmin_sdk.governor import Setup


def wrap(tool: Any, setup: Setup, tool_for: Callable[[str, str], Any] | None = None) -> Any:
    """`tool_for(subject, tenant)` makes anyone's tool, for a backend of the application's own."""
    from memoryadmin_sdk.adapters.anthropic_tool.tool import governed

    return governed(tool, setup, tool_for)


def connect(settings: dict[str, str], name: str) -> DirectoryAdapter:
    return directory.connect(settings, name, FilesAdapter)
