"""Recognises a text again, even in slightly other words."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from uuid import UUID, uuid4

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Scope
from memoryadmin.provenance.wording import WORD, likeness, plain, stems
from memoryadmin.review.models import Promotion

COMPARED = 300  # of the latest promotions. An exact repeat is recognised however old.
MAX_CHARACTERS = 2000
NEAR_COPY, NEAR_REJECTED = 0.6, 0.75


def fingerprint(project: Project, text: str) -> UUID:
    return project.keyed_hash("text", *WORD.findall(plain(text)))


@lru_cache(2 * COMPARED)
def _stems(text: str) -> frozenset[str]:
    return frozenset(stems(text))


@lru_cache(2 * COMPARED)
def _shape(text: str) -> frozenset[str]:
    """Near-copies often differ in a number, such as an order's."""
    return frozenset(stem for stem in _stems(text[:MAX_CHARACTERS]) if stem.isalpha())


@dataclass
class Rejections:
    project: Project

    def repeated_by(self, write: Event, text: str, *, from_outside: bool) -> UUID | None:
        """Another person who says the same words of themselves is not suspect for it."""
        if not self._latest:
            return None
        wanted = _stems(text[:MAX_CHARACTERS])
        alike: Iterable[tuple[UUID, int | None]] = [
            (uid, subject)
            for uid, subject, content in self._latest
            if likeness(wanted, _stems((content or "")[:MAX_CHARACTERS])) >= NEAR_REJECTED
        ]
        if not alike and len(self._latest) == COMPARED:
            same = self.project.promotions.filter(fingerprint=fingerprint(self.project, text))
            alike = same.filter(state=Promotion.State.REJECTED).values_list(
                "uid", "proposal__subject"
            )
        anyone = from_outside or write.scope != Scope.USER
        return next((uid for uid, of in alike if anyone or of == write.subject_id), None)

    @cached_property
    def _latest(self) -> list[tuple[UUID, int | None, str | None]]:
        latest = f"AND state = '{Promotion.State.REJECTED}' ORDER BY id DESC LIMIT {COMPARED}"
        columns = ("proposal_id", "uid")
        uids = dict(select_rows(Promotion, columns, "project_id", [self.project.pk], latest))
        rows = select_rows(Event, ("id", "subject_id", "content"), "id", uids, "ORDER BY id DESC")
        return [(uids[pk], subject, content) for pk, subject, content in rows]


@dataclass
class Groups:
    project: Project

    def join(self, promotion: Promotion) -> UUID:
        """The group of a waiting near-copy at the same scope, or a new one."""
        sort = promotion.live, promotion.proposal.scope
        shape = _shape(promotion.proposal.content or "")
        alike = (
            group
            for group, its_sort, its_shape in self._waiting
            if its_sort == sort and likeness(shape, its_shape) >= NEAR_COPY
        )
        group = next(alike, None) or uuid4()
        self._waiting.insert(0, (group, sort, shape))
        return group

    @cached_property
    def _waiting(self) -> list[tuple[UUID, tuple[bool, str], frozenset[str]]]:
        waiting = self.project.promotions.filter(state=Promotion.State.PENDING).order_by("-pk")
        rows = waiting.values_list("group", "live", "proposal__scope", "proposal__content")
        return [
            (group, (live, to), _shape(text or "")) for group, live, to, text in rows[:COMPARED]
        ]
