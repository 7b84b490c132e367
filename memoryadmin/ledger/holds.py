"""Legal holds: what no expiry and no erasure may touch."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.aliases import with_aliases
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import LegalHold, Store
from memoryadmin.ledger.signals import hold_placed, hold_released
from memoryadmin.ledger.stores_and_subjects import subject_ids


@dataclass(frozen=True)
class Held:
    everything: bool
    stores: set[int]
    subjects: set[int]

    def __bool__(self) -> bool:
        return bool(self.everything or self.stores or self.subjects)

    def covers(self, store: int | None, subject: int | None) -> bool:
        return self.everything or store in self.stores or subject in self.subjects

    def rows(self, store: str = "store", subject: str = "subject") -> Q:
        """The rows that are held, given their paths to a store and to a subject."""
        if self.everything:
            return Q(pk__isnull=False)
        return Q(**{f"{store}__in": self.stores}) | Q(**{f"{subject}__in": self.subjects})


def held_in(project_id: int) -> Held:
    holds = select_rows(LegalHold, ("store_id", "subject_id"), "project_id", [project_id])
    subjects = {subject for _, subject in holds if subject}
    stores = {store for store, _ in holds if store}
    # Their events keep the ids of the stores that were merged into these.
    stores |= {pk for (pk,) in select_rows(Store, ["id"], "merged_into_id", stores)}
    return Held(
        everything=(None, None) in holds,
        stores=stores,
        subjects={subject.pk for subject in with_aliases(subjects)} if subjects else set(),
    )


def directly_held() -> Exists:
    """Rules most held rows out in every project at once. Only `held_in` knows of aliases."""
    covers = Q(store=None, subject=None) | Q(store=OuterRef("store"))
    covers |= Q(subject=OuterRef("subject"))
    return Exists(LegalHold.objects.filter(covers, project=OuterRef("project")))


def place_hold(
    *, matter: str, person: Person | None = None, store: Store | None = None, actor: Actor
) -> LegalHold:
    """On one person, or on one store, or with neither on the whole project."""
    actor.require(Permission.OVERSEE)
    with write_lock(actor.project_id):
        subject_id = subject_ids(actor.project, [person])[person] if person else None
        hold = actor.project.holds.create(
            matter=matter, subject_id=subject_id, store=None if person else store
        )
        audit.record("hold.placed", actor, hold=hold.pk, subject=subject_id, store=hold.store_id)
        guards.note(
            actor.project,
            guards.Guard.HOLD,
            hold.pk,
            id=hold.pk,
            is_released=False,
            matter=matter,
            person=person and list(person),
            store=hold.store and {"name": hold.store.name, "provisional": hold.store.provisional},
            created_at=hold.created_at,
        )
        hold_placed.send(LegalHold, project_id=actor.project_id)
    return hold


def release_hold(hold: LegalHold, *, actor: Actor) -> None:
    """Erasures that waited for it go ahead."""
    actor.require(Permission.OVERSEE)
    with write_lock(actor.project_id):
        audit.record("hold.released", actor, hold=hold.pk)
        guards.note(actor.project, guards.Guard.HOLD, hold.pk, id=hold.pk, is_released=True)
        hold.delete()
        hold_released.send(LegalHold)
