from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.diffs import word_diff
from memoryadmin.core.pages import paginate
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.models import Memory, Trace
from memoryadmin.ledger.words import State
from memoryadmin.review import queue
from memoryadmin.review.actions import is_overtaken, is_still_live
from memoryadmin.review.changes import copies_for, narrower_scopes
from memoryadmin.review.merges import is_whole, pending_merge
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy.versions import in_force
from memoryadmin.review.views.part_rows import MAX_TICKED, part_rows
from memoryadmin.stores.commands.models import StoreReplica

MAX_GROUP = 200


@page(GET=Permission.VIEW)
def listing(request: PageRequest) -> HttpResponse:
    project, decided = request.project, "decided" in request.GET
    waiting = queue.waiting(project)
    if decided:
        closed = queue.promotions_of(project).filter(decided_at__isnull=False)
        rows = paginate(
            request, closed.order_by("-decided_at").prefetch_related("result__commands")
        )
    else:
        pending = Promotion.objects.filter(state=Promotion.State.PENDING)
        earlier = pending.filter(group=OuterRef("group"), pk__lt=OuterRef("pk"))
        rows = paginate(request, waiting.filter(~Exists(earlier)))
        groups = pending.filter(group__in=[row.group for row in rows])
        sizes = dict(groups.values_list("group").annotate(Count("pk")))
        for row in rows:
            row.near_copies = sizes.get(row.group, 1) - 1
    context = {
        "page": rows,
        "decided": decided,
        "first": queue.open_to(request.actor).first(),
        "in_force": in_force(project),
    }
    return render(request, "review/queue.html", context)


@page(GET=Permission.VIEW)
def promotion(request: PageRequest, uid: UUID) -> HttpResponse:
    return show(request, get_object_or_404(queue.promotions_of(request.project), uid=uid))


def show(request: PageRequest, promotion: Promotion, **more: Any) -> HttpResponse:
    project, proposal = request.project, promotion.proposal
    signal_stats = queue.signal_stats(project)
    people = [*promotion.approvals, promotion.decided_by, promotion.claimed_by]
    names = actor_names(filter(None, people))
    same_write = {"events__memory__uid": proposal.memory_id, "events__write_id": proposal.write_id}
    context = {
        "promotion": promotion,
        "part_rows": part_rows(promotion, merge := pending_merge(promotion)),
        "overwrite": merge.revision if merge and merge.clashes else "",
        "proposal": proposal,
        "trace": promotion.seen_in
        if promotion.live
        else Trace.objects.filter(**same_write).first(),
        "signals": [(reason, signal_stats[name]) for name, reason in promotion.signals.items()],
        "returns": project.promotions.filter(uid=promotion.returns or UUID(int=0)).first(),
        "edit": word_diff(proposal.content or "", promotion.changes.get("content", "")),
        "next": queue.after(promotion, request.actor),
        "approvers": [names.get(reference, "a former member") for reference in promotion.approvals],
        "decider": names.get(promotion.decided_by),
        "commands": promotion.result.commands.all() if promotion.result else [],
    }
    if promotion.state == Promotion.State.PENDING:
        context |= _while_waiting(request, promotion, names)
    return render(request, "review/promotion.html", context | more)


def _while_waiting(request: PageRequest, promotion: Promotion, names: dict[str, str]) -> Any:
    waiting, proposal = queue.waiting(request.project), promotion.proposal
    text, copies = promotion.text, copies_for(promotion)
    group = queue.near_copies(promotion, request.actor)[:MAX_GROUP]
    same_record = waiting.filter(proposal__memory__uid=str(proposal.memory_id))
    is_claimed = promotion.claimed_until and promotion.claimed_until > timezone.now()
    by_another = is_claimed and promotion.claimed_by != request.actor.reference
    return {
        "place": queue.place_of(promotion, request.project),
        "counted": queue.COUNTED,
        "waiting": queue.count_waiting(request.project),
        "previous": queue.before(promotion, request.actor),
        "replaces": None if promotion.parts else _replaced_by(promotion),
        "is_whole": (whole := is_whole(promotion)),
        "may_tick": Permission.REVIEW in request.actor.permissions
        and 1 < len(promotion.parts) <= MAX_TICKED,
        "overtaken": is_overtaken(promotion),
        "still_live": is_still_live(promotion),
        "later": None if promotion.parts else same_record.filter(pk__gt=promotion.pk).last(),
        "near_copies": [(other, word_diff(text, other.text)) for other in group],
        "claimer": names.get(promotion.claimed_by) if by_another else None,
        "scopes": narrower_scopes(proposal.scope) * whole,
        "asker": proposal.subject or proposal.user,
        "by_hand": not copies,
        "can_move": all(StoreReplica.Ability.MOVE in copy.abilities for copy in copies),
    }


def _replaced_by(promotion: Promotion) -> str | None:
    memory = Memory.objects.filter(
        uid=str(promotion.proposal.memory_id), state=State.ACTIVE
    ).first()
    history = history_of(memory) if memory else None
    before = history.landed[: -1 if promotion.live else None] if history else []
    return before[-1].content if before else None
