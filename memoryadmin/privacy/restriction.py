"""Keeps a person's data, and stops its use. Call inside `write_lock`."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q

from memoryadmin.ledger.acts import act_on, record_acts
from memoryadmin.ledger.models import Memory, Restriction, Subject
from memoryadmin.ledger.stores_and_subjects import subject_ids
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.privacy.footprint import Footprint
from memoryadmin.privacy.journal_entries import note_restriction
from memoryadmin.privacy.models import PrivacyRequest


def restrict(request: PrivacyRequest, footprint: Footprint, stores: Collection[int] | None) -> None:
    """In these stores, or with None in all."""
    subject = subject_ids(request.project, [footprint.person])[footprint.person]
    is_new = False
    for store in [None] if stores is None else stores:
        terms: dict[str, Any] = {"subject_id": subject, "store_id": store, "request": request.uid}
        is_new |= Restriction.objects.get_or_create(**terms)[1]
    if is_new:
        note_restriction(request, footprint.person, subject)
    memories = Memory.objects.filter(_is_restricted(), subject=subject, state=State.ACTIVE)
    record_acts([act_on(memory, Op.RESTRICT, Outcome.NOTED) for memory in memories])


def unrestrict(request: PrivacyRequest, at: datetime) -> bool:
    restrictions = Restriction.objects.filter(request=request.uid)
    subjects = set(restrictions.values_list("subject", flat=True))
    restrictions.delete()
    if subjects:
        request.lifted_at = at
        request.save(update_fields=["lifted_at"])
    for subject in Subject.objects.filter(pk__in=subjects):
        note_restriction(request, subject.person, subject.pk)
    ever = Memory.objects.filter(subject__in=subjects, events__op=Op.RESTRICT).distinct()
    record_acts([act_on(m, Op.UNRESTRICT, Outcome.NOTED) for m in ever.filter(~_is_restricted())])
    return bool(subjects)


def _is_restricted() -> Exists:
    there = Q(store=None) | Q(store=OuterRef("store"))
    return Exists(Restriction.objects.filter(there, subject=OuterRef("subject")))
