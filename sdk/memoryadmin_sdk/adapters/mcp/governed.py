"""Reports and gates the tool calls that pass through the proxy. Everything here may block."""

import json
import logging
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from opentelemetry import baggage, context, propagate

from memoryadmin_sdk.adapter import Where
from memoryadmin_sdk.adapters.mcp.adapter import SEARCH_FAULTS, Options, Proposal, ToolStore
from memoryadmin_sdk.adapters.mcp.graph import Graph
from memoryadmin_sdk.adapters.mcp.mapped import Mapped
from memoryadmin_sdk.adapters.mcp.mappings import Mappings
from memoryadmin_sdk.adapters.mcp.mem0 import Mem0
from memoryadmin_sdk.adapters.mcp.tools import Call, Caller, Json, ToolError, data_of
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.conversation import CURRENT, serving
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Governor
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.server import Rejected, Unavailable
from memoryadmin_sdk.tool_fields import QUERY
from memoryadmin_sdk.tool_results import REST_SAVED, quoted
from memoryadmin_sdk.verdicts import verdicts

logger = logging.getLogger("memoryadmin_sdk")

PRESETS = (Graph, Mem0)
MAX_SAMPLES, MAX_SAMPLE_CHARACTERS = 20, 20_000  # of each unmapped tool, for the Tools page

_WITHOUT_ENTITY = "Not saved, because its entity was not."
_ONE_OWNER = (
    "Not saved, because this call must be reviewed as a whole. "
    "Make one call for each person, with at least one new record in it."
)
_NO_MAPPINGS = "memoryadmin cannot be reached, and has never said which of these tools save memory."

Forward = Callable[[Json], Json]  # sends the client's call on with these arguments


class Outcome(NamedTuple):
    result: Json | None  # the server's, if it was asked
    notice: str = ""  # for the model, about what was not saved


class Memory:
    """The stores behind one proxy: a preset's, and one for the tools that are mapped."""

    def __init__(self, caller: Caller, options: Options, connection: Connection) -> None:
        self._caller, self._options, self._connection = caller, options, connection
        self._mappings = Mappings(connection, options.name)
        self._preset: Governor[ToolStore] | None = None
        self._mapped: Governor[ToolStore] | None = None
        self._samples, self._lock = Counter[str](), threading.Lock()
        self.tools: dict[str, Json] = {}

    def note_tools(self, tools: dict[str, Json]) -> None:
        """A server is known by its tools' names."""
        for preset in PRESETS:
            if not self._preset and preset.does.keys() <= tools.keys():
                self._preset = Governor(preset(self._caller, self._options), self._connection)
        taken = self._preset.adapter.does if self._preset else ()
        self._mappings.note_tools(
            {n: t.get("inputSchema", {}) for n, t in tools.items() if n not in taken}
        )
        try:
            self._refresh()
        except Unavailable as error:
            logger.warning("The tools' mappings could not be fetched. %s", error)
        self._connection.watches[self] = self._refresh
        self.tools = tools

    def does(self, tool: str) -> str:
        """Write, search, delete, observe or nothing. Empty for a tool that is not mapped."""
        if self._preset and tool in self._preset.adapter.does:
            return self._preset.adapter.does[tool]
        if tool in self.tools and not self._mappings.are_known:
            is_reader = (self.tools[tool].get("annotations") or {}).get("readOnlyHint")
            return "" if is_reader or self._connection.when_away == "write" else "write"
        return self._mappings.does.get(tool, "")

    def is_reported(self, tool: str) -> bool:
        does = self.does(tool)
        return does in ("search", "observe") or (not does and self._samples[tool] < MAX_SAMPLES)

    def change(self, call: Call, meta: Json, forward: Forward) -> Outcome:
        """Of a call that writes or deletes."""
        governor = self._governor(call.tool)
        with self._as_caller(meta), governor.adapter.queue:
            return (_write if self.does(call.tool) == "write" else _delete)(governor, call, forward)

    def report(self, call: Call, meta: Json, result: Json) -> None:
        """Of a search or an unmapped tool, whose client already has the result."""
        try:
            with self._as_caller(meta), suppress(ToolError):
                data = data_of(result, "search", call.arguments)
                if self.does(call.tool) == "search":
                    _report_search(self._governor(call.tool), call, data)
                else:
                    self._report_call(call, data)
        except Exception as error:  # a server may answer anything
            logger.warning("A call to %s could not be reported: %r", call.tool, error)

    def _report_call(self, call: Call, data: Any) -> None:
        arguments, answer = (json.dumps(x, ensure_ascii=False) for x in (call.arguments, data))
        is_sample, served = not self.does(call.tool), CURRENT.get()
        if not served or (is_sample and len(arguments) + len(answer) > MAX_SAMPLE_CHARACTERS):
            return
        self._samples[call.tool] += 1
        user = served.user or str(call.arguments.get(self._options.user_argument) or "")
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": answer,
            "memoryadmin.sample": "true" * is_sample,
            "user.id": user,
            "memoryadmin.tenant": served.tenant,
        }
        told = {name: value for name, value in attributes.items() if value}
        self._connection.tracer.start_span(f"execute_tool {call.tool}", attributes=told).end()

    def _governor(self, tool: str) -> Governor[ToolStore]:
        if self._preset and tool in self._preset.adapter.does:
            return self._preset
        if not (governor := self._govern_mapped()) or tool not in self._mappings:
            raise Rejected(_NO_MAPPINGS)
        return governor

    def _refresh(self) -> None:
        try:
            self._mappings.refresh()
        finally:
            self._govern_mapped()

    def _govern_mapped(self) -> Governor[ToolStore] | None:
        """No store shows until a tool is mapped to memory."""
        with self._lock:
            if not self._mapped and set(self._mappings.does.values()) - {"nothing", "observe"}:
                name = self._options.name + "-mapped" * bool(self._preset)
                options = replace(self._options, name=name)
                store = Mapped(self._caller, options, self._mappings, self._report_removed)
                self._mapped = Governor(store, self._connection)
            return self._mapped

    def _report_removed(self, places: list[Where]) -> None:
        if governor := self._govern_mapped():
            for where in places:
                with governor.deleting(*where):
                    pass

    @contextmanager
    def _as_caller(self, meta: Json) -> Iterator[None]:
        """In the client's trace, and for the user whom its baggage names."""
        theirs = propagate.extract({k: v for k, v in meta.items() if isinstance(v, str)})
        told = {name: str(value) for name, value in baggage.get_all(theirs).items()}
        user = told.get("user.id", self._options.user)
        tenant = self._options.tenant or told.get("memoryadmin.tenant", "")
        thread = told.get("gen_ai.conversation.id") or told.get("session.id", "")
        token = context.attach(theirs)
        try:
            with serving(user, tenant=tenant, thread=thread):
                yield
        finally:
            context.detach(token)


class Failed(Exception):
    """The server's own account of a failure, which goes to the client as it is."""

    def __init__(self, result: Json) -> None:
        self.outcome = Outcome(result)


def _write(governor: Governor[ToolStore], call: Call, forward: Forward) -> Outcome:
    store, allowed, stopped = governor.adapter, dict[Proposal, Write](), list[str]()
    proposals, whole = store.proposals(call), None
    run = governor.setting(Owner("", "user", store.options.tenant))
    for proposal in proposals:
        if owner := store.claims(proposal, Owner(run.user, "user", run.tenant)):
            governor.claim(proposal.address, owner)
    if _is_judged_whole(governor, call, proposals):
        # A held call is one person's, or the others' erasures would not find it.
        if len({store.owner_of(proposal.address) for proposal in proposals}) != 1:
            return Outcome(None, _ONE_OWNER)
        options = {"input": True, "whole": True, "tool": call.tool}
        whole = Proposal(proposals[0].address, call.arguments, options=options)
    for proposal in [whole] if whole else proposals:
        with verdicts() as seen:
            write = governor.propose(
                proposal.address,
                proposal.value,
                record_id=proposal.record_id,
                replaces=proposal.replaces,
                options=proposal.options,
            )
        if not write:
            stopped.append(quoted(proposal.value) + seen[-1].for_model)
        elif proposal.needs and proposal.needs not in allowed:
            stopped.append(quoted(proposal.value) + _WITHOUT_ENTITY)
            with suppress(ToolError), governor.writing(write):
                raise ToolError
        else:
            allowed[proposal] = write
    notice = "\n".join(stopped)
    if stopped and not allowed:
        return Outcome(None, notice)
    try:
        with ExitStack() as stack:
            stack.enter_context(store.replacing(call))
            for write in allowed.values():
                stack.enter_context(governor.writing(write))
            saved = proposals if whole else [*allowed]
            sent = call if whole else Call(call.tool, store.reduced(call, saved))
            result, data = _succeeded(store, forward, sent)
            ids = dict(zip(saved, store.ids_given(call, saved, data), strict=True))
            for proposal, write in allowed.items():
                write.record_id = ids.get(proposal) or write.record_id
    except Failed as failure:
        return failure.outcome._replace(notice=notice)
    if whole:
        _report_parts(governor, allowed[whole], ids)
    return Outcome(result, notice and f"{notice}\n{REST_SAVED}")


def _delete(governor: Governor[ToolStore], call: Call, forward: Forward) -> Outcome:
    store, before = governor.adapter, list[Where]()
    if not (named := store.deletions(call)):
        with suppress(*SEARCH_FAULTS):  # a failing search must not stop the client's delete
            before = store.at_stake(call)
    with ExitStack() as stack:
        for where in named:
            stack.enter_context(governor.deleting(*where))
        result, _ = _succeeded(store, forward, call)
        with suppress(*SEARCH_FAULTS):
            for where in sorted({*before} - {*store.at_stake(call)}) if before else ():
                stack.enter_context(governor.deleting(*where))
    return Outcome(result)


def _is_judged_whole(governor: Governor[ToolStore], call: Call, proposals: list[Proposal]) -> bool:
    """A record can go by itself only if the gate has nothing against the rest of the call."""
    store = governor.adapter
    if proposals and store.is_indivisible(call):
        return True
    text = "\n".join(text_of(value) for value in store.other_text(call) if _has_words(value))
    if not text:
        return False
    nobody = Owner("", "user", store.options.tenant)
    owner = store.owner_of(proposals[0].address) if proposals else nobody
    setting = governor.setting(owner)
    question = owner._asdict() | {"tenant": setting.tenant, "user": setting.user}
    question |= {"store": store.name, "content": text, "dry_run": True}
    try:
        return bool(governor.connection.server.call("gate", question)["verdict"] != "allow")
    except Unavailable:
        return True


def _has_words(value: Any) -> bool:
    return isinstance(value, str | list | dict) and any(map(str.isalpha, text_of(value)))


def _report_parts(governor: Governor[ToolStore], whole: Write, ids: dict[Proposal, str]) -> None:
    for proposal, record_id in ids.items():
        if record_id:
            subject, scope, _ = governor.adapter.owner_of(proposal.address)
            part = replace(whole, address=proposal.address, subject=subject, scope=scope)
            part.record_id, part.write_id = record_id, uuid.uuid4().hex
            part.value = {"value": proposal.value, "options": {}}
            with governor.writing(part):
                pass


def _succeeded(store: ToolStore, forward: Forward, call: Call) -> tuple[Json, Any]:
    """The server's result, and the data in it."""
    with store.turn:
        result = forward(call.arguments)
    try:
        return result, store.data_of(call, result)
    except ToolError:
        raise Failed(result) from None


def _report_search(governor: Governor[ToolStore], call: Call, data: Any) -> None:
    query = next((str(call.arguments[n]) for n in QUERY if n in call.arguments), None)
    hits, store = governor.adapter.hits(call, data), governor.adapter
    with governor.searching("", query, Owner("", "user", store.options.tenant)) as found:
        found += hits
