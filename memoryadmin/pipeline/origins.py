"""Joins background work to the runs that it read, and so to their person. It is an inference."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cache

from django.db.models import Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database.locks import recorder_lock
from memoryadmin.decisions.models import Decision
from memoryadmin.decisions.quotations import flat
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import Origin
from memoryadmin.pipeline.trace_rows import MAX_REQUEST
from memoryadmin.provenance.runs import Step
from memoryadmin.traces.spans import LINKS

PATIENCE = timedelta(days=2)  # how long after a run its extraction may come
MAX_RUNS, MAX_REQUESTS, MAX_QUOTING = 10, 3000, 900
MIN_QUOTED = 20  # characters. Many people say “yes, please”.

_WENT_BEFORE = re.compile(r"[^\W\d][.!?,;。]*[ \t]*\Z")
_GOES_ON = re.compile(r"[.!?,;。]*[ \t]*(?!\w+:)\w")  # unless the next speaker's name follows


def join_background_work(
    project: Project, traces: Sequence[Trace], steps: Mapping[int, list[Step]]
) -> None:
    """A trace whose person changes is read again, so that its events become theirs."""
    for trace in traces:
        calls = [step for step in steps[trace.pk] if step.is_models and step.inputs]
        is_background = bool(calls) and all(step.is_background for step in calls)
        origin = _origin_of(trace, steps[trace.pk], calls) if is_background else None
        if origin != trace.origin:
            now, before = (each.get("person") if each else None for each in (origin, trace.origin))
            is_anothers = now != before
            with recorder_lock(project.pk):
                Trace.objects.filter(pk=trace.pk).update(origin=origin)
                enqueue(project.pk, Job.Kind.REREAD, [Work(trace.pk)] * is_anothers)
            trace.origin = origin


def awaiting_origin(project: Project, runs: Sequence[Trace]) -> QuerySet[Trace]:
    """Background work that may have read these runs, and was analysed before they had come."""
    starts = [run.started_at for run in runs if run.origin is None and run.user_id]
    period = (min(starts), max(starts) + PATIENCE) if starts else None
    # One that is joined may have read another person's run too.
    work = project.traces.filter(Q(user=None) | Q(origin__has_key="person"), origin__isnull=False)
    return work.filter(started_at__range=period) if period else work.none()


def _origin_of(trace: Trace, steps: list[Step], calls: list[Step]) -> Origin:
    named = next((step.row.user for step in steps if step.row.user), "")
    runs = trace.project.traces.filter(origin__isnull=True, started_at__lt=trace.ended_at)
    runs = runs.exclude(pk=trace.pk).select_related("user").order_by("-started_at")
    runs = runs.filter(user=trace.user_id) if named else runs
    for by, found in _candidates(trace, runs, steps, calls):
        if read := list(found[:MAX_RUNS]):
            origin = Origin(by=by, runs=[run.otel_id for run in reversed(read)])
            anothers = found.filter(~Q(user=read[0].user_id) | Q(serves_several=True))
            if read[0].user and not (named or anothers.exists()):
                origin["person"] = [*read[0].user.person]
            return origin
    return Origin(by="", runs=[])


def _candidates(
    trace: Trace, runs: QuerySet[Trace], steps: list[Step], calls: list[Step]
) -> Iterator[tuple[str, QuerySet[Trace]]]:
    """The surest evidence first."""
    links = " ".join(str(step.span.attributes.get(LINKS, "")) for step in steps)
    yield "link", runs.filter(otel_id__in=re.findall("[0-9a-f]{32}", links)[:100])
    yield "thread", runs.filter(thread=trace.thread).exclude(thread="")

    transcript = "\n".join(message.text for step in calls for message in step.inputs)
    prompt, lines = flat(transcript), transcript.replace("\\n", "\n").replace('\\"', '"').casefold()
    is_a_turn = cache(lambda text: flat(text) in prompt and _is_a_whole_turn(text, lines))
    recent = Decision.objects.filter(
        project=trace.project_id, at__range=(trace.started_at - PATIENCE, trace.ended_at)
    )
    requests = recent.order_by("-at").values_list("pk", "request")[:MAX_REQUESTS]
    asked = [pk for pk, text in requests if text and is_a_turn(text)][:MAX_QUOTING]
    columns = ("trace", "trace__user", "request", "arguments", "result")
    quoted: dict[str, dict[int, int | None]] = defaultdict(dict)
    for pk, user, request, *answers in Decision.objects.filter(pk__in=asked).values_list(*columns):
        if len(words := flat(request)) < MIN_QUOTED:  # it counts together with what it led to
            words += "".join(text for text in map(flat, answers) if text in prompt)
        if len(words) >= MIN_QUOTED:
            quoted[words][pk] = user
    # Words that two people said point to neither.
    telling = (pk for said in quoted.values() if len({*said.values()}) == 1 for pk in said)
    yield "quote", runs.filter(pk__in=set(telling))


def _is_a_whole_turn(request: str, transcript: str) -> bool:
    """Bob's “Where is my order?” may also be the end of Ann's longer message."""
    for match in re.finditer(r"\s+".join(map(re.escape, flat(request).split())), transcript):
        before = transcript[max(0, match.start() - 9) : match.start()]
        goes_on = len(request) < MAX_REQUEST and _GOES_ON.match(transcript, match.end())
        if not (goes_on or _WENT_BEFORE.search(before)):
            return True
    return False
