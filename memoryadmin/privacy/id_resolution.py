"""From the names that a caller gives to the people and stores that they mean."""

from typing import NamedTuple

from django.db.models import QuerySet

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.aliases import check_id, ids_of, with_aliases
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import place_hold
from memoryadmin.ledger.models import USER_IS_NOT_SUBJECT, Event, LegalHold, Subject
from memoryadmin.ledger.spellings import match_key
from memoryadmin.ledger.tombstones import cutoffs, erased_at, id_digest, subject_digest
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin_sdk.ids import canonical_id, same_id

MAX_NEAR_MATCHES = 20


class Resolution(NamedTuple):
    tenant: str | None  # None if the id is known in several, and none was named
    subjects: list[Subject]  # the ledger's spellings of the id
    near: list[Subject]  # if nothing is known under the id: look-alikes, for a member to judge


def resolve(project: Project, subject: str, tenant: str | None) -> Resolution:
    """Every way in finds its person here: the portal, the form, a list and the API."""
    check_id(subject)
    alike = list(project.subjects.filter(match_key=match_key(subject)).order_by("tenant", "pk"))
    same = [row for row in alike if same_id(row.external_id, subject)]
    tenants = {row.tenant for row in same}
    if tenant is not None:
        if same and not project.subjects.filter(tenant=tenant).exists():
            raise Refused("This id is known, but nobody is in that tenant. Check the tenant.")
        alike = [row for row in alike if tenant in (row.tenant, "")]
        same = [row for row in same if row.tenant == tenant]
    elif len(tenants) <= 1 and not any(_has_erased_namesake(project, subject, t) for t in tenants):
        tenant = next(iter(tenants), "")
    if any(map(_has_data, with_aliases([row.pk for row in same]))):
        return Resolution(tenant, same, [])
    near = [row for row in alike if row not in same and _has_data(row)]
    return Resolution(tenant, same, near[:MAX_NEAR_MATCHES])


def near_matches_of(request: PrivacyRequest) -> list[Subject]:
    if "match" not in request.needs:
        return []
    return resolve(request.project, request.named[1], request.named[0] or None).near


def requests_about(project: Project, person: Person) -> QuerySet[PrivacyRequest]:
    digests = [subject_digest(project, each) for each in ids_of(project, person)]
    return project.privacy_requests.filter(digest__in=digests).order_by("-pk")


def _has_data(subject: Subject) -> bool:
    """A hold or an earlier request may have made the row for a misspelt id."""
    in_their_runs = Event.objects.filter(USER_IS_NOT_SUBJECT, user=subject)
    rows = subject.events, subject.traces, subject.facts, in_their_runs
    return any(each.exists() for each in rows)


def _has_erased_namesake(project: Project, subject: str, tenant: str) -> bool:
    """A request that is sent again must not fall on the one who is left."""
    anyone = [id_digest(project, spelling) for spelling in (subject, canonical_id(subject))]
    return bool(cutoffs(anyone)) and not erased_at(project, [Person(tenant, subject)])


def person_named(subject: str, tenant: str | None, *, actor: Actor) -> Person:
    found = resolve(actor.project, subject, tenant)
    if found.tenant is None:
        raise Refused("This id is known in several tenants. Say which tenant.")
    return Person(found.tenant, subject)


def hold_by_name(
    *, matter: str, subject: str = "", tenant: str | None = None, store: str = "", actor: Actor
) -> LegalHold:
    if subject and store:
        raise Refused("Name a person or a store, not both. Name neither to hold the whole project.")
    if tenant and not subject:
        raise Refused("Enter a person's id too. A hold cannot cover a whole tenant.")
    found = actor.project.stores.filter(name=store).order_by("provisional").first()
    if store and not found:
        raise Refused("There is no store of this name.")
    person = person_named(subject, tenant, actor=actor) if subject else None
    return place_hold(matter=matter, person=person, store=found, actor=actor)
