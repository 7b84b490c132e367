"""What a reviewer may change while approving."""

from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta
from typing import TypedDict, cast

from django.utils import timezone

from memoryadmin.core.errors import Refused
from memoryadmin.review.merges import is_whole
from memoryadmin.review.models import Promotion
from memoryadmin.review.narrowing import can_move, narrowed
from memoryadmin.review.policy.documents import MAX_DAYS
from memoryadmin.stores.commands.models import StoreReplica
from memoryadmin.stores.commands.outbox import live_copies
from memoryadmin.stores.commands.repairs import checked_edit
from memoryadmin.traces.rules import masker_of

MAX_REASON = 500


class Changes(TypedDict, total=False):
    content: str
    to: dict[str, str]  # scope, subject and tenant
    expire_days: int  # counted from the last approval
    expire_on: str  # the last day on which it is kept, in UTC
    without: list[int]  # the numbers of a document's parts that are left out


def copies_for(promotion: Promotion) -> list[StoreReplica]:
    """Those that would carry out a verdict. With none, it is a task for a member."""
    proposal = promotion.proposal
    is_in_store = promotion.live or "corrects" in promotion.exact_write
    is_reachable = proposal.address if is_in_store else promotion.exact_write["value"]
    copies = live_copies(proposal.store) if is_reachable not in ("", None) else []
    return [copy for copy in copies if promotion.copy_name in ("", copy.name)]


def wanted_changes(
    promotion: Promotion,
    *,
    content: str | None = None,
    scope: str = "",
    subject: str = "",
    tenant: str = "",
    expire_days: int | None = None,
    expire_on: date | None = None,
    no_expiry: bool = False,
    parts: Collection[int] | None = None,
) -> Changes:
    """These on top of what an earlier reviewer has changed. `parts` are the numbers to approve."""
    proposal, changes = promotion.proposal, cast(Changes, {**promotion.changes})
    if content is not None:
        changes.pop("content", None)
        changes |= _edited(promotion, content)
    if parts is not None:
        changes.pop("without", None)
        changes |= _left_out(promotion, parts)
    if scope == proposal.scope:
        _check_nobody_is_named(promotion, subject)
        changes.pop("to", None)
    elif scope:
        changes["to"] = narrowed(proposal, scope, subject, tenant)
    if expire_days and expire_on:
        raise Refused("Give the expiry as a date or as a number of days, but not both.")
    if no_expiry or expire_days or (expire_on and expire_on != last_day(promotion)):
        changes.pop("expire_days", None)
        changes.pop("expire_on", None)
        if expire_days:
            changes["expire_days"] = expire_days
        elif expire_on:
            changes["expire_on"] = expire_on.isoformat()
    return changes


def check_possible(promotion: Promotion, changes: Changes) -> None:
    """Refuses what the store could not carry out. For a write that still waits."""
    if "content" in changes and "without" in changes:
        raise Refused("Edit the text or leave parts out, but not both.")
    if changes.keys() & {"to", "expire_days", "expire_on"}:
        if "without" in changes:
            raise Refused(
                "Parts were left out, so this write cannot also be moved or given an expiry. "
                "Tick all parts, and edit the text instead."
            )
        is_new = any(
            changes.get(name) != promotion.changes.get(name)
            for name in ("to", "expire_days", "expire_on")
        )
        if is_new and not is_whole(promotion):
            raise Refused(
                "The record has other parts, which would move or expire with this change."
            )
    if "to" in changes and not can_move(copies_for(promotion)):
        raise Refused("The record cannot be moved until its agent passes address_for to govern().")
    if "expire_on" in changes:
        days = (date.fromisoformat(changes["expire_on"]) - timezone.now().date()).days
        if days < 0:
            raise Refused("The expiry date has passed. Choose today or a later day.")
        if days > MAX_DAYS:
            raise Refused(f"Choose an expiry date within {MAX_DAYS // 365} years.")


def expiry_of(changes: Changes, approved_at: datetime) -> datetime | None:
    if "expire_on" in changes:
        return datetime.combine(date.fromisoformat(changes["expire_on"]), time(23, 59, 59), UTC)
    return approved_at + timedelta(changes["expire_days"]) if "expire_days" in changes else None


def last_day(promotion: Promotion) -> date | None:
    """The day on which the reviewers' expiry falls."""
    expiry = expiry_of(promotion.changes, promotion.decided_at or timezone.now())
    return expiry.date() if expiry else None


def _check_nobody_is_named(promotion: Promotion, subject: str) -> None:
    """The form fills in a person. Whoever types another surely means to narrow the write."""
    asker = promotion.proposal.subject or promotion.proposal.user
    filled_in = ("", asker and asker.external_id, promotion.changes.get("to", {}).get("subject"))
    if subject not in filled_in:
        raise Refused("You named a person, but did not limit the write to one person.")


def _edited(promotion: Promotion, content: str) -> Changes:
    original = promotion.proposal.content or ""
    # A browser sends back an untouched text with line ends of its own.
    if _with_plain_line_ends(content) == _with_plain_line_ends(original):
        return {}
    edit = checked_edit(original, content, masker_of(promotion.project))
    return {} if edit == original else {"content": edit}


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _left_out(promotion: Promotion, ticked: Collection[int]) -> Changes:
    numbers = range(1, len(promotion.parts) + 1)
    if unknown := [number for number in ticked if number not in numbers]:
        raise Refused(f"This write has no part {unknown[0]}.")
    if not ticked:
        raise Refused("Tick at least one part to approve, or reject the write.")
    without = sorted(set(numbers).difference(ticked))
    return {"without": without} if without else {}
