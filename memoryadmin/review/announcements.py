"""Notices about the queue. No erasure reaches a chat, so they use only our own words."""

from datetime import timedelta

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.locks import write_lock
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.review.labels import AUDIENCES, origin_of
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy.versions import in_force
from memoryadmin.review.signals import SIGNALS

SINGLY = 3  # more new writes than this make one notice
WARNING = timedelta(days=2)


def announce(project: Project, new: QuerySet[Promotion]) -> None:
    with write_lock(project.pk):
        by_risk = new.select_related("proposal").defer("exact_write").order_by("-risk", "pk")
        riskiest, live = list(by_risk[:SINGLY]), new.filter(live=True).count()
        count = new.update(announced=True)
        if count <= SINGLY:
            for promotion in riskiest:
                text = f"A write waits for review: {_described(promotion)}"
                notify(project, Topic.REVIEW, text, path=promotion.get_absolute_url())
            return
        text = f"{count:,} new writes wait for review."
        if live:
            text += f" {live:,} of them {pluralize(live, 'is,are')} already in the store."
        text += f" The riskiest is {_described(riskiest[0])}"
        notify(project, Topic.REVIEW, text, path=riskiest[0].get_absolute_url())


def send_digest(project: Project, waiting: QuerySet[Promotion], once: str) -> None:
    oldest, lifetime = waiting.earliest("pk"), timedelta(days=in_force(project).policy.hold_days)
    count = waiting.count()
    text = f"{count:,} {pluralize(count, 'write waits,writes wait')} for review."
    text += f" {pluralize(count, 'It,The oldest')} has waited since {oldest.created_at:%-d %B}."
    cutoff = timezone.now() - lifetime + WARNING
    if ending := waiting.filter(live=False, created_at__lt=cutoff).count():
        text += f" {ending:,} will be discarded within {WARNING.days} days unless someone decides."
    notify(project, Topic.DIGEST, text, path=reverse("review", args=[project.slug]), once=once)


def _described(promotion: Promotion) -> str:
    proposal = promotion.proposal
    kind = "a change to a document" if promotion.parts else "a memory"
    text = f"{kind} for {AUDIENCES[proposal.scope]}, from {origin_of(proposal.source)}."
    # A signal's reason may name a document or a speaker. Its label never does.
    labels = [module.LABEL.lower() for name, module in SIGNALS.items() if name in promotion.signals]
    text += f" Rule: “{promotion.rule}”."
    text += f" Why: {'; '.join(labels)}." if labels else ""
    return text + " The agent can already recall it." * promotion.live
