"""A LangGraph checkpointer that is watched but never held back: resuming needs every checkpoint."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import wrapt
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.checkpoint.base.id import UUID

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapter import Copy, Cutoffs, Found, Lifespan, Searched, ThreadAdapter, Wanted
from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.adapters.langgraph import CHECKPOINTER, history, pruning
from memoryadmin_sdk.adapters.langgraph.backing import Backing, opened
from memoryadmin_sdk.adapters.langgraph.runs import RUNS
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Ownership

Saver = BaseCheckpointSaver[Any]

_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)


def wrap(saver: Saver, setup: Setup) -> "GovernedCheckpointer":
    saver = bare(saver)
    adapter = CheckpointerAdapter(Backing(saver), setup.name, setup.ownership)
    setup.governor(id(saver), lambda: adapter, anew=True)
    return GovernedCheckpointer(saver, adapter, setup.connection)


def connect(settings: dict[str, str], name: str) -> "CheckpointerAdapter":
    return CheckpointerAdapter(opened("checkpoint", "Saver", settings), name, Ownership())


def _thread(config: RunnableConfig) -> str:
    return str(config["configurable"]["thread_id"])


def _outline(saved: CheckpointTuple) -> tuple[datetime, datetime | None]:
    """When it was saved, and when its parent was: a checkpoint's id is a UUID with the time."""
    parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id")
    parent_at = _UUID_EPOCH + timedelta(microseconds=UUID(parent).time // 10) if parent else None
    return datetime.fromisoformat(saved.checkpoint["ts"]), parent_at


def _is_a_subgraphs(config: RunnableConfig) -> bool:
    return bool(config["configurable"].get("checkpoint_ns"))


def _is_erased(config: RunnableConfig) -> bool:
    running = RUNS.of_thread(_thread(config))
    return bool(running and running.is_erased)


def _as_if_saved(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    return {"configurable": {**config["configurable"], "checkpoint_id": checkpoint["id"]}}


class CheckpointerAdapter(ThreadAdapter):
    system = CHECKPOINTER

    def __init__(self, backing: Backing, name: str, ownership: Ownership) -> None:
        super().__init__(name, ownership)
        self._saver, self._backing = backing.target, backing

    @property
    def abilities(self) -> list[str]:
        return ["prune"] if self._backing.file else []

    def default_copy(self) -> Copy:
        return self._backing.copy

    def addresses(self) -> set[str]:
        return {_thread(saved.config) for saved in self._saver.list(None)}

    def homes_of(self, person: Wanted) -> set[str]:
        if self.ownership.subject is not None:
            return super().homes_of(person)
        # LangGraph copies a run's `user_id` into the metadata, keeping its type.
        ids: list[str | int] = [subject := person.subject]
        if subject.isdecimal() and len(subject) < 19 and str(int(subject)) == subject:
            ids.append(int(subject))
        saved = (s for id_ in ids for s in self._saver.list(None, filter={"user_id": id_}))
        threads = {_thread(checkpoint.config) for checkpoint in saved}
        return {thread for thread in threads if self.ownership.of(thread).tenant == person.tenant}

    def find_remnants(self, cutoff_of: Cutoffs) -> list[Found]:
        """A thread id may be used again. A remnant dates or descends from before its erasure."""
        remnants = {
            _thread(saved.config)
            for saved in self._saver.list(None)
            if (cutoff := cutoff_of(_thread(saved.config)))
            and any(at and at <= cutoff for at in _outline(saved))
        }
        return [Found(thread) for thread in remnants]

    def delete_thread(self, thread: str) -> None:
        # A run that is under way has the whole conversation in hand, and would save it again.
        if running := RUNS.of_thread(thread):
            running.is_erased = True
        self._saver.delete_thread(thread)

    def searched(self, person: Wanted) -> Searched:
        checked = "Each thread of theirs lists no checkpoint."
        if self.ownership.subject is None:
            checked += " A thread was known as theirs by its spans, or by its `user_id`."
        partial = bool(person.tenant) and self.ownership.tenant is None
        if partial:
            checked += " Threads that no span showed could not be told from another tenant's."
        return Searched(checked, partial)

    def purge(self) -> str:
        return self._backing.purge()

    def prune(self, thread: str, keep: int) -> tuple[int, int]:
        return pruning.prune(self._saver, self._backing.file or "", thread, keep)

    def lifespan(self, thread: str) -> Lifespan | None:
        newest = list(self._saver.list({"configurable": {"thread_id": thread}}, limit=1))
        if not newest:
            return None
        return Lifespan(
            last=datetime.now(UTC) if RUNS.of_thread(thread) else _outline(newest[0])[0]
        )

    def close(self) -> None:
        self._backing.close()


class GovernedCheckpointer(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, saver: Saver, adapter: CheckpointerAdapter, connection: Connection) -> None:
        super().__init__(saver)
        self._self_adapter, self._self_connection = adapter, connection

    def with_allowlist(self, extra_allowlist: Any) -> "GovernedCheckpointer":
        clone = self.__wrapped__.with_allowlist(extra_allowlist)
        return GovernedCheckpointer(clone, self._self_adapter, self._self_connection)

    def put(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any) -> Any:
        if _is_erased(config):
            return _as_if_saved(config, checkpoint)
        with self._saving(config, checkpoint):
            return self.__wrapped__.put(config, checkpoint, *args, **kwargs)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any
    ) -> Any:
        if _is_erased(config):
            return _as_if_saved(config, checkpoint)
        with self._saving(config, checkpoint):
            return await self.__wrapped__.aput(config, checkpoint, *args, **kwargs)

    def put_writes(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> None:
        if not _is_erased(config):
            self.__wrapped__.put_writes(config, *args, **kwargs)

    async def aput_writes(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> None:
        if not _is_erased(config):
            await self.__wrapped__.aput_writes(config, *args, **kwargs)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        started = time.time_ns()
        return self._loaded(config, self.__wrapped__.get_tuple(config), started)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        started = time.time_ns()
        return self._loaded(config, await self.__wrapped__.aget_tuple(config), started)

    @contextmanager
    def _saving(self, config: RunnableConfig, checkpoint: Checkpoint) -> Iterator[None]:
        messages = None if _is_a_subgraphs(config) else history.messages_in(checkpoint)
        self._note_history(config, messages)
        with self._span("create_checkpoint", config) as span:
            span |= history.size_of(messages)
            span["memoryadmin.checkpoint.id"] = checkpoint["id"]
            span["memoryadmin.checkpoint.parent_id"] = config["configurable"].get("checkpoint_id")
            yield

    def _note_history(self, config: RunnableConfig, messages: list[BaseMessage] | None) -> None:
        """Messages that were there and are gone have been trimmed or summarised."""
        if messages is None or not (running := RUNS.of_thread(_thread(config))):
            return
        before, running.history = running.history, messages
        if before and history.was_cut(before, messages):
            with self._span("compact_session", config) as span:
                span |= history.size_of(messages)
                span["gen_ai.input.messages"] = history.as_json(before)
                span["gen_ai.output.messages"] = history.as_json(messages)

    def _loaded(
        self, config: RunnableConfig, saved: CheckpointTuple | None, started_ns: int
    ) -> CheckpointTuple | None:
        """Every run loads a checkpoint. It is a resume when the run has no new input."""
        running = RUNS.of_thread(_thread(config))
        if not running or _is_a_subgraphs(config):
            return saved
        if saved and running.history is None:
            running.history = history.messages_in(saved.checkpoint)
        if running.resuming:
            running.resuming = False
            with self._span("resume_checkpoint", config, started_ns) as span:
                wanted = config["configurable"].get("checkpoint_id")
                span["memoryadmin.checkpoint.id"] = saved.checkpoint["id"] if saved else wanted
                span["error.type"] = None if saved else "CheckpointNotFound"
        return saved

    def _span(self, name: str, config: RunnableConfig, start_ns: int | None = None) -> Any:
        adapter, tracer = self._self_adapter, self._self_connection.tracer
        running, owner = RUNS.of_thread(_thread(config)), adapter.ownership.of(_thread(config))
        run, graph_id = (running.run, running.graph_id) if running else (None, None)
        setting = RUNS.setting(tracer, run, graph_id, config)
        setting.user, setting.tenant = owner.subject or setting.user, owner.tenant or setting.tenant
        return reporting.operation(tracer, name, adapter.name, setting, start_ns)
