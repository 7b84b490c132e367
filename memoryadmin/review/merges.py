"""Works out what approving a held change would do to its document as that now stands."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import State
from memoryadmin.review.models import Promotion
from memoryadmin.stores.commands.repairs import NO_BASE
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.merging import merge, undo
from memoryadmin_sdk.parts import FIELD, NAME, Change, changes_between, parsed, parts_of


class Clash(NamedTuple):
    """The part has become something else since the change was proposed."""

    change: Change
    current: Any


class Merge(NamedTuple):
    changes: list[Change]  # as they apply to the current document
    text: str  # what the document becomes
    clashes: list[Clash]

    @property
    def revision(self) -> str:
        """Of the clashes, so that a reviewer overwrites only what they were shown."""
        return hash_of([clash.current for clash in self.clashes])


def base_of(promotion: Promotion) -> str:
    """The document without the changes that wait."""
    return undo(promotion.proposal.content or "", [part.change for part in promotion.held_parts])


def current_text(promotion: Promotion) -> str:
    """The ledger may not yet have the spans of the version that the proposal built on."""
    proposal = promotion.proposal
    newer = {"state": State.ACTIVE, "version_at__gte": proposal.at, "uid": str(proposal.memory_id)}
    content = Memory.objects.filter(**newer).values_list("content", flat=True).first()
    return base_of(promotion) if content is None else content


def is_whole(promotion: Promotion) -> bool:
    """Whether the record is nothing but this write, and so may move or expire with it."""
    texts = (base_of(promotion), current_text(promotion)) if promotion.parts else ()
    own = {part.change.key for part in promotion.held_parts}
    filled = (
        part
        for text in texts
        for part in parts_of(text)
        if part.form != NAME and part.value not in ("", [], {})
    )
    return all(part.key in own for part in filled)


def pending_merge(promotion: Promotion) -> Merge | None:
    is_held = promotion.state == Promotion.State.PENDING and not promotion.live
    return plan_merge(promotion) if is_held and promotion.parts else None


def plan_merge(promotion: Promotion, *, overwrite: bool = False) -> Merge:
    current, changes = current_text(promotion), _wanted(promotion)
    clashing = {change.key for change in merge(current, changes).clashes}
    since = changes_between(base_of(promotion), current) if clashing else None
    became = {change.inverse().key: change.new for change in since or () if change.old is not None}
    # Of two held writes to one part, the later is the agent's last word.
    outdated = {c.key for c in _approved_earlier(promotion)} if clashing else set()
    planned, clashes, document = [], [], parsed(current)
    for change in changes:
        if change.key in clashing:
            clash = Clash(change, _now_at(change, became, document))
            if overwrite or change._replace(new=clash.current).key in outdated:
                change = change._replace(old=clash.current, copies=(0, change.copies[1]))
            else:
                clashes.append(clash)
        planned.append(change)
    text, left = merge(current, planned)
    return Merge(planned, text, clashes or [Clash(change, current) for change in left])


def merge_order(promotion: Promotion, plan: Merge) -> dict[str, Any]:
    """A record that is as the agent found it gets the exact value. Any other gets the changes."""
    content = promotion.proposal.content or ""
    left_out = [part.change for part in promotion.left_out_parts]
    edit = promotion.changes.get("content") or (undo(content, left_out) if left_out else "")
    order = {"edit": edit, "changes": [change._asdict() for change in plan.changes]}
    return order | {"base_hash": NO_BASE} if secrets_in(content) else order


def _wanted(promotion: Promotion) -> list[Change]:
    if not (edit := promotion.changes.get("content")):
        return [part.change for part in promotion.ticked_parts]
    base = base_of(promotion)
    # With a line's end, even a text of one line is compared as a document.
    changes = changes_between(base, edit)
    return changes_between(base, f"{edit}\n") or [] if changes is None else changes


def _approved_earlier(promotion: Promotion) -> Iterator[Change]:
    proposal = promotion.proposal
    earlier = Promotion.objects.filter(
        proposal__memory__uid=str(proposal.memory_id),
        proposal__at__lt=proposal.at,
        state=Promotion.State.APPROVED,
        decided_at__gt=proposal.at,
    )
    return (part.change for other in earlier.only("parts") for part in other.held_parts)


def _now_at(change: Change, became: dict[str, Any], value: Any) -> Any:
    if change.form != FIELD:
        return became.get(change.inverse().key)
    for name in change.path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
