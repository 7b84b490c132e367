"""The order in which promotions are decided, and how past ones went."""

from collections import Counter
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.database.totals import total
from memoryadmin.review.models import Promotion
from memoryadmin.review.signals import SIGNALS

COUNTED = 2000  # of the latest verdicts, and of the queue


def promotions_of(project: Project) -> QuerySet[Promotion]:
    related = ("proposal__store", "proposal__subject", "proposal__user")
    return project.promotions.select_related(*related).defer("exact_write")


def waiting(project: Project) -> QuerySet[Promotion]:
    """The riskiest first, and of equal ones the oldest."""
    return promotions_of(project).filter(state=Promotion.State.PENDING).order_by("-risk", "pk")


def count_waiting(project: Project) -> int:
    return total(project.pk, "promotions", label=Promotion.State.PENDING)


def place_of(promotion: Promotion, project: Project) -> int:
    """One beyond `COUNTED` stands for any place further back."""
    ahead = sum(waiting(project).filter(q)[:COUNTED].count() for q in _ahead_of(promotion))
    return min(ahead, COUNTED) + 1


def _ahead_of(promotion: Promotion) -> tuple[Q, Q]:
    """Two ranges of the queue's index."""
    return Q(risk=promotion.risk, pk__lt=promotion.pk), Q(risk__gt=promotion.risk)


def open_to(actor: Actor) -> QuerySet[Promotion]:
    """Without those that another reviewer has open, or that wait for a second one."""
    claimed = Q(claimed_until__gt=timezone.now()) & ~Q(claimed_by=actor.reference)
    endorsed = Q(approvals__0__isnull=False, approvals__0=actor.reference)
    return waiting(actor.project).exclude(claimed).exclude(endorsed)


def near_copies(promotion: Promotion, actor: Actor) -> QuerySet[Promotion]:
    """Those that can be decided with it. One that someone has changed must be read by itself."""
    return open_to(actor).filter(group=promotion.group, changes={}).exclude(pk=promotion.pk)


def after(promotion: Promotion, actor: Actor) -> Promotion | None:
    """After the last comes the first."""
    others = open_to(actor).exclude(pk=promotion.pk)
    as_risky = others.filter(risk=promotion.risk, pk__gt=promotion.pk)
    return as_risky.first() or others.filter(risk__lt=promotion.risk).first() or others.first()


def before(promotion: Promotion, actor: Actor) -> Promotion | None:
    as_risky, riskier = (open_to(actor).filter(ahead) for ahead in _ahead_of(promotion))
    return as_risky.last() or riskier.last()


class SignalStats(NamedTuple):
    signal: str
    label: str
    decided: int
    upheld: int  # rejected, or approved only with a change


def signal_stats(project: Project) -> dict[str, SignalStats]:
    lapsed = (Promotion.State.OVERTAKEN, Promotion.State.EXPIRED, Promotion.State.CANCELLED)
    verdicts = project.promotions.filter(decided_at__isnull=False).exclude(state__in=lapsed)
    verdicts = verdicts.order_by("-decided_at")[:COUNTED]
    decided, upheld = Counter[str](), Counter[str]()
    partly = []
    for pk, signals, state, changes in verdicts.values_list("pk", "signals", "state", "changes"):
        decided.update(signals.keys())
        if state == Promotion.State.APPROVED and changes.keys() == {"without"}:
            partly.append(pk)
        elif changes or state == Promotion.State.REJECTED:
            upheld.update(signals.keys())
    # A signal that only the approved parts raised was overruled.
    for promotion in Promotion.objects.only("signals", "parts", "changes").in_bulk(partly).values():
        raised = {name for part in promotion.left_out_parts for name in part.signals}
        upheld.update(raised.intersection(promotion.signals))
    return {
        name: SignalStats(name, module.LABEL, decided[name], upheld[name])
        for name, module in SIGNALS.items()
    }
