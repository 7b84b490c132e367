"""Calls the extractor under test. Whatever goes wrong in it is that case's result."""

import asyncio
import copy
import inspect
import traceback
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from memoryadmin_sdk.content import TEXT_KEYS, text_of

MAX_MEMORIES, MAX_MEMORY = 1000, 50_000  # the server's limits
MAX_ERROR = 800

Extractor = Callable[[list[dict[str, str]]], Any]  # returns memories, or an awaitable of them
Case = dict[str, Any]


class _BadAnswer(Exception):
    pass


def extract_each(extract: Extractor, cases: Iterable[Case]) -> list[dict[str, Any]]:
    results = []
    # One loop serves every case, since an async client stays tied to its first. It has a thread of
    # its own, because the caller's may be running a loop already, as a notebook's is.
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        for case in cases:
            try:
                answer = extract(copy.deepcopy(case["messages"]))
                if _is_async(answer):
                    waiting = _awaited(answer)
                    answer = thread.submit(
                        copy_context().run, loop.run_until_complete, waiting
                    ).result()
                results.append(_result(case, answer))
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                results.append(_failure(case, error))
    return results


async def extract_async(extract: Extractor, case: Case) -> dict[str, Any]:
    try:
        answer = extract(copy.deepcopy(case["messages"]))
        return _result(case, await _awaited(answer) if _is_async(answer) else answer)
    except (Exception, SystemExit) as error:
        return _failure(case, error)


def _is_async(answer: Any) -> bool:
    return inspect.isawaitable(answer) or inspect.isasyncgen(answer)


async def _awaited(answer: Awaitable[Any] | Any) -> Any:
    return [each async for each in answer] if inspect.isasyncgen(answer) else await answer


def _result(case: Case, answer: Any) -> dict[str, Any]:
    if isinstance(answer, str | bytes | Mapping) or not isinstance(answer, Iterable):
        kind = "None" if answer is None else f"a {type(answer).__name__}"
        raise _BadAnswer(f"It returned {kind}. It must return a list of memories, even if empty.")
    memories: list[str] = []
    for memory in answer:
        if len(memories) == MAX_MEMORIES:
            raise _BadAnswer(f"It returned more than the limit of {MAX_MEMORIES:,} memories.")
        if len(text := _text(memory)) > MAX_MEMORY:
            raise _BadAnswer(f"A memory is longer than the limit of {MAX_MEMORY:,} characters.")
        memories.append(text)
    return {"case": case["name"], "memories": memories}


def _text(memory: Any) -> str:
    """Of a record such as Mem0's, only the text: nobody said its id or its date."""
    if hasattr(memory, "model_dump"):
        memory = memory.model_dump()
    elif is_dataclass(memory) and not isinstance(memory, type):
        memory = asdict(memory)
    if isinstance(memory, Mapping):
        key = next((key for key in TEXT_KEYS if memory.get(key)), None)
        return text_of(memory[key] if key else dict(memory))
    if not isinstance(memory, str):
        raise _BadAnswer(f"A memory must be a string or a dict, not a {type(memory).__name__}.")
    return memory


def _failure(case: Case, error: BaseException) -> dict[str, Any]:
    cause = str(error)[:MAX_ERROR]
    if not isinstance(error, _BadAnswer):
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(last.filename).name}, line {last.lineno}"
        cause = f"{type(error).__name__}{': ' if cause else ''}{cause} ({where})"
    return {"case": case["name"], "error": cause}
