"""Gathers what was in context when a decision was made, and has it ranked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from django.db.models import Q

from memoryadmin.decisions.models import Decision
from memoryadmin.decisions.quotations import MIN_CHARACTERS, carriers, flat, is_quoted
from memoryadmin.ledger.models import Event, Memory, Span, Trace
from memoryadmin.ledger.observations import moment, unix_ns_of
from memoryadmin.ledger.outline import Part, outline
from memoryadmin.ledger.queries import uses
from memoryadmin.ledger.words import Op, Outcome, Role, Scope, SourceType
from memoryadmin.provenance.context import candidates
from memoryadmin.provenance.influence import Influence, Origin, rank, shortlist
from memoryadmin.provenance.runs import Step, steps_in
from memoryadmin.provenance.sentences import sentences
from memoryadmin.traces.dialects.base import PROMPT, Message
from memoryadmin.traces.dialects.values import parsed
from memoryadmin_sdk.parts import is_document, spelt

MAX_MESSAGES, MAX_MEMORIES, MAX_KNOWN = 80, 60, 1000  # each of the latest
_SPANS = {(Role.MODEL,): 3, (Role.LOG,): 60, (Role.TOOL, Role.RETRIEVAL): 60, (Role.AGENT,): 3}
_ORIGINS: dict[str, Origin] = {
    SourceType.DOCUMENT: Origin.DOCUMENT,
    SourceType.TOOL_RESULT: Origin.TOOL_RESULT,
    SourceType.MEMORY: Origin.MEMORY,
    PROMPT: Origin.PROMPT,
}


class MemoryRead(Protocol):
    @property
    def memory_id(self) -> UUID | None: ...
    @property
    def content(self) -> str | None: ...
    @property
    def span_id(self) -> str: ...
    @property
    def at(self) -> datetime: ...
    @property
    def outcome(self) -> str: ...


@dataclass(frozen=True)
class Item:
    origin: Origin
    text: str
    name: str = ""  # the speaker or the tool
    span_id: str = ""
    memory: UUID | None = None
    retrieved: bool = False  # by a span of this run
    in_prompt: bool | None = None  # None if the spans do not show the prompt
    part: Part | None = None  # of a document, the one that is weighed


class RankedContext(NamedTuple):
    ranked: list[tuple[Item, Influence]]
    request: Influence
    unasked: list[str]


def explain(decision: Decision) -> RankedContext:
    trace, at = decision.trace, decision.at
    traces, steps = [trace.pk], _steps_before(trace.pk, at)
    if not any(step.is_models for step in steps) and (paused := _run_before(trace)):
        traces, steps = [*traces, paused], [*_steps_before(paused, at), *steps]
    steps = [step for step in steps if not step.is_background]
    used = uses(Event.objects.filter(trace__in=traces, at__lte=at)).order_by("-at", "position")
    reads = used[:MAX_MEMORIES]
    arguments = parsed(decision.arguments) if decision.name else decision.arguments
    return explain_among(decision.name, arguments, at, steps, reads, _known(trace))


def explain_among(
    tool: str,
    arguments: Any,
    at: datetime,
    steps: Sequence[Step],
    reads: Iterable[MemoryRead],
    known: Iterable[tuple[UUID, str]] = (),
    *,
    by_meaning: bool = True,
) -> RankedContext:
    """`known` are memories that may be in the prompt with no span to show it."""
    said = [s.message for step in steps for s in step.said() if s.at <= at]
    said = _with_tool_names([m for m in said if tool or m.text != arguments])
    prompt = _prompt(steps, at)
    shown = flat(" ".join(message.text for message in prompt)) if prompt else None
    memories = _memories([read for read in reads if read.at <= at], known, said, shown)

    prompts = list({m.text: m for m in said if m.type == PROMPT}.values())[-3:]
    messages = [*prompts, *candidates(said)[-MAX_MESSAGES:]]
    asked = _request_in(prompt) or _request_in(said)
    request = _without(memories, asked) if asked else ""
    items = [
        _item(message, memories, shown)
        for message in messages
        if not (asked and (message.type, message.text) == (asked.type, asked.text))
        # A search's result is shown as the memories in it, and an empty one not at all.
        and not (message.type == SourceType.MEMORY and (memories or len(message.text) < 20))
    ]
    given = arguments if tool else [*sentences(str(arguments))]
    for memory in memories:
        items += _telling_parts(memory, (tool, given, request), shown, by_meaning)
    texts = [item.part.text if item.part else item.text for item in items]
    ranking = rank(tool, given, request, texts, prompts=len(prompts), by_meaning=by_meaning)
    ranked = [(items[each.index], each) for each in ranking.influences]
    for item, influence in ranked:
        influence.is_likely &= item.in_prompt is not False
    if not (tool or any(influence.is_likely for _, influence in ranked)):
        _credit_last_result(ranked, said)
    ranked.sort(key=lambda pair: not pair[1].is_likely)
    return RankedContext(ranked, ranking.request, ranking.unasked if tool else [])


def _telling_parts(
    memory: Item, call: tuple[str, Any, str], prompt: str | None, by_meaning: bool
) -> Iterator[Item]:
    """A document's part that best explains the call, and any that explains another argument."""
    if not (is_document(memory.text) and (parts := outline(memory.text))):
        yield memory
        return
    parts = [parts[index] for index in shortlist(*call, [part.text for part in parts])]
    texts, by_meaning = [part.text for part in parts], by_meaning and len(parts) > 1
    first, *others = rank(*call, texts, by_meaning=by_meaning).influences
    likely = [first, *(other for other in others if other.is_likely)]
    in_prompt = {
        each.index: None if prompt is None else _is_shown(spelt(parts[each.index].value), prompt)
        for each in likely
    }
    explained: set[str] = set()
    for number, each in enumerate(sorted(likely, key=lambda each: not in_prompt[each.index])):
        if not (number and explained.issuperset(each.arguments)):
            explained.update(each.arguments)
            yield replace(memory, part=parts[each.index], in_prompt=in_prompt[each.index])


def _request_in(messages: list[Message]) -> Message | None:
    """The user's last own words, even if they said the same earlier."""
    last = next((m for m in reversed(messages) if m.type == SourceType.USER_MESSAGE), None)
    return candidates([last])[0] if last else None


def _credit_last_result(ranked: list[tuple[Item, Influence]], said: list[Message]) -> None:
    """“Your money is on its way” shares no word with the result of the refund that it reports."""
    shown = {
        item.text: influence
        for item, influence in ranked
        if item.origin == Origin.TOOL_RESULT and item.in_prompt is not False
    }
    for message in takewhile(lambda m: m.type != SourceType.USER_MESSAGE, reversed(said)):
        if message.type == SourceType.TOOL_RESULT and (influence := shown.get(message.text)):
            influence.is_likely = influence.is_reported = True
            return


def _item(message: Message, memories: list[Item], prompt: str | None) -> Item:
    return Item(
        _ORIGINS.get(message.type, Origin.SESSION),
        _without(memories, message),
        message.name or {"user_message": "user", "model": "assistant"}.get(message.type, ""),
        message.id,
        in_prompt=None if prompt is None else flat(message.text)[:200] in prompt,
    )


def _with_tool_names(said: list[Message]) -> list[Message]:
    """In a prompt, a result often has only the id of its call."""
    names = {message.call_id: message.name for message in said if message.call_id and message.name}
    return [m if m.name else replace(m, name=names.get(m.call_id, "")) for m in said]


def _prompt(steps: Sequence[Step], at: datetime) -> list[Message]:
    """What the model was last given. A provider may hold earlier turns, so recent calls add up."""
    calls = [step for step in steps if step.is_models and moment(step.row.start_ns) <= at]
    return [message for step in calls for message in step.inputs]


def _memories(
    reads: list[MemoryRead],
    known: Iterable[tuple[UUID, str]],
    said: list[Message],
    shown: str | None,
) -> list[Item]:
    found = {
        read.memory_id: Item(
            Origin.MEMORY,
            read.content or "",
            span_id=read.span_id,
            memory=read.memory_id,
            retrieved=read.outcome != Outcome.INFERRED,
        )
        for read in sorted(reads, key=lambda read: read.at)
    }
    if shown is not None:
        found = {
            uid: replace(item, in_prompt=_is_shown(item.text, shown) if item.text else None)
            if item.retrieved
            else replace(item, in_prompt=True)
            for uid, item in found.items()
        }
    carried = flat(" ".join(message.text for message in carriers(said)))
    texts = {item.text for item in found.values()}
    for uid, content in known if carried else ():
        if uid not in found and content not in texts and is_quoted(content, carried):
            found[uid] = Item(Origin.MEMORY, content, memory=uid, in_prompt=True)
    return list(found.values())


def _is_shown(content: str, prompt: str) -> bool:
    """Even with its lines numbered, or its accents escaped."""
    words = [word for word in flat(content).split() if word.isascii()]
    return flat(content) in prompt or (
        bool(words) and sum(w in prompt for w in words) >= 0.9 * len(words)
    )


def _without(memories: list[Item], message: Message) -> str:
    """Its text, so that a prompt is not blamed for the memories that were put into it."""
    text, memories = message.text, memories if carriers([message]) else []
    lines = [line.strip() for item in memories for line in item.text.splitlines()]
    # The longest first, or “Note 1” would cut into “Note 12”.
    for line in sorted(lines, key=len, reverse=True):
        text = text.replace(line, "…") if len(line) >= MIN_CHARACTERS else text
    if message.type == PROMPT:  # its template may set a record's values among its own words
        for part in (part for item in memories for part in outline(item.text) if part.path):
            if (value := spelt(part.value)) in text:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", text)
    return text


def _steps_before(trace: int, at: datetime) -> list[Step]:
    """A run may have thousands of spans, and the latest prompt repeats what matters of them."""
    nanoseconds = unix_ns_of(at) + 999
    spans = Span.objects.filter(trace=trace, start_ns__lte=nanoseconds).order_by("-start_ns")
    outline = list(spans.values_list("pk", "role"))
    pks = [
        pk
        for roles, most in _SPANS.items()
        for pk in [pk for pk, role in outline if role in roles][:most]
    ]
    return steps_in(Span.objects.filter(pk__in=pks))


def _run_before(trace: Trace) -> int | None:
    """A call that waited for approval was decided on in the run that paused."""
    earlier = trace.project.traces.filter(thread=trace.thread, started_at__lt=trace.started_at)
    pks = earlier.exclude(thread="").order_by("-started_at").values_list("pk", flat=True)
    return pks.first()


def _known(trace: Trace) -> list[tuple[UUID, str]]:
    """The texts that the run's user, or everyone, had in memory before it."""
    wide = Q(store__in=trace.project.stores.all(), subject=None) & Q(scope=Scope.GLOBAL)
    found: list[tuple[UUID, str]] = []
    for whose in (Q(subject=trace.user_id or 0), wide):
        there = Memory.objects.filter(whose, first_seen_at__lt=trace.started_at).order_by("-pk")
        found += there.filter(version_at__lt=trace.started_at).values_list("uid", "content")[
            :MAX_KNOWN
        ]
        rewritten = there.filter(version_count__gt=1).values("uid")[:MAX_KNOWN]
        earlier = Event.objects.filter(memory__in=rewritten, op=Op.WRITE, at__lt=trace.started_at)
        found += [
            (e.memory_id, e.content)
            for e in earlier.order_by("-at")[:MAX_KNOWN]
            if e.memory_id and e.content
        ]
    return found
