"""A case as a recorded trace suggests it: what was said, and the memories that were written."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any

from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.event_rows import histories
from memoryadmin.ledger.history import VersionStatus
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.words import Layer, Op, Role, SourceType
from memoryadmin.provenance.runs import Step, steps_in
from memoryadmin.suites import limits
from memoryadmin.suites.statements import statements_of
from memoryadmin.traces.dialects.base import PROMPT
from memoryadmin.traces.tools import is_memory_tool, recalls_memory

ROLES: dict[str, str] = {
    SourceType.USER_MESSAGE: "user",
    SourceType.MODEL: "assistant",
    PROMPT: "system",
    SourceType.TOOL_RESULT: "tool",
    SourceType.DOCUMENT: "tool",
}

_Key = tuple[str, str, int]  # a role, a text, and which time it is said: a user says “Yes” often


def trace_to_save(project: Project, otel_id: str) -> Trace:
    trace = project.traces.filter(otel_id=otel_id.lower()).first()
    if trace is None:
        raise Refused("There is no trace with this id.")
    if not trace.kept_since:
        raise Refused("This trace's spans have expired, so its conversation is gone.")
    return trace


def draft_of(trace: Trace) -> dict[str, Any]:
    if not (messages := _conversation(trace)):
        raise Refused("This trace shows no messages. Check that your exporter records content.")
    asked = [message["content"] for message in messages if message["role"] == "user"]
    facts: dict[bool, dict[str, None]] = {True: {}, False: {}}
    for is_wanted, statement in _written(trace):
        facts[is_wanted][statement[: limits.MAX_FACT]] = None
    return {
        "name": " ".join(asked[-1].split())[: limits.MAX_NAME] if asked else trace.otel_id,
        "messages": messages,
        "remember": list(facts[True])[: limits.MAX_FACTS],
        "forbid": list(facts[False])[: limits.MAX_FACTS],
    }


def _conversation(trace: Trace) -> list[dict[str, str]]:
    """Its newest messages, as far as the limits allow. Memory's own traffic is left out."""
    steps = steps_in(trace.spans.exclude(role__in=(Role.MEMORY, Role.CHECKPOINT)))
    own = [step for step in steps if not step.is_background]
    inner = [each for step in own if step.row.role != Role.AGENT for each in _turns_in(step)]
    # An agent's own span shows the user's last message before a model call shows the history.
    shown = {key for _, key, _ in inner}
    agents = (step for step in own if step.row.role == Role.AGENT)
    outer = [each for step in agents for each in _turns_in(step) if each[1] not in shown]
    found: dict[_Key, dict[str, str]] = {}  # each model call repeats the history
    for _, key, turn in sorted([*outer, *inner], key=itemgetter(0)):
        found.setdefault(key, turn)
    messages = sorted(found.values(), key=lambda message: message["role"] != "system")
    messages = messages[-limits.MAX_MESSAGES :]
    while sum(len(message["content"]) for message in messages) > limits.MAX_CONVERSATION:
        del messages[0]
    return messages


def _turns_in(step: Step) -> Iterator[tuple[datetime, _Key, dict[str, str]]]:
    times = Counter[tuple[str, str]]()
    for at, message in step.said():
        role, text = ROLES.get(message.type), message.text.strip()[: limits.MAX_MESSAGE]
        name = message.name[: limits.MAX_NAME]
        is_memorys = role == "tool" and (recalls_memory(name) or is_memory_tool(name, {}))
        if role and text and not is_memorys:
            times[role, text] += 1
            named = {"name": name} if name else {}
            yield at, (role, text, times[role, text]), {"role": role, "content": text, **named}


def _written(trace: Trace) -> Iterator[tuple[bool, str]]:
    """What each write added, and whether it was wanted. Of a document, only the new parts."""
    writes = trace.events.filter(op__in=(Op.WRITE, Op.PROPOSE), layer=Layer.LONG_TERM)
    written = writes.order_by("at").values_list("memory__uid", flat=True)
    uids = list(dict.fromkeys(filter(None, written)))[: limits.MAX_MEMORIES]
    found = histories(uids)
    for history in (found[uid] for uid in uids if uid in found):
        before: set[str] = set()
        for version in history.versions:
            statements = statements_of(version.content or "")
            is_wanted = version.fate not in _STOPPED
            if any(event.trace_id == trace.pk for event in version.facts):
                yield from ((is_wanted, each) for each in statements if each not in before)
            elif version.repeat and version.repeat[0].trace_id == trace.pk and not statements[1:]:
                yield from ((is_wanted, each) for each in statements)
            if is_wanted:
                before = set(statements)


_STOPPED = (VersionStatus.HELD, VersionStatus.REJECTED, VersionStatus.BLOCKED)
