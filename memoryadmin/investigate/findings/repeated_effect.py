import re
from collections.abc import Iterator

from memoryadmin.investigate.batch import Batch
from memoryadmin.investigate.deciding import Made, Status, decisions_in
from memoryadmin.investigate.findings.bad_resume import saved_before
from memoryadmin.investigate.findings.kind import Hit, Kind
from memoryadmin.ledger.observations import moment
from memoryadmin.provenance.runs import steps_by_trace
from memoryadmin.provenance.terms import leaves

EARLIER_RUNS = 5

KIND = Kind(
    "repeated_effect",
    "A side effect was repeated after a resume",
    {"": "A call that had succeeded before a pause was made again, with the same arguments."},
    "A paused step starts again from its top. Move the call after the pause or into a step of its "
    "own, or give it an idempotency key. Then check whether it happened twice.",
    is_serious=True,
)

_ONLY_LOOKS = re.compile(
    r"(^|_)(get|list|search|read|look_?up|find|fetch|check|query|retrieve|view|describe|load)(_|$)"
)


def find(batch: Batch) -> Iterator[Hit]:
    for resume in batch.resumes:
        trace, saved = batch.traces[resume.trace_id], saved_before(resume)
        runs = batch.project.traces.filter(thread=resume.thread, started_at__lte=resume.at)
        runs = runs.filter(ended_at__gte=saved.at) if saved else runs
        pks = runs.order_by("-started_at").values_list("pk", flat=True)[
            : EARLIER_RUNS if saved else 2
        ]
        before = {
            _call(made)
            for steps in (steps_by_trace(list(pks)).values() if resume.thread else ())
            for made in decisions_in(steps)
            if made.name and made.status == Status.DONE and moment(made.at_ns) < resume.at
        }
        for made in batch.decisions[trace.pk]:
            is_again = moment(made.at_ns) >= resume.at and _call(made) in before
            if is_again and made.status == Status.DONE and not _only_looks(made.name):
                yield Hit(KIND.name, (made.name,), trace.pk, made.span_id, moment(made.at_ns))


def _call(made: Made) -> tuple[str, ...]:
    """By its values alone, as some spans give a single argument without its name."""
    return made.name, *sorted(str(value) for _, value in leaves(made.arguments))


def _only_looks(tool: str) -> bool:
    return bool(_ONLY_LOOKS.search(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", tool).lower()))
