from typing import Any

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.ledger.models import Event
from memoryadmin.review.judging import Judged
from memoryadmin.review.likeness import Groups, fingerprint
from memoryadmin.review.models import Promotion


def grounds(judged: Judged) -> dict[str, Any]:
    """The columns of a promotion that say why it waits."""
    return {
        "policy": judged.policy,
        "rule": judged.ruling.rule.name,
        "signals": judged.ruling.signals,
        "risk": judged.ruling.risk,
        "reviewers": judged.ruling.rule.reviewers,
        "returns": judged.evidence.rejected_before or None,
    }


def open_promotion(
    proposal: Event, judged: Judged, groups: Groups, *, actor: Actor, **columns: Any
) -> Promotion:
    """Call inside `writing`."""
    promotion = Promotion(
        project=actor.project,
        proposal=proposal,
        fingerprint=fingerprint(actor.project, proposal.content or ""),
        **grounds(judged),
        **columns,
    )
    promotion.group = groups.join(promotion)
    promotion.save()
    action = "promotion.flagged" if promotion.live else "promotion.held"
    audit.record(action, actor, promotion=promotion.uid, memory=proposal.memory_id)
    return promotion
