"""What a draft policy would have made of recent writes."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.models import Event
from memoryadmin.review.judge import ruled_again
from memoryadmin.review.policy.rules import Policy, Rule, Verdict
from memoryadmin.review.policy.versions import in_force

DAYS, MAX_WRITES, MAX_SHOWN = 7, 3000, 50


class Change(NamedTuple):
    write: Event
    before: Rule
    after: Rule


@dataclass
class Replay:
    writes: int = 0
    days: float = 1  # that they span, and at least one
    is_sample: bool = False
    held_a_day_before: float = 0
    held_a_day: float = 0
    changed: int = 0
    changes: list[Change] = field(default_factory=list)  # the latest of them


def replay(draft: Policy, project: Project) -> Replay:
    now, current = timezone.now(), in_force(project).policy
    recent = project.judgements.filter(at__gte=now - timedelta(DAYS)).order_by("-at")
    recent = recent.exclude(write__memory=None)  # a second report of the same write
    judged = list(recent.select_related("write__store")[:MAX_WRITES])
    found = Replay(len(judged), is_sample=len(judged) == MAX_WRITES)
    if judged:
        # A full sample may be only the last minutes of a busy day.
        found.days = max((now - judged[-1].at) / timedelta(1), 1e-5 if found.is_sample else 1)
    for judgement in judged:
        event = judgement.write
        before, after = (
            ruled_again(judgement, event.store.name, each).ruling.rule for each in (current, draft)
        )
        found.held_a_day_before += (before.verdict == Verdict.HOLD) / found.days
        found.held_a_day += (after.verdict == Verdict.HOLD) / found.days
        if _effect(before) != _effect(after):
            found.changed += 1
            found.changes += [Change(event, before, after)] * (found.changed <= MAX_SHOWN)
    return found


def _effect(rule: Rule) -> tuple[str, int | None, int]:
    return rule.verdict, rule.expire_days, rule.reviewers
