from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, prefetch_related_objects
from django.db.models.fields.json import KT
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.dates import day_in_words
from memoryadmin.core.diffs import word_diff
from memoryadmin.core.pages import paginate
from memoryadmin.core.stale_pages import Facts, snapshot
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import State
from memoryadmin.review import queue
from memoryadmin.review.actions import is_overtaken, is_still_live
from memoryadmin.review.changes import copies_for, last_day
from memoryadmin.review.labels import AUDIENCES
from memoryadmin.review.merges import is_whole, pending_merge
from memoryadmin.review.models import Promotion
from memoryadmin.review.narrowing import can_move, narrower_scopes, offered_scopes
from memoryadmin.review.policy.versions import in_force
from memoryadmin.review.steps import trace_of
from memoryadmin.review.views.part_rows import MAX_TICKED, part_rows
from memoryadmin.review.withdrawals import obstacle_to_withdrawal
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.repairs import reviewed_expiry

MAX_GROUP = 200
A_WHILE = timedelta(days=30)
COLUMNS = {
    "Held write": "uid",
    "Proposed text": "proposal__content",
    "Edited text": "edited",
    "Person": "proposal__subject__external_id",
    "Tenant": "proposal__subject__tenant",
    "Scope": "proposal__scope",
    "Store": "proposal__store__name",
    "Source": "proposal__source__type",
    "Rule": "rule",
    "Reached the store before review": "live",
    "Proposed": "proposal__at",
}
DECIDED_COLUMNS = COLUMNS | {
    "Verdict": "state",
    "Reason": "reason",
    "Limited to scope": "changes__to__scope",
    "Decided": "decided_at",
}


@page(GET=Permission.VIEW)
def listing(request: PageRequest) -> HttpResponse:
    project, decided = request.project, "decided" in request.GET
    edited = KT("changes__content")
    if decided:
        closed = queue.promotions_of(project).filter(decided_at__isnull=False)
        latest = closed.annotate(edited=edited).order_by("-decided_at")
        rows = paginate(request, latest, columns=DECIDED_COLUMNS)
        prefetch_related_objects(rows.rows, "result__commands")
        names = actor_names(reference for row in rows for reference in _deciders(row))
        for row in rows:
            row.deciders = [names.get(each, "a former member") for each in _deciders(row)]
    else:
        rows = paginate(request, queue.waiting(project).annotate(edited=edited), columns=COLUMNS)
        pending = Promotion.objects.filter(state=Promotion.State.PENDING)
        groups = pending.filter(group__in={row.group for row in rows})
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
    commands = list(promotion.result.commands.all()) if promotion.result else []
    context = {
        "promotion": promotion,
        "seen": snapshot(facts_shown(promotion)),
        "part_rows": part_rows(promotion, merge := pending_merge(promotion)),
        "overwrite": merge.revision if merge and merge.clashes else "",
        "proposal": proposal,
        "trace": trace_of(promotion),
        "signals": [(reason, signal_stats[name]) for name, reason in promotion.signals.items()],
        "returns": project.promotions.filter(uid=promotion.returns or UUID(int=0)).first(),
        "edit": word_diff(proposal.content or "", promotion.changes.get("content", "")),
        "last_day": last_day(promotion),
        "next": queue.after(promotion, request.actor),
        "approvers": [names.get(reference, "a former member") for reference in promotion.approvals],
        "deciders": [names.get(reference, "a former member") for reference in _deciders(promotion)],
        "commands": commands,
        "is_failing": any(c.state == Command.State.PENDING and c.failures for c in commands),
        "can_withdraw": not obstacle_to_withdrawal(promotion),
        "moved_to": next((command.moved_to for command in commands if command.moved_to), None),
    }
    if promotion.state == Promotion.State.PENDING:
        context |= _while_waiting(request, promotion, names)
    return render(request, "review/promotion.html", context | more)


def facts_shown(promotion: Promotion) -> Facts:
    """What a verdict rests on, and another reviewer can change."""
    changes, day = promotion.changes, last_day(promotion)
    to = changes.get("to", {"scope": promotion.proposal.scope, "subject": "", "tenant": ""})
    whose = ", ".join(filter(None, (to["subject"], to["tenant"])))
    return {
        "the text": changes.get("content") or promotion.proposal.content,
        "who it is for": AUDIENCES[to["scope"]] + f" ({whose})" * bool(whose),
        "the expiry date": day and day_in_words(day),
        "the parts left out": ", ".join(map(str, changes.get("without", ()))),
    }


def _deciders(promotion: Promotion) -> list[str]:
    if promotion.state == Promotion.State.APPROVED and promotion.approvals:
        return list(promotion.approvals)
    is_verdict = promotion.state in (Promotion.State.APPROVED, Promotion.State.REJECTED)
    return [promotion.decided_by] if is_verdict and promotion.decided_by else []


def _while_waiting(request: PageRequest, promotion: Promotion, names: dict[str, str]) -> Any:
    waiting, proposal = queue.waiting(request.project), promotion.proposal
    text, copies = promotion.text, copies_for(promotion)
    group = queue.near_copies(promotion, request.actor)[:MAX_GROUP]
    same_record = waiting.filter(proposal__memory__uid=str(proposal.memory_id))
    memory = Memory.objects.filter(uid=str(proposal.memory_id), state=State.ACTIVE).first()
    is_claimed = promotion.claimed_until and promotion.claimed_until > timezone.now()
    by_another = is_claimed and promotion.claimed_by != request.actor.reference
    return {
        "place": queue.place_of(promotion, request.project),
        "counted": queue.COUNTED,
        "waiting": queue.count_waiting(request.project),
        "previous": queue.before(promotion, request.actor),
        "replaces": None if promotion.parts else _replaced_by(promotion, memory),
        "lifted_expiry": not promotion.live and memory and reviewed_expiry(memory),
        "is_whole": (whole := is_whole(promotion)),
        "may_tick": Permission.REVIEW in request.actor.permissions
        and 1 < len(promotion.parts) <= MAX_TICKED,
        "overtaken": is_overtaken(promotion),
        "still_live": is_still_live(promotion),
        "later": None if promotion.parts else same_record.filter(pk__gt=promotion.pk).last(),
        "near_copies": [(other, word_diff(text, other.text)) for other in group],
        "claimer": names.get(promotion.claimed_by) if by_another else None,
        "scopes": (scopes := offered_scopes(proposal, copies) if whole else []),
        "dialogs": _dialogs(request, promotion, scopes, is_whole=whole),
        "today": timezone.now().date(),
        "by_hand": not copies,
        "lacks_address_for": narrower_scopes(proposal.scope) and not can_move(copies),
    }


def _dialogs(
    request: PageRequest, promotion: Promotion, scopes: list[str], *, is_whole: bool
) -> dict[str, dict[str, str]]:
    """Each button opens the same form, with its own field filled in. A refused form is kept."""
    proposal, day = promotion.proposal, last_day(promotion)
    asker, to = proposal.subject or proposal.user, promotion.changes.get("to", {})
    values = {
        "content": promotion.changes.get("content") or proposal.content or "",
        "scope": to.get("scope", proposal.scope),
        "subject": to.get("subject") or (asker.external_id if asker else ""),
        "tenant": to.get("tenant", ""),
        "expire_on": day.isoformat() if day else "",
    }
    dialogs = {"edit": values}
    if scopes:
        dialogs["narrow"] = values | {"scope": to.get("scope", scopes[0])}
    if is_whole:
        dialogs["expiry"] = values | {"expire_on": str(day or timezone.now().date() + A_WHILE)}
    if (refused := request.POST.get("dialog", "")) in dialogs:
        dialogs[refused] = values | {
            n: request.POST.get(n, "") for n in values if n in request.POST
        }
    return dialogs


def _replaced_by(promotion: Promotion, memory: Memory | None) -> str | None:
    history = history_of(memory) if memory else None
    before = history.landed[: -1 if promotion.live else None] if history else []
    return before[-1].content if before else None
