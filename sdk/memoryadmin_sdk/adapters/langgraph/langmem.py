"""Shows the gate the conversation from which langmem's memory manager extracts."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

from memoryadmin_sdk.adapters.langgraph.runs import extracting_from


def follow(extraction: ModuleType) -> None:
    """The manager is no LangChain run, so no callback sees its input."""
    wrapt.wrap_function_wrapper(extraction, "MemoryStoreManager.invoke", _invoke)
    wrapt.wrap_function_wrapper(extraction, "MemoryStoreManager.ainvoke", _ainvoke)


def _invoke(invoke: Callable[..., Any], manager: Any, args: Any, kwargs: Any) -> Any:
    with extracting_from(_messages(*args, **kwargs)):
        return invoke(*args, **kwargs)


async def _ainvoke(invoke: Callable[..., Any], manager: Any, args: Any, kwargs: Any) -> Any:
    with extracting_from(_messages(*args, **kwargs)):
        return await invoke(*args, **kwargs)


def _messages(input: Any, *_: Any, **__: Any) -> list[Any]:
    return list(input["messages"])
