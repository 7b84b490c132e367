"""A promotion's parts, as the reviewer is shown them."""

from typing import NamedTuple

from memoryadmin.core.diffs import word_diff
from memoryadmin.ledger.observations import Source
from memoryadmin.review.merges import Clash, Merge
from memoryadmin.review.models import HeldPart, Promotion
from memoryadmin_sdk.parts import LINE, parts_of, spelt

MAX_TICKED = 500  # a form takes a thousand fields


class PartRow(NamedTuple):
    number: int
    part: HeldPart
    diff: list[tuple[str, str]]
    source: Source | None
    is_ticked: bool
    clash: Clash | None
    above: str  # the unchanged lines around it
    below: str


def part_rows(promotion: Promotion, merge: Merge | None) -> list[PartRow]:
    proposal, parts = promotion.proposal, promotion.held_parts
    sources = proposal.source.get("parts", {}) if proposal.source else {}
    clashes = {clash.change.key: clash for clash in merge.clashes} if merge else {}
    lines = [part for part in parts_of(proposal.content or "") if part.form == LINE]
    changed, left_out = {part.change.key for part in parts}, promotion.changes.get("without", ())
    context = ["", *("" if line.key in changed else line.new for line in lines), ""]
    around = {line.key: (context[at], context[at + 2]) for at, line in enumerate(lines)}
    return [
        PartRow(
            number,
            part,
            _diff(part.change.old, part.change.new),
            sources.get(part.change.key),
            number not in left_out,
            clashes.get(part.change.key),
            *around.get(part.change.key, ("", "")),
        )
        for number, part in enumerate(parts, 1)
    ]


def _diff(old: object, new: object) -> list[tuple[str, str]]:
    return word_diff(*("" if side is None else spelt(side) or '""' for side in (old, new)))
