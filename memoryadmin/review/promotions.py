from typing import Any

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import enqueue
from memoryadmin.ledger.models import Event, Trace
from memoryadmin.ledger.span_writer import analyses_of
from memoryadmin.review.judge import Judged, JudgedPart
from memoryadmin.review.models import Promotion
from memoryadmin.review.near_copies import Groups, fingerprint
from memoryadmin.review.policy.rules import Verdict
from memoryadmin_sdk.parts import NAME

MAX_JUDGED_AGAIN = 200  # of a document's latest risky writes


def grounds(judged: Judged) -> dict[str, Any]:
    """The columns of a promotion that say why it waits."""
    returns = judged.evidence.rejected_before or None
    # A text that needed two reviewers when it was rejected needs two when it returns.
    rejected = Promotion.objects.filter(uid=returns) if returns else Promotion.objects.none()
    return {
        "policy": judged.policy,
        "rule": judged.ruling.rule.name,
        "signals": judged.ruling.signals,
        "parts": [_held(part) for part in judged.parts if _says_something(part)],
        "risk": judged.ruling.risk,
        "reviewers": max(
            [judged.ruling.rule.reviewers, *rejected.values_list("reviewers", flat=True)]
        ),
        "returns": returns,
    }


def open_promotion(
    proposal: Event, judged: Judged, groups: Groups, *, actor: Actor, **columns: Any
) -> Promotion:
    """Call inside `write_lock`."""
    promotion = Promotion(
        project=actor.project,
        proposal=proposal,
        **grounds(judged),
        **columns,
    )
    promotion.fingerprint = fingerprint(actor.project, promotion.text)
    promotion.group = groups.join(promotion)
    promotion.save()
    action = "promotion.flagged" if promotion.live else "promotion.held"
    audit.record(action, actor, promotion=promotion.uid, memory=proposal.memory_id)
    return promotion


def revise_promotion(promotion: Promotion, judged: Judged, **told: Any) -> None:
    """A late span gives a live promotion other grounds. `told` is for its proposal."""
    seen = {"seen_in": judged.write.trace_id, **grounds(judged)}
    Promotion.objects.filter(pk=promotion.pk).update(**seen)
    Event.objects.filter(pk=promotion.proposal_id).update(**told)


def withdraw_promotion(promotion: Promotion, *, actor: Actor) -> None:
    """A live one that a late span has shown to be mistaken."""
    Event.objects.filter(pk=promotion.proposal_id).delete()
    audit.record("promotion.withdrawn", actor, promotion=promotion.uid)


def judge_again(closed: Promotion) -> None:
    """An overtaken text may live on in other words, and a rejection may bring an old part back."""
    if closed.state == Promotion.State.OVERTAKEN:
        pks = [closed.seen_in_id or 0]
    elif closed.parts and closed.result:
        writes = Event.objects.filter(memory__in=[closed.proposal.memory_id]).exclude(trace=None)
        risky = writes.filter(judgement__verdict__in=(Verdict.HOLD, Verdict.BLOCK))
        pks = list(risky.order_by("-at").values_list("trace", flat=True)[:MAX_JUDGED_AGAIN])
    else:
        return
    enqueue(closed.project_id, Job.Kind.ANALYSE, analyses_of(Trace.objects.filter(pk__in=pks)))


def _says_something(part: JudgedPart) -> bool:
    return part.change.form != NAME or part.ruling.verdict != Verdict.ALLOW


def _held(part: JudgedPart) -> dict[str, Any]:
    is_at_fault = part.ruling.verdict != Verdict.ALLOW
    signals = part.ruling.signals if is_at_fault else {}
    return {"change": part.change._asdict(), "is_at_fault": is_at_fault, "signals": signals}
