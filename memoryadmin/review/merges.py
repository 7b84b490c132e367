"""Works out what approving a held change would do to its document as that now stands."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import State
from memoryadmin.provenance.sentences import likeness, stems
from memoryadmin.review.models import Promotion
from memoryadmin.review.near_copies import NEAR_COPY
from memoryadmin.stores.commands.repairs import NO_BASE
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.merging import merge, rewordings, undo
from memoryadmin_sdk.parts import FIELD, LINE, NAME, Change, changes_between, parsed, parts_of

MAX_RIVALS = 200

_PROMPT = re.compile("prompt|instruction", re.IGNORECASE)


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
    since = changes_between(base := base_of(promotion), current) or []
    became = {change.inverse().key: change.new for change in since if change.old is not None}
    document = parsed(current)
    found = {c.key: _now_at(c, became, document) for c in merge(current, changes).clashes}
    found |= _rival_lines(promotion, changes, since) | rewordings(base, current, changes)
    # Of two held writes to one part, the later is the agent's last word.
    outdated = {change.key for change in _approved_earlier(promotion)} if found else set()
    planned, clashes = [], []
    for change in changes:
        if change.key in found:
            theirs = found[change.key]
            if overwrite or change._replace(new=theirs).key in outdated:
                change = change._replace(old=theirs, copies=(0, change.copies[1]))
            else:
                clashes.append(Clash(change, theirs))
        planned.append(change)
    text, left = merge(current, planned)
    return Merge(planned, text, clashes or [Clash(change, current) for change in left])


def merge_order(promotion: Promotion, plan: Merge) -> dict[str, Any]:
    """A record that is as the agent found it gets the exact value. Any other gets the changes."""
    content = promotion.proposal.content or ""
    left_out = [part.change for part in promotion.left_out_parts]
    edit = promotion.changes.get("content") or (undo(content, left_out) if left_out else "")
    order = {"edit": edit, "changes": [change._asdict() for change in plan.changes]}
    # An executor would take an empty edit for none, and write the parts that were left out.
    must_merge = secrets_in(content) or (left_out and not edit)
    return order | {"base_hash": NO_BASE} if must_merge else order


def _wanted(promotion: Promotion) -> list[Change]:
    if not (edit := promotion.changes.get("content")):
        return [part.change for part in promotion.ticked_parts]
    base = base_of(promotion)
    # With a line's end, even a text of one line is compared as a document.
    changes = changes_between(base, edit)
    return changes_between(base, f"{edit}\n") or [] if changes is None else changes


def _rival_lines(promotion: Promotion, ours: list[Change], theirs: list[Change]) -> dict[str, str]:
    """A prompt is reworded, not appended to, so two new lines that are alike are one line."""

    def added(changes: list[Change]) -> dict[str, tuple[str, frozenset[str]]]:
        lines = [c for c in changes if c.form == LINE and c.old is None][:MAX_RIVALS]
        named = (c for c in lines if _PROMPT.search(f"{promotion.proposal.record_id} {c.name}"))
        return {change.key: (change.new, frozenset(stems(change.new))) for change in named}

    own, others, rivals = added(ours), added(theirs), {}
    others, own = ({k: a[k] for k in a if k not in b} for a, b in ((others, own), (own, others)))
    for key, (_, words) in own.items():
        alike = {other: likeness(words, its) for other, (_, its) in others.items()}
        if alike and max(alike.values()) >= NEAR_COPY:
            rivals[key] = others.pop(max(alike, key=alike.__getitem__))[0]
    return rivals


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
