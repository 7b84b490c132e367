"""What only Agno's runs know: the conversation behind a write, and the tool that must answer."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from typing import Any
from weakref import WeakSet

import wrapt
from agno.learn import LearningMachine
from agno.memory import MemoryManager
from agno.tools.function import FunctionCall
from opentelemetry import context

from memoryadmin_sdk.adapters.agno.sessions import said_in
from memoryadmin_sdk.adapters.intercepting import Hook, Method, Pace, Steps
from memoryadmin_sdk.conversation import CURRENT, Conversation, Said
from memoryadmin_sdk.tool_answers import notice_of, saved_nothing, with_notice
from memoryadmin_sdk.verdicts import verdicts

GOVERNED: WeakSet[Any] = WeakSet()  # Agno's database objects
# The memory manager reads all of a user's memories before and after each update. That is no use.
IS_UPDATING = ContextVar("memoryadmin_agno_is_updating", default=False)
# It lists a user's memories to delete them, so a restricted person's must be listed too.
IS_CLEARING = ContextVar("memoryadmin_agno_is_clearing", default=False)
_MEMORY_TOOLS = ("add_memory", "update_memory", "update_user_memory")


@cache
def watch_runs() -> None:
    _hook(FunctionCall, _tool_call, "_execute", "_aexecute")
    _hook(MemoryManager, _extraction, "create_user_memories", "acreate_user_memories")
    _hook(MemoryManager, _update, "update_memory_task", "aupdate_memory_task")
    _hook(MemoryManager, _optimization, "optimize_memories", "aoptimize_memories")
    _hook(MemoryManager, _clearing, "clear_user_memories", "aclear_user_memories")
    _hook(MemoryManager, _labelled, "search_user_memories")
    _hook(LearningMachine, _labelled, "process", "aprocess")


def _hook(kind: type, hook: Hook, *names: str) -> None:
    def call(method: Method, instance: Any, args: Any, kwargs: Any) -> Any:
        given = dict(zip(inspect.signature(method).parameters, args, strict=False))
        pace = Pace(inspect.iscoroutinefunction(method))
        return pace.run(hook(method, instance, **given, **kwargs))

    for name in names:
        wrapt.wrap_function_wrapper(kind, name, call)


@contextmanager
def _hearing(said: Iterable[Said], thread: str = "") -> Iterator[None]:
    outer = CURRENT.get() or Conversation()
    token = CURRENT.set(replace(outer, thread=outer.thread or thread, items=[*outer.items, *said]))
    try:
        yield
    finally:
        CURRENT.reset(token)


def _tool_call(method: Method, call: FunctionCall) -> Steps:
    run = call.function._run_context
    said = said_in(map(vars, getattr(run, "messages", None) or ()))
    with _hearing(said, getattr(run, "session_id", "")), verdicts() as seen:
        outcome = yield method()
    if (notice := notice_of(seen)) and isinstance(outcome.result, str | None):
        is_false = saved_nothing(seen) and call.function.name in _MEMORY_TOOLS
        told = notice if is_false else with_notice(outcome.result or "", notice)
        call.result = outcome.result = told
    return outcome


def _labelled(method: Method, _: Any, /, **given: Any) -> Steps:
    """Outside a run, each model call is a trace of its own, and an erasure must find it."""
    labels = context.get_current()
    for key, value in (("user.id", given.get("user_id")), ("session.id", given.get("session_id"))):
        if value and not labels.get(key):  # OpenInference copies these keys to each span
            labels = context.set_value(key, str(value), labels)
    token = context.attach(labels)
    try:
        return (yield method(**given))
    finally:
        context.detach(token)


def _update(method: Method, manager: MemoryManager, /, **given: Any) -> Steps:
    token = IS_UPDATING.set(True)
    try:
        return (yield from _labelled(method, manager, **given))
    finally:
        IS_UPDATING.reset(token)


def _clearing(method: Method, _: MemoryManager, /, **given: Any) -> Steps:
    token = IS_CLEARING.set(True)
    try:
        return (yield method(**given))
    finally:
        IS_CLEARING.reset(token)


def _extraction(method: Method, manager: MemoryManager, /, **given: Any) -> Steps:
    """It runs in a thread of its own, outside the run's spans."""
    messages = [{"role": "user", "content": given.get("message")}]
    messages += [vars(message) for message in given.get("messages") or ()]
    with _hearing(said_in(messages)):
        return (yield from _update(method, manager, **given))


def _optimization(method: Method, manager: MemoryManager, /, **given: Any) -> Steps:
    """Agno deletes the memories before it saves their summary, which the gate may hold."""
    db: Any = manager.db
    if db not in GOVERNED or not given.get("apply", True):
        return (yield from _labelled(method, manager, **given))
    user_id = given.get("user_id") or "default"
    old = yield from _update(db.get_user_memories, manager, user_id=user_id)
    new = yield from _update(method, manager, **given | {"apply": False})
    if new and len(saved := (yield db.upsert_memories(new))) == len(new):
        replaced = {memory.memory_id for memory in old} - {memory.memory_id for memory in saved}
        yield db.delete_user_memories(sorted(replaced), user_id=user_id)
    return new
