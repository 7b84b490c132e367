"""A memory tool whose every command is reviewed first."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import wrapt
from anthropic.tools.memory import (
    BetaAsyncAbstractMemoryTool,
    BetaAsyncLocalFilesystemMemoryTool,
    BetaLocalFilesystemMemoryTool,
)

from memoryadmin_sdk.adapters.anthropic_tool.files import Files
from memoryadmin_sdk.adapters.anthropic_tool.review import Review, Spans
from memoryadmin_sdk.adapters.anthropic_tool.shelf import TOP, Shelf
from memoryadmin_sdk.adapters.anthropic_tool.subclass import Subclass, ToolFor
from memoryadmin_sdk.adapters.intercepting import Method, Pace, Steps, bare
from memoryadmin_sdk.governor import Setup

_COMMANDS = ("execute", "view", "create", "str_replace", "insert", "delete", "rename")
_STORING = ("create", "str_replace", "insert", "_read", "_write")


def governed(tool: Any, setup: Setup, tool_for: ToolFor | None) -> Any:
    tool = bare(tool)
    shelf: Shelf
    if _keeps_plain_files(tool):
        shelf = Files(tool.memory_root, setup)
    else:
        shelf = Subclass(tool, setup, tool_for)
    return GovernedTool(tool, shelf)


def _keeps_plain_files(tool: Any) -> bool:
    """A subclass that writes in its own way may encrypt, so its files are not touched directly."""
    return any(
        isinstance(tool, base)
        and all(getattr(type(tool), name, None) is getattr(base, name, None) for name in _STORING)
        for base in (BetaLocalFilesystemMemoryTool, BetaAsyncLocalFilesystemMemoryTool)
    )


class GovernedTool(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, tool: Any, shelf: Shelf) -> None:
        super().__init__(tool)
        self._self_shelf, self._self_review = shelf, Review(shelf)
        self._self_pace = Pace(isinstance(tool, BetaAsyncAbstractMemoryTool))

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name == "call":  # it parses the input, and must then reach our `execute`
            return partial(type(self.__wrapped__).call, self)
        if name == "clear_all_memory":
            return self._reviewed(found, lambda: self._self_review.deletion(TOP))
        return self._reviewed(found, self._self_review.of) if name in _COMMANDS else found

    def _reviewed(self, command: Method, review: Callable[..., Spans | str]) -> Method:
        def hook(method: Method, /, *args: Any, **kwargs: Any) -> Steps:
            self._self_shelf.enter()
            answer = yield self._self_pace.aside(review, *args, **kwargs)
            if isinstance(answer, str):
                return answer
            with ExitStack() as spans:
                for span in answer:
                    spans.enter_context(span)
                return (yield method(*args, **kwargs))

        return self._self_pace.hooked(hook, command)
