"""A LangGraph checkpointer that is watched but never held back: resuming needs every checkpoint."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import wrapt
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapter import Copy, Erased, NotConfirmed
from memoryadmin_sdk.adapters.langgraph.backing import Backing
from memoryadmin_sdk.adapters.langgraph.runs import RUNS
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.executor import Executor
from memoryadmin_sdk.ownership import Ownership

Saver = BaseCheckpointSaver[Any]


def wrap(
    saver: Saver, name: str, ownership: Ownership, copy: str, connection: Connection
) -> "GovernedCheckpointer":
    saver = getattr(saver, "__wrapped__", saver)  # it may be governed already
    adapter = CheckpointerAdapter(saver, name, ownership, Backing(saver, copy))
    connection.add((name, id(saver)), Executor(adapter, connection.server))
    return GovernedCheckpointer(saver, adapter, connection)


def _thread(config: RunnableConfig) -> str:
    return str(config["configurable"]["thread_id"])


class CheckpointerAdapter:
    """A checkpoint's address is its thread id."""

    system, layer = "LangGraph checkpointer", "checkpoint"

    def __init__(self, saver: Saver, name: str, ownership: Ownership, backing: Backing) -> None:
        self._saver, self.name, self.ownership, self._backing = saver, name, ownership, backing

    @property
    def copy(self) -> Copy:
        return self._backing.copy

    def erase(
        self, subject: str, tenant: str, records: Sequence[Sequence[str]], threads: Sequence[str]
    ) -> Erased:
        found = {thread for thread in threads if self._exists(thread)}
        found |= self._threads_of(subject, tenant)
        for thread in found:
            self._saver.delete_thread(thread)
        if any(map(self._exists, found)) or self._threads_of(subject, tenant):
            raise NotConfirmed("The checkpointer still lists their threads after deleting them.")
        checked = "Each thread of theirs was deleted, and lists no checkpoint."
        partial = bool(tenant) and self.ownership.tenant is None
        if partial:
            checked += " Threads that no span showed could not be told from another tenant's."
        return Erased(len(found), checked + self._backing.purge(), partial)

    def _exists(self, thread: str) -> bool:
        return bool(list(self._saver.list({"configurable": {"thread_id": thread}}, limit=1)))

    def _threads_of(self, subject: str, tenant: str) -> set[str]:
        if self.ownership.subject is not None:
            threads = {_thread(saved.config) for saved in self._saver.list(None)}
            return {t for t in threads if self.ownership.is_theirs(t, subject, tenant)}
        # LangGraph copies a run's `user_id` into the metadata, keeping its type.
        ids: list[str | int] = [subject]
        if subject.isdecimal() and len(subject) < 19 and str(int(subject)) == subject:
            ids.append(int(subject))
        saved = (s for id_ in ids for s in self._saver.list(None, filter={"user_id": id_}))
        threads = {_thread(checkpoint.config) for checkpoint in saved}
        return {thread for thread in threads if self.ownership.of(thread).tenant == tenant}


class GovernedCheckpointer(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, saver: Saver, adapter: CheckpointerAdapter, connection: Connection) -> None:
        super().__init__(saver)
        self._self_adapter, self._self_connection = adapter, connection

    def with_allowlist(self, extra_allowlist: Any) -> "GovernedCheckpointer":
        clone = self.__wrapped__.with_allowlist(extra_allowlist)
        return GovernedCheckpointer(clone, self._self_adapter, self._self_connection)

    def put(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any) -> Any:
        with self._saving(config, checkpoint):
            return self.__wrapped__.put(config, checkpoint, *args, **kwargs)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any
    ) -> Any:
        with self._saving(config, checkpoint):
            return await self.__wrapped__.aput(config, checkpoint, *args, **kwargs)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        started = time.time_ns()
        return self._loaded(config, self.__wrapped__.get_tuple(config), started)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        started = time.time_ns()
        return self._loaded(config, await self.__wrapped__.aget_tuple(config), started)

    @contextmanager
    def _saving(self, config: RunnableConfig, checkpoint: Checkpoint) -> Iterator[None]:
        with self._span("create_checkpoint", config) as span:
            span["memoryadmin.checkpoint.id"] = checkpoint["id"]
            span["memoryadmin.checkpoint.parent_id"] = config["configurable"].get("checkpoint_id")
            yield

    def _loaded(
        self, config: RunnableConfig, saved: CheckpointTuple | None, started_ns: int
    ) -> CheckpointTuple | None:
        """Every run loads a checkpoint. It is a resume when the run has no new input."""
        running = RUNS.of_thread(_thread(config))
        if saved and running and running.resuming:
            running.resuming = False
            with self._span("resume_checkpoint", config, started_ns) as span:
                span["memoryadmin.checkpoint.id"] = saved.checkpoint["id"]
        return saved

    def _span(self, name: str, config: RunnableConfig, start_ns: int | None = None) -> Any:
        adapter, tracer = self._self_adapter, self._self_connection.tracer
        running, owner = RUNS.of_thread(_thread(config)), adapter.ownership.of(_thread(config))
        run, graph_id = (running.run, running.graph_id) if running else (None, None)
        setting = RUNS.setting(tracer, run, graph_id, config)
        setting.user, setting.tenant = owner.subject or setting.user, owner.tenant or setting.tenant
        return reporting.operation(tracer, name, adapter.name, setting, start_ns)
