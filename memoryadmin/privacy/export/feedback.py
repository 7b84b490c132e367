"""The feedback and scores on the person's runs, and the corrections that we inferred."""

from collections.abc import Iterator

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.outcomes.models import Outcome
from memoryadmin.outcomes.queries import Shown, listed, with_readings
from memoryadmin.privacy.export.bystanders import Bystanders
from memoryadmin.privacy.export.messages import Entry
from memoryadmin.privacy.export.omissions import Omissions, Withheld
from memoryadmin.privacy.export.participation import Participation


def feedback_of(
    project: Project,
    participation: Participation,
    bystanders: Bystanders | None,
    omissions: Omissions,
) -> Iterator[Entry]:
    """Without `bystanders` no comment is shown, as no message is."""
    runs = sorted(participation.runs.values(), key=lambda run: (run.started_at, run.pk))
    for some in chunks(runs):
        outcomes = listed(Outcome.objects.filter(trace__in=some)).order_by(
            "trace__started_at", "at"
        )
        for shown in with_readings(project, outcomes):
            entry = _entry(shown)
            if entry["comment"] and (why := _why_not(shown.outcome, participation, bystanders)):
                omissions[why] += 1
                entry |= {"comment": None, "withheld": why.value}
            yield entry


def _entry(shown: Shown) -> Entry:
    outcome = shown.outcome
    assert outcome.trace
    return {
        "thread": outcome.trace.thread,
        "run_started_at": outcome.trace.started_at,
        "at": outcome.at,
        "source": outcome.source,
        "inferred": outcome.inferred,
        "name": outcome.name,
        "good": shown.reading.is_good,
        "label": outcome.label,
        "score": outcome.score,
        "scale": shown.scale._asdict() if shown.scale else None,
        "comment": outcome.comment,
    }


def _why_not(
    outcome: Outcome, participation: Participation, bystanders: Bystanders | None
) -> Withheld | None:
    if bystanders is None:
        return Withheld.NEEDS_REQUEST
    runs = filter(None, (outcome.trace, outcome.said_in))
    if any(run.pk not in participation.runs or participation.is_shared(run) for run in runs):
        return Withheld.SHARED_CONVERSATION
    return Withheld.OTHER_PERSON if bystanders.may_be_in(outcome.comment) else None
