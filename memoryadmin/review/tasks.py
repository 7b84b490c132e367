"""Keeps the queue from rotting unseen."""

from datetime import timedelta

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.core.sweeps import isolated
from memoryadmin.database.bulk import chunks
from memoryadmin.database.locks import write_lock
from memoryadmin.database.sweep_task import sweep
from memoryadmin.jobs.queue import jobs_about_traces
from memoryadmin.ledger.words import State
from memoryadmin.notifications.notices import not_yet_told
from memoryadmin.review.actions import close, is_overtaken
from memoryadmin.review.announcements import announce, send_digest
from memoryadmin.review.models import PolicyVersion, Promotion
from memoryadmin.review.policy.default import DEFAULT

BATCH, RECENT = 20, 2000
GATHER = timedelta(seconds=30)  # a flood of holds makes one notice
DIGEST_HOUR = 8  # UTC

_WAITING = Promotion.objects.filter(state=Promotion.State.PENDING)


@sweep("review.tend", Project.having(_WAITING))
def tend() -> None:
    now, waiting = timezone.now(), _WAITING.all()
    held = waiting.filter(live=False)
    oldest = held.filter(project=OuterRef("pk")).order_by("created_at").values("created_at")
    policies = PolicyVersion.objects.filter(project=OuterRef("pk")).order_by("-number")
    # A live one never expires: that would be approval by neglect.
    for pk, since, policy in Project.having(held).values_list(
        "pk", Subquery(oldest[:1]), Subquery(policies.values("document")[:1])
    ):
        days = (policy or {}).get("hold_days") or DEFAULT.hold_days
        if since < (cutoff := now - timedelta(days=days)):
            _close(held.filter(project=pk, created_at__lt=cutoff), Promotion.State.EXPIRED)
    newest = Promotion.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    _close(_overtaken(waiting.filter(pk__gt=newest - RECENT)), Promotion.State.OVERTAKEN)
    for project in Project.having(waiting.filter(announced=False, created_at__lt=now - GATHER)):
        with isolated(project):
            announce(project, waiting.filter(project=project, announced=False))


@sweep("review.close_overtaken", Project.having(_WAITING.filter(live=True)))
def close_overtaken() -> None:
    """Seldom, since it looks at every promotion that waits. `tend` looks at the recent ones."""
    _close(_overtaken(_WAITING), Promotion.State.OVERTAKEN)


@sweep("review.remind", Project.having(_WAITING))
def remind() -> None:
    now, waiting = timezone.now(), _WAITING.all()
    morning = now.replace(hour=DIGEST_HOUR, minute=0, second=0, microsecond=0)
    if morning <= now:
        once, old = f"review digest {now.date()}", waiting.filter(created_at__lt=morning)
        for project in not_yet_told(Project.having(old), once):
            with isolated(project):
                send_digest(project, waiting.filter(project=project), once)


def _overtaken(waiting: QuerySet[Promotion]) -> QuerySet[Promotion]:
    in_store = waiting.filter(
        proposal__memory__state=State.ACTIVE, proposal__memory__content=F("proposal__content")
    )
    # A later span may show that the write was held, and analysis then withdraws the promotion.
    unsettled = jobs_about_traces().filter(target=OuterRef("seen_in"))
    judged = waiting.filter(~Exists(unsettled), live=True)
    changed = judged.filter(~Exists(in_store.filter(pk=OuterRef("pk"))))
    documents = changed.exclude(parts=[]).select_related("proposal").defer("exact_write")
    return changed.exclude(pk__in=[each.pk for each in documents if not is_overtaken(each)])


def _close(promotions: QuerySet[Promotion], state: Promotion.State) -> None:
    for project in Project.having(promotions):
        # Found outside the lock, for which the gate waits.
        found = promotions.filter(project=project).values_list("pk", flat=True)
        with isolated(project):
            for pks in chunks(list(found), BATCH):
                with write_lock(project.pk, in_bulk=True):
                    for promotion in promotions.filter(pk__in=pks):
                        close(promotion, state, actor=Actor.server(project))
