"""Follows LangChain runs, to give the gate their messages and give spans their trace."""

import json
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import wrapt
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph._internal._constants import CONFIG_KEY_RUNTIME, PUSH
from langgraph.types import Command
from opentelemetry import context as otel_context
from opentelemetry import trace

from memoryadmin_sdk.adapters.langgraph.tool_results import correct_tool_results
from memoryadmin_sdk.conversation import CURRENT, RUN_READERS, Conversation, for_the_gate
from memoryadmin_sdk.reporting import RUN_FINDERS, RunContext, ambient

_TYPES = {"human": "user_message", "ai": "model", "tool": "tool_result", "function": "tool_result"}
_ROLES = {"user_message": "user", "model": "assistant", "tool_result": "tool", "document": "tool"}

Item = tuple[str, str, str]  # source type; speaker, tool or record id; text
Step = tuple[UUID, str]  # the run of a graph, and the tag of one of its steps

_EXTRACTING: ContextVar[list[Item] | None] = ContextVar("memoryadmin_extracting", default=None)


@dataclass
class Branch:
    """What a run has heard. A task that is sent its own messages has a branch to itself."""

    state: Any = ()  # the graph's messages, as last seen
    prompts: dict[str, Sequence[BaseMessage]] = field(default_factory=dict)  # the last, by person
    results: list[tuple[str, Item]] = field(default_factory=list)  # each with whom it was for

    def hear(self, items: Iterable[Item]) -> None:
        person = _served()
        self.results += [(person, item) for item in items]

    def said(self, person: str = "") -> list[Item]:
        """Without what was for somebody else, as when one job serves people in turn."""
        person = person or _served()
        prompts = [(whom, i) for whom, prompt in [*self.prompts.items()] for i in _items(prompt)]
        heard = [*prompts, *self.results]
        return [*_items(self.state), *(i for whom, i in heard if whom in ("", person or whom))]


@dataclass
class Run:
    """One top-level invocation, with everything that runs inside it."""

    id: UUID
    name: str
    parent: otel_context.Context = field(default_factory=otel_context.get_current)
    started_ns: int = field(default_factory=time.time_ns)
    branches: dict[UUID, Branch] = field(default_factory=dict)  # of each member
    forks: dict[UUID, tuple[Branch, int]] = field(default_factory=dict)  # from where, and when
    spans: dict[trace.Tracer, trace.Span] = field(default_factory=dict)
    heard_by: dict[Step, int] = field(default_factory=dict)  # how many results a step began with
    people: dict[trace.Tracer, str] = field(default_factory=dict)  # whom each span is about

    def fork(self, member: UUID, step: Step) -> None:
        """A task that starts late takes nothing from those of its step that have ended."""
        trunk = self.branches[member]
        shared = self.heard_by.setdefault(step, len(trunk.results))
        self.forks[member] = trunk, shared
        self.branches[member] = Branch(results=trunk.results[:shared])

    def rejoin(self, member: UUID) -> None:
        """Later steps may build on what its branch has fetched."""
        if fork := self.forks.pop(member, None):
            trunk, shared = fork
            trunk.results += self.branches[member].results[shared:]


@dataclass
class ThreadRun:
    run: Run
    graph_id: UUID
    resuming: bool
    is_erased: bool = False
    history: list[BaseMessage] | None = None  # as last loaded or saved
    people: dict[object, tuple[str, str]] = field(default_factory=dict)  # user and tenant, by saver

    def stop_saving(self) -> None:
        self.is_erased = True


def _served() -> str:
    return (served.user if (served := CURRENT.get()) else "") or ambient("user.id")


def _items(messages: Any) -> Iterable[Item]:
    try:
        converted = convert_to_messages(messages if isinstance(messages, list) else [messages])
    except (ValueError, NotImplementedError):  # a state key that is only called "messages"
        return []
    return [(_TYPES[m.type], m.name or "", str(m.text)) for m in converted if m.type in _TYPES]


@contextmanager
def extracting_from(messages: Any) -> Iterator[None]:
    """The block's prompts quote these messages as the user's words, a tool's result included."""
    token = _EXTRACTING.set(list(_items(messages)))
    try:
        yield
    finally:
        _EXTRACTING.reset(token)


class Runs(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self._by_member: dict[UUID, Run] = {}
        self._by_thread: dict[str, ThreadRun] = {}
        self._lock = threading.Lock()

    def current(self) -> tuple[Run | None, UUID | None, Mapping[str, Any]]:
        """The run around the calling node or tool, that caller's own run id, and its config."""
        config = var_child_runnable_config.get() or {}
        run_id = getattr(config.get("callbacks"), "parent_run_id", None)
        return self._by_member.get(run_id) if run_id else None, run_id, config

    def around_call(self, tracer: trace.Tracer) -> RunContext | None:
        run, run_id, config = self.current()
        return self.setting(tracer, run, run_id, config) if run else None

    def said_around_call(self, tenant: str, subject: str) -> list[Item]:
        return [*(_EXTRACTING.get() or ()), *self.branch_of(self.current()[1]).said()]

    def branch_of(self, member: UUID | None) -> Branch:
        """Outside any run, an empty one."""
        run = self._by_member.get(member) if member else None
        return run.branches[member] if run and member else Branch()

    def of_thread(self, thread: str) -> ThreadRun | None:
        """A checkpointer is called outside any node, where only the thread tells runs apart."""
        return self._by_thread.get(thread)

    def of_threads(self) -> list[ThreadRun]:
        return list(self._by_thread.values())

    def setting(
        self, tracer: trace.Tracer, run: Run | None, run_id: UUID | None, config: Mapping[str, Any]
    ) -> RunContext:
        stated = {**config.get("configurable", {}), **config.get("metadata", {})}
        outer, served = run.parent if run else None, CURRENT.get() or Conversation()
        setting = RunContext(
            user=str(
                stated.get("user_id")
                or _runtime_user(stated)
                or served.user
                or ambient("user.id", outer)
            ),
            tenant=served.tenant or ambient("memoryadmin.tenant", outer),
            thread=str(stated.get("thread_id", served.thread)),
            started_ns=served.started_ns,
        )
        if run and run_id:
            span = _openinference_span(run_id) or self._own_span(tracer, run, setting)
            setting.parent, setting.started_ns = trace.set_span_in_context(span), run.started_ns
        return setting

    def _own_span(self, tracer: trace.Tracer, run: Run, setting: RunContext) -> trace.Span:
        """Started only now, so that runs which touch nothing governed are never reported."""
        with self._lock:
            if tracer not in run.spans:
                run.spans[tracer] = tracer.start_span(
                    f"invoke_agent {run.name}", run.parent, start_time=run.started_ns
                )
        known = {
            "user.id": setting.user,
            "memoryadmin.tenant": setting.tenant,
            "gen_ai.conversation.id": setting.thread,
        }
        run.people[tracer] = _served() or setting.user or run.people.get(tracer, "")
        run.spans[tracer].set_attributes({key: value for key, value in known.items() if value})
        return run.spans[tracer]

    def _join(self, run_id: UUID, parent_run_id: UUID | None, name: str) -> Run:
        run = (self._by_member.get(parent_run_id) if parent_run_id else None) or Run(run_id, name)
        run.branches[run_id] = self.branch_of(parent_run_id)
        self._by_member[run_id] = run
        return run

    def _leave(self, run_id: UUID, error: BaseException | None = None) -> None:
        run = self._by_member.get(run_id)
        if run is None:
            return
        run.rejoin(run_id)
        if run.id != run_id:
            return
        for member in [*run.branches]:
            self._by_member.pop(member, None)
        for thread, entry in list(self._by_thread.items()):
            if entry.run is run:
                self._by_thread.pop(thread, None)
        for tracer, span in run.spans.items():
            _finish(span, run.branches[run.id].said(run.people.get(tracer, "")), error)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        run = self._join(run_id, kwargs.get("parent_run_id"), kwargs.get("name") or "graph")
        metadata = kwargs.get("metadata") or {}
        if _EXTRACTING.get() is None and (messages := _messages_of(inputs)):
            if PUSH in metadata.get("langgraph_triggers", ()):
                # What runs inside a task has its triggers, but not its tag.
                tag = next((t for t in kwargs.get("tags") or () if t.startswith("graph:step:")), "")
                run.fork(run_id, (kwargs["parent_run_id"], tag) if tag else (run_id, ""))
            run.branches[run_id].state = messages
        thread = str(metadata.get("thread_id", ""))
        known = self._by_thread.get(thread)
        if thread and not (known and known.run is run):
            resuming = inputs is None or (isinstance(inputs, Command) and inputs.resume is not None)
            self._by_thread[thread] = ThreadRun(run, run_id, resuming)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (run := self._by_member.get(run_id)) and run.id == run_id:
            trunk = run.branches[run_id]
            trunk.state = _messages_of(outputs) or trunk.state
        self._leave(run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._leave(run_id, error)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any
    ) -> None:
        if _EXTRACTING.get() is None:
            self.branch_of(kwargs.get("parent_run_id")).prompts[_served()] = messages[0]

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any
    ) -> None:
        self._join(run_id, kwargs.get("parent_run_id"), (serialized or {}).get("name", "tool"))

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        text = output.text if isinstance(output, BaseMessage) else output
        self.branch_of(run_id).hear([("tool_result", kwargs.get("name") or "", str(text))])
        self._leave(run_id)

    on_tool_error = on_chain_error

    def on_retriever_end(self, documents: Sequence[Document], **kwargs: Any) -> None:
        found = (("document", "", document.page_content) for document in documents)
        self.branch_of(kwargs.get("parent_run_id")).hear(found)


def _runtime_user(configurable: Mapping[str, Any]) -> Any:
    """From the `context` that the graph was invoked with. `get_runtime` works only in a node."""
    context = getattr(configurable.get(CONFIG_KEY_RUNTIME), "context", None)
    return (
        context.get("user_id")
        if isinstance(context, Mapping)
        else getattr(context, "user_id", None)
    )


def _messages_of(state: Any) -> Any:
    return state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)


def _openinference_span(run_id: UUID) -> trace.Span | None:
    """OpenInference does not make its spans current, so ours must be put under them by hand."""
    module = sys.modules.get("openinference.instrumentation.langchain")
    if module and (instrumentor := module.LangChainInstrumentor()).is_instrumented_by_opentelemetry:
        span: trace.Span | None = instrumentor.get_span(run_id)
        return span
    return None


def _finish(span: trace.Span, said: list[Item], error: BaseException | None) -> None:
    messages = [
        {
            "role": _ROLES[i["type"]],
            "name": i["name"],
            "parts": [{"type": "text", "content": i["text"]}],
        }
        for i in for_the_gate(said)
        if i["type"] in _ROLES  # a recalled memory has a span of its own
    ]
    span.set_attribute("gen_ai.operation.name", "invoke_agent")
    span.set_attribute("gen_ai.input.messages", json.dumps(messages))
    if error:
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(trace.StatusCode.ERROR)
    span.end()


RUNS = Runs()
correct_tool_results()
wrapt.register_post_import_hook(f"{__package__}.langmem:follow", "langmem.knowledge.extraction")
RUN_FINDERS.append(RUNS.around_call)
RUN_READERS.append(RUNS.said_around_call)
register_configure_hook(ContextVar("memoryadmin_runs", default=RUNS), inheritable=True)
