"""Governs a `Memory` in place, since its crews, scopes and tools all hold the same object."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import wrapt
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import embed_text
from crewai.memory.unified_memory import Memory
from crewai.tools.memory_tools import RememberTool
from crewai_core.lock_store import lock
from crewai_core.paths import db_storage_path

from memoryadmin_sdk.adapters.crewai import CREWAI, rows
from memoryadmin_sdk.adapters.crewai.adapter import Memories
from memoryadmin_sdk.adapters.crewai.storage import (
    CONSOLIDATION,
    Consolidation,
    GovernedStorage,
    record_of,
)
from memoryadmin_sdk.adapters.intercepting import of_everyone
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.tool_answers import notice_of, saved_nothing, with_notice
from memoryadmin_sdk.verdicts import verdicts

Method = Callable[..., Any]

_GOVERNORS: WeakValueDictionary[tuple[str, str], Governor[Memories]] = WeakValueDictionary()


def governed(target: Any, setup: Setup) -> Any:
    agents = [*getattr(target, "agents", ()), getattr(target, "manager_agent", None)]
    holders = [target, *(getattr(agent, "memory", None) for agent in agents)]
    if not (memories := [each for each in map(_memory_behind, holders) if each is not None]):
        raise TypeError("This crew has no memory. Give it `memory=True`, or govern a `Memory`.")
    for memory in memories:
        _govern(memory, setup)
    _watch_memories()
    return target


def _govern(memory: Memory, setup: Setup) -> None:
    if not isinstance(storage := memory._storage, LanceDBStorage):
        raise TypeError(f"CrewAI is governed on LanceDB, not on {type(storage).__name__}.")
    where = storage._path.resolve(), storage._table_name

    def adapter() -> Memories:
        outputs = str(Path(db_storage_path()) / "latest_kickoff_task_outputs.db")
        store = Memories(*where, outputs, setup.name, of_everyone(setup.ownership, CREWAI.title))
        store.embed = lambda text: embed_text(memory._embedder, text)
        store.lock, store.filters_reads = partial(lock, storage._lock_name), True
        return store

    _GOVERNORS[_table_of(storage)] = governor = setup.governor(where, adapter)
    memory._storage = GovernedStorage(storage, governor)


def _table_of(storage: LanceDBStorage) -> tuple[str, str]:
    return storage._lock_name, storage._table_name  # the lock is named after the folder


def _storage_of(memory: Any) -> Any:
    """Agents, flows and checkpoints each make a `Memory` of their own, on the same table."""
    private = memory.__pydantic_private__
    storage = private.get("_storage")
    if type(storage) is LanceDBStorage and (governor := _GOVERNORS.get(_table_of(storage))):
        storage = private["_storage"] = GovernedStorage(storage, governor)
    return storage


def _memory_behind(target: Any) -> Any:
    """A crew may hold a scope, which holds the memory."""
    is_last = target is None or isinstance(target, Memory)
    return target if is_last else _memory_behind(getattr(target, "_memory", None))


@cache
def _watch_memories() -> None:
    Memory._storage = property(_storage_of)  # type: ignore[assignment]
    wrapt.wrap_function_wrapper(Memory, "recall", _recall)
    wrapt.wrap_function_wrapper(Memory, "_encode_batch", _encode)
    wrapt.wrap_function_wrapper(RememberTool, "_run", _remember_tool)


def _recall(recall: Method, memory: Memory, args: Any, kwargs: Any) -> Any:
    """A recall searches the storage several times. Only what it returns is used."""
    if not isinstance(storage := memory._storage, GovernedStorage):
        return recall(*args, **kwargs)
    given = inspect.signature(recall).bind(*args, **kwargs).arguments
    scope = "/".join(filter(None, (memory.root_scope, given.get("scope"))))
    address = rows.address_of(scope, given.get("source"))
    with storage.governor.searching(address, given["query"]) as hits:
        matches = recall(*args, **kwargs)
        hits += [record_of(match.record, match.score) for match in matches]
    return matches


def _encode(encode: Method, memory: Memory, args: Any, kwargs: Any) -> Any:
    """CrewAI deletes the memories that a new one replaces first. The gate may then hold it."""
    if not isinstance(storage := memory._storage, GovernedStorage):
        return encode(*args, **kwargs)
    given = inspect.signature(encode).bind(*args, **kwargs).arguments
    consolidation = Consolidation(given.get("source") or "", bool(given.get("private")))
    token = CONSOLIDATION.set(consolidation)
    try:
        with verdicts() as seen:
            records = encode(*args, **kwargs)
    finally:
        CONSOLIDATION.reset(token)
    withheld = {verdict.record_id for verdict in seen if not verdict.is_written}
    if consolidation.replaced and not withheld:
        storage.delete(record_ids=consolidation.replaced)
    return [record for record in records if record.id not in withheld]


def _remember_tool(run: Method, tool: RememberTool, args: Any, kwargs: Any) -> Any:
    memory = _memory_behind(tool.memory)
    if not isinstance(getattr(memory, "_storage", None), GovernedStorage):
        return run(*args, **kwargs)
    with verdicts() as seen:
        try:
            result = run(*args, **kwargs)
        except AttributeError:  # it describes the record that was saved
            if not saved_nothing(seen):
                raise
        memory.drain_writes()  # several memories are saved in the background
    if notice := notice_of(seen):
        return notice if saved_nothing(seen) else with_notice(result, notice)
    return result
