"""For whom a write can be approved, when that is fewer people than the agent wrote it for."""

from collections.abc import Sequence

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Scope
from memoryadmin.review.labels import AUDIENCES
from memoryadmin.stores.commands.models import StoreReplica
from memoryadmin_sdk.ids import canonical_id, names_nobody

_WIDTH: dict[str, int] = {
    Scope.USER: 0,
    Scope.TENANT: 1,
    Scope.WORKFLOW: 1,
    Scope.AGENT: 2,
    Scope.GLOBAL: 3,
}


def narrower_scopes(scope: str) -> list[str]:
    return [str(other) for other, width in _WIDTH.items() if width < _WIDTH[scope]]


def can_move(copies: Sequence[StoreReplica]) -> bool:
    return all(StoreReplica.Ability.MOVE in copy.abilities for copy in copies)


def offered_scopes(proposal: Event, copies: Sequence[StoreReplica]) -> list[str]:
    """Only the agent knows where a tenant's records go, so we offer the scopes that it has used."""
    used = proposal.project.memories.filter(store=proposal.store_id)
    return [
        scope
        for scope in narrower_scopes(proposal.scope) * can_move(copies)
        if scope == Scope.USER or used.filter(scope=scope).exists()
    ]


def narrowed(proposal: Event, scope: str, subject: str, tenant: str) -> dict[str, str]:
    """Without a name, it goes to the person, or the tenant, in whose run it was written."""
    if scope not in narrower_scopes(proposal.scope):
        raise Refused(
            f"This write is for {AUDIENCES[proposal.scope]}. Choose fewer people than that."
        )
    asker = proposal.subject or proposal.user
    usual = asker.tenant if asker else ""
    if scope == Scope.USER:
        subject = subject or (asker.external_id if asker else "")
        return {"scope": scope} | _person(proposal, subject, tenant, usual)
    tenant = tenant or usual
    if scope == Scope.TENANT and not tenant:
        raise Refused("Enter the tenant that this memory is for.")
    if tenant != usual and not proposal.project.subjects.filter(tenant=tenant).exists():
        raise Refused("No person in this project belongs to that tenant. Check its spelling.")
    return {"scope": scope, "subject": "", "tenant": tenant}


def _person(proposal: Event, subject: str, tenant: str, usual: str) -> dict[str, str]:
    if names_nobody(subject):
        raise Refused("Choose the person that this memory is for.")
    people = proposal.project.subjects.filter(external_id__in={subject, canonical_id(subject)})
    ids = dict(people.values_list("tenant", "external_id"))
    if not ids:
        raise Refused("No person in this project has that id. Choose one of the suggestions.")
    if tenant and tenant not in ids:
        raise Refused("That person does not belong to that tenant.")
    if not tenant and usual not in ids and len(ids) > 1:
        raise Refused("People in several tenants have that id. Enter the tenant too.")
    tenant = tenant or (usual if usual in ids else next(iter(ids)))
    return {"subject": ids[tenant], "tenant": tenant}
