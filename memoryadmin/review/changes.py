"""What a reviewer may change while approving."""

from collections.abc import Collection
from typing import TypedDict, cast

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Scope
from memoryadmin.review.merges import is_whole
from memoryadmin.review.models import Promotion
from memoryadmin.stores.commands.models import StoreReplica
from memoryadmin.stores.commands.outbox import live_copies
from memoryadmin.stores.commands.repairs import checked_edit
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.ids import names_nobody

MAX_REASON = 500

_WIDTH: dict[str, int] = {
    Scope.USER: 0,
    Scope.TENANT: 1,
    Scope.WORKFLOW: 1,
    Scope.AGENT: 2,
    Scope.GLOBAL: 3,
}


class Changes(TypedDict, total=False):
    content: str
    to: dict[str, str]  # scope, subject and tenant
    expire_days: int
    without: list[int]  # the numbers of a document's parts that are left out


def narrower_scopes(scope: str) -> list[str]:
    return [str(other) for other, width in _WIDTH.items() if width < _WIDTH[scope]]


def copies_for(promotion: Promotion) -> list[StoreReplica]:
    """Those that would carry out a verdict. With none, it is a task for a member."""
    proposal = promotion.proposal
    is_in_store = promotion.live or "corrects" in promotion.exact_write
    is_reachable = proposal.address if is_in_store else promotion.exact_write["value"]
    copies = live_copies(proposal.store) if is_reachable not in ("", None) else []
    return [copy for copy in copies if promotion.copy_name in ("", copy.name)]


def checked_changes(
    promotion: Promotion,
    *,
    content: str | None = None,
    scope: str = "",
    subject: str = "",
    tenant: str = "",
    expire_days: int | None = None,
    parts: Collection[int] | None = None,
) -> Changes:
    """These on top of what an earlier reviewer has changed. `parts` are the numbers to approve."""
    proposal, changes = promotion.proposal, cast(Changes, {**promotion.changes})
    if content is not None:
        original, masker = proposal.content or "", masker_of(promotion.project)
        changes["content"] = (
            content if content == original else checked_edit(original, content, masker)
        )
        if changes["content"] == original:
            del changes["content"]
    if parts is not None:
        changes.pop("without", None)
        changes |= _left_out(promotion, parts)
    if "content" in changes and "without" in changes:
        raise Refused("Edit the text or leave parts out, but not both.")
    if (expire_days or scope not in ("", proposal.scope)) and not is_whole(promotion):
        raise Refused("The record has other parts, which would move or expire with this change.")
    if scope and scope != proposal.scope:
        changes["to"] = _narrowed(proposal, scope, subject, tenant)
        if not all(StoreReplica.Ability.MOVE in copy.abilities for copy in copies_for(promotion)):
            raise Refused("The record cannot be moved: its agent gives govern() no `address_for`.")
    if expire_days:
        changes["expire_days"] = expire_days
    return changes


def _left_out(promotion: Promotion, ticked: Collection[int]) -> Changes:
    numbers = range(1, len(promotion.parts) + 1)
    if unknown := [number for number in ticked if number not in numbers]:
        raise Refused(f"This write has no part {unknown[0]}.")
    if not ticked:
        raise Refused("Tick at least one part to approve, or reject the write.")
    without = sorted(set(numbers).difference(ticked))
    return {"without": without} if without else {}


def _narrowed(proposal: Event, scope: str, subject: str, tenant: str) -> dict[str, str]:
    """Without a name, it goes to the person, or the tenant, in whose run it was written."""
    if scope not in narrower_scopes(proposal.scope):
        raise Refused(f"The scope “{scope}” is not narrower than “{proposal.scope}”.")
    if known := proposal.subject or proposal.user:
        subject, tenant = subject or known.external_id, tenant or known.tenant
    if scope == Scope.USER and names_nobody(subject):
        raise Refused("Name the person that it is for, by their exact id.")
    if scope == Scope.TENANT and not tenant:
        raise Refused("Name the tenant that it is for.")
    return {"scope": scope, "subject": subject if scope == Scope.USER else "", "tenant": tenant}
