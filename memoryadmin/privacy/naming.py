"""From the names that a caller gives to the people and stores that they mean."""

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.aliases import check_id
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import place_hold
from memoryadmin.ledger.models import LegalHold
from memoryadmin.ledger.tombstones import cutoffs, id_digest, subject_digest


def tenant_of(project: Project, subject: str, tenant: str | None) -> str | None:
    """None if the id is known in several, and none was named."""
    check_id(subject)
    known = list(project.subjects.filter(external_id=subject).values_list("tenant", flat=True))
    if tenant is None:
        is_clear = not known or (
            len(known) == 1 and not _has_erased_namesake(project, subject, *known)
        )
        return next(iter(known), "") if is_clear else None
    if known and not project.subjects.filter(tenant=tenant).exists():
        raise Refused("This id is known, but nobody is in that tenant. Check the tenant.")
    return tenant


def _has_erased_namesake(project: Project, subject: str, tenant: str) -> bool:
    """A request that is sent again must not fall on the one who is left."""
    anyone, this_one = id_digest(project, subject), subject_digest(project, Person(tenant, subject))
    return cutoffs([anyone, this_one]).keys() == {anyone}


def person_named(subject: str, tenant: str | None, *, actor: Actor) -> Person:
    if (tenant := tenant_of(actor.project, subject, tenant)) is None:
        raise Refused("This id is known in several tenants. Say which.")
    return Person(tenant, subject)


def hold_by_name(
    *, matter: str, subject: str = "", tenant: str | None = None, store: str = "", actor: Actor
) -> LegalHold:
    if subject and store:
        raise Refused("Name a person or a store, not both. With neither, all is held.")
    if tenant and not subject:
        raise Refused("A tenant needs a person's id.")
    found = actor.project.stores.filter(name=store).order_by("provisional").first()
    if store and not found:
        raise Refused("There is no store of this name.")
    person = person_named(subject, tenant, actor=actor) if subject else None
    return place_hold(matter=matter, person=person, store=found, actor=actor)
