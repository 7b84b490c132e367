from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.core.jobs import ring
from memoryadmin.database.locks import writing
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.tombstones import bury, subject_digest
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.review.actions import cancel_promotions


def check_subject(subject: str) -> None:
    if not subject.strip("*%_?. \t\n"):
        raise Refused("Name one person by their exact id. An empty id or a wildcard is refused.")


def request_deletion(*, subject: str, tenant: str | None = None, actor: Actor) -> PrivacyRequest:
    """The caller vouches for the person's identity. Asking again returns the open request."""
    actor.require(Permission.PRIVACY)
    check_subject(subject)
    project = actor.project
    with writing(project.pk):
        known = {row.tenant: row for row in project.subjects.filter(external_id=subject)}
        if tenant is None and len(known) > 1:
            raise Refused(f"This id is known in {len(known)} tenants. Say which with “tenant”.")
        if known and tenant is not None and not project.subjects.filter(tenant=tenant).exists():
            raise Refused("This id is known, but nobody is in that tenant. Check the tenant.")
        person = Person(next(iter(known), "") if tenant is None else tenant, subject)
        digest = subject_digest(project, person)
        if (
            still_open := project.privacy_requests.filter(digest=digest)
            .exclude(identity=None)
            .first()
        ):
            return still_open

        # The tombstone comes first: from here on, nothing old about them gets in.
        bury(project, [digest], timezone.now())
        if person.tenant in known:
            cancel_promotions(known[person.tenant])
        request = project.privacy_requests.create(
            identity=person, digest=digest, opened_by=actor.reference
        )
        audit.record("deletion.requested", actor, request=request.uid)
        ring("privacy.advance")
    return request
