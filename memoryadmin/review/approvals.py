"""What reviewers have approved of the memories that some writes are about."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import Op, State
from memoryadmin.review.models import Promotion
from memoryadmin_sdk.parts import Change


class Approvals:
    def __init__(self, writes: Sequence[Event]) -> None:
        uids = {write.memory_id for write in writes}
        # A live promotion rests on a note. A held one has the write id of its verdict.
        acts = f"AND op IN ('{Op.APPROVE}', '{Op.REJECT}', '{Op.NOTE}')"
        columns = ("id", "memory_id", "write_id")
        rows = select_rows(Event, columns, "memory_id", uids, acts)
        held = f"AND write_id > '' AND op = '{Op.PROPOSE}'"
        rows += select_rows(Event, columns, "write_id", {row[2] for row in rows} - {""}, held)
        memories = {pk: uid for pk, uid, _ in rows if uid in uids}

        self._latest: dict[UUID | None, tuple[datetime, Promotion]] = {}
        self._parts: dict[UUID | None, dict[str, datetime]] = defaultdict(dict)
        decided = ("proposal_id", "decided_at", "changes", "parts")
        approved = f"AND state = '{Promotion.State.APPROVED}' ORDER BY decided_at"
        for pk, at, changes, parts in select_rows(
            Promotion, decided, "proposal_id", memories, approved
        ):
            promotion = Promotion(proposal_id=pk, changes=changes, parts=parts, state="approved")
            self._latest[memories[pk]] = at, promotion
            at_fault = (part.change for part in promotion.approved_parts if part.is_at_fault)
            keys = (change.key for change in (*at_fault, *promotion.reviewers_parts))
            self._parts[memories[pk]] |= dict.fromkeys(keys, at)

    def is_overwritten(self, write: Event, text: str) -> bool:
        promotion = self._before(write)
        # A span's patch of a document shows too little to tell which part it changes.
        return bool(promotion and not (promotion.parts and write.patch) and promotion.text != text)

    def is_repeated(self, write: Event, text: str) -> bool:
        """The store holds this approved text, with no expiry that writing it again would lift."""
        if not (write.op == Op.PROPOSE and (last := self._before(write)) and last.text == text):
            return False
        same = {"uid": str(write.memory_id), "content": write.content, "expiry_reviewed": False}
        return Memory.objects.filter(state=State.ACTIVE, **same).exists()

    def has_part_of(self, write: Event, changes: Sequence[Change]) -> bool:
        """Whether they alter or remove an approved part, or would lift a reviewer's expiry."""
        if not (latest := self._before(write)):
            return False
        approved = self._parts[write.memory_id]
        replaced = (change.inverse().key for change in changes if change.old is not None)
        is_dated = "expire_days" in latest.changes or "expire_on" in latest.changes
        return is_dated or any(approved.get(key, write.at) < write.at for key in replaced)

    def _before(self, write: Event) -> Promotion | None:
        at, promotion = self._latest.get(write.memory_id, (write.at, None))
        return promotion if at < write.at else None
