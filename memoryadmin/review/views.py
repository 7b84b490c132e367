from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands.models import Command
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.ledger.folding import history_of
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.words import State
from memoryadmin.review.actions import approve_promotion, reject_promotion
from memoryadmin.review.models import Promotion


def _promotions(request: PageRequest) -> QuerySet[Promotion]:
    related = ("proposal__store", "proposal__subject")
    return request.project.promotions.select_related(*related).defer("exact_write")


def _waiting(request: PageRequest) -> QuerySet[Promotion]:
    waiting = _promotions(request).filter(state=Promotion.State.PENDING)
    return waiting.order_by("-risk", "proposal__at", "pk")


@page(GET=Permission.VIEW)
def queue(request: PageRequest) -> HttpResponse:
    decided = "decided" in request.GET
    history = _promotions(request).exclude(state=Promotion.State.PENDING).order_by("-decided_at")
    context = {
        "page": paginate(request, history if decided else _waiting(request)),
        "decided": decided,
    }
    return render(request, "review/queue.html", context)


@page(GET=Permission.VIEW)
def promotion(request: PageRequest, uid: UUID) -> HttpResponse:
    promotion = get_object_or_404(_promotions(request), uid=uid)
    proposal = promotion.proposal
    history = history_of(proposal.memory) if proposal.memory else None
    in_store = history.current if history and history.state == State.ACTIVE else None
    waiting = list(_waiting(request).values_list("uid", flat=True))
    place = waiting.index(uid) + 1 if uid in waiting else 0
    context = {
        "promotion": promotion,
        "proposal": proposal,
        "trace": Trace.objects.filter(
            events__memory__uid=str(proposal.memory_id), events__write_id=proposal.write_id
        ).first(),
        "replaces": in_store if place else None,
        "overtaken": bool(place and history and in_store and in_store.decisive.at > proposal.at),
        "place": place,
        "waiting": len(waiting),
        "next": _next_in(waiting, uid),
        "decider": actor_names([promotion.decided_by or "server"]).get(promotion.decided_by),
        "commands": Command.objects.filter(
            cause__memory__uid=str(proposal.memory_id), cause__write_id=proposal.write_id
        ),
    }
    return render(request, "review/promotion.html", context)


@page(POST=Permission.REVIEW)
def approve(request: PageRequest, uid: UUID) -> HttpResponse:
    promotion, following = get_object_or_404(_promotions(request), uid=uid), _after(request, uid)
    with reporting(request, "Approved. It is on its way to the store."):
        approve_promotion(promotion, actor=request.actor)
    return following


@page(POST=Permission.REVIEW)
def reject(request: PageRequest, uid: UUID) -> HttpResponse:
    promotion, following = get_object_or_404(_promotions(request), uid=uid), _after(request, uid)
    with reporting(request, "Rejected. It never reached the store."):
        reject_promotion(promotion, actor=request.actor)
    return following


def _after(request: PageRequest, uid: UUID) -> HttpResponse:
    """On to the next in the queue, or to this one's result if it was the last."""
    waiting = list(_waiting(request).values_list("uid", flat=True))
    return redirect("promotion", request.project.slug, _next_in(waiting, uid) or uid)


def _next_in(waiting: list[UUID], uid: UUID) -> UUID | None:
    """After the last comes the first."""
    place = waiting.index(uid) if uid in waiting else 0
    return next((other for other in waiting[place:] + waiting[:place] if other != uid), None)
