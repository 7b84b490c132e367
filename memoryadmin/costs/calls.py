"""A run's model calls, each once, however many spans report it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from memoryadmin.ledger.words import Role
from memoryadmin.provenance.runs import Step
from memoryadmin.traces.dialects.usage import Tokens, tokens_of

MAX_DEPTH, MAX_COMPARED = 100, 100

# A call beneath one of these is the tool's or the store's own, and no part of a span above it.
_SEPARATE = frozenset({Role.TOOL, Role.RETRIEVAL, Role.MEMORY})
_MODELS = frozenset({Role.MODEL, Role.LOG})


@dataclass(slots=True)
class Call:
    tokens: Tokens
    steps: list[Step]  # first the one that is counted, then the others that describe the call


def calls_in(steps: Sequence[Step]) -> list[Call]:
    """The innermost counts win: a span around them repeats one call, or adds several up."""
    calls = {s.span.span_id: Call(tokens, [s]) for s in steps if (tokens := tokens_of(s.span))}
    if not calls:
        return []
    by_id, outer = {step.span.span_id: step for step in steps}, set()
    for call in calls.values():
        for above in _ancestors(call.steps[0], by_id):
            if around := calls.get(above.span.span_id):
                if not _includes(around, call):
                    break
                outer.add(above.span.span_id)
                if not call.tokens.model:
                    call.tokens = call.tokens._replace(model=around.tokens.model)
            if above.row.role in _MODELS:
                call.steps.append(above)
    for step in steps:
        if step.span.is_log and (logged := calls.get(step.span.parent_id)):
            logged.steps.append(step)
    return _without_doubles([call for span_id, call in calls.items() if span_id not in outer])


def _includes(around: Call, inner: Call) -> bool:
    """Not an evaluator's later call that is filed under the span, nor an embedding in a chat."""
    step, end_ns = inner.steps[0], around.steps[0].span.end_ns
    is_embedding = step.row.role not in _MODELS and around.tokens.output and not inner.tokens.output
    return (step.span.is_log or step.span.start_ns <= end_ns) and not is_embedding


def _ancestors(step: Step, by_id: Mapping[str, Step]) -> Iterator[Step]:
    own = step
    for _ in range(MAX_DEPTH):  # parents may form a loop
        above = by_id.get(step.span.parent_id)
        if above is None or above is own:
            return
        yield above
        if above.row.role in _SEPARATE:
            return
        step = above


def _without_doubles(calls: list[Call]) -> list[Call]:
    """Two instrumentations of one client give spans that stand side by side."""
    kept: list[Call] = []
    alike = defaultdict[object, deque[Call]](deque)  # by response id, and by counts
    for call in calls:
        marks = [(call.tokens.input, call.tokens.output), *filter(None, [call.tokens.response_id])]
        for earlier in (each for mark in marks for each in islice(alike[mark], MAX_COMPARED)):
            if _are_one(earlier, call):
                earlier.steps += call.steps
                earlier.tokens = earlier.tokens._replace(
                    input=max(earlier.tokens.input, call.tokens.input),
                    output=max(earlier.tokens.output, call.tokens.output),
                    model=earlier.tokens.model or call.tokens.model,
                )
                break
        else:
            kept.append(call)
            for mark in marks:
                alike[mark].appendleft(call)
    return kept


def _are_one(earlier: Call, later: Call) -> bool:
    """An id alone is too little, since some local servers give every answer the same."""
    ours, theirs, span = earlier.tokens, later.tokens, later.steps[0].span
    is_meanwhile = span.start_ns < earlier.steps[0].span.end_ns
    has_same_counts = ours.input == theirs.input and ours.output == theirs.output
    if ours.response_id and theirs.response_id:
        return ours.response_id == theirs.response_id and (is_meanwhile or has_same_counts)
    # One library's two spans are two calls, as when one prompt is sampled twice at once.
    return (
        is_meanwhile
        and has_same_counts
        and all(step.span.scope != span.scope for step in earlier.steps)
    )
