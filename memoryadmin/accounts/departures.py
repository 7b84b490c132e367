"""What becomes of the things that a member made, once they are removed or demoted.

What gives the member's own rights to its holder ends. What production relies on goes on working,
and is a leftover until an administrator keeps or removes it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Min
from django.utils import timezone

from memoryadmin.accounts.actors import Actor, actor_names
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.makers import ItemKind, Makers, id_of
from memoryadmin.accounts.models import ApiKey, Project
from memoryadmin.accounts.roles import KeyRole, Permission
from memoryadmin.audit import log as audit
from memoryadmin.audit.models import Entry
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock


@dataclass(frozen=True)
class Leftover:
    kind: ItemKind
    id: int
    name: str
    made_by: str
    can_be_kept: bool


def settle_role_change(user_id: int, *, actor: Actor) -> None:
    """Call inside `write_lock`, after a member has joined, has another role, or is gone."""
    guards.note_member(actor.project, user_id)
    _end_what_they_made(user_id, actor)


def _end_what_they_made(user_id: int, actor: Actor) -> None:
    project, makers, person = actor.project, Makers(actor.project), f"user:{user_id}"

    def theirs(kind: ItemKind) -> list[int]:
        return [pk for pk, by in makers.of(kind).items() if makers.person_behind(by) == person]

    if not makers.may_still(person, Permission.ADMINISTER):
        keys = project.keys.filter(pk__in=theirs(ItemKind.KEY))
        for key in keys.exclude(role=KeyRole.AGENT):
            end_key(key, actor=actor)
        for invitation in project.invitations.filter(pk__in=theirs(ItemKind.INVITATION)):
            audit.record("invitation.withdrawn", actor, invitation=invitation.pk)
            invitation.delete()
    if not makers.may_still(person, Permission.PRIVACY):
        _end_portal_links(makers, person)
    void_approvals(project)


def end_key(key: ApiKey, *, actor: Actor) -> None:
    """Call inside `write_lock`."""
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record("key.revoked", actor, key=key.pk)
        guards.note_key(key)


def void_approvals(project: Project) -> None:
    """Takes back the first approvals of members and keys that may no longer review."""
    makers = Makers(project)
    endorsed = project.promotions.filter(state="pending", approvals__0__isnull=False)
    for pk, approvals in list(endorsed.values_list("pk", "approvals")):
        if (standing := makers.standing_approvals(approvals)) != approvals:
            project.promotions.filter(pk=pk).update(approvals=standing)


def leftovers(project: Project) -> list[Leftover]:
    makers = Makers(project)
    return [
        leftover
        for kind, rows in (
            (ItemKind.KEY, project.keys.filter(revoked_at=None, expires_at=None)),
            (ItemKind.CHANNEL, project.channels.only("project", "name", "kind")),
            (ItemKind.CONNECTION, project.connectors.select_related("store").defer("settings")),
            (ItemKind.GROUP_ROLE, project.group_roles.all()),
            (ItemKind.LANGUAGE_MODEL, project.endpoints.defer("key")),
        )
        for leftover in _leftovers_among(rows, kind, makers)
    ]


def keep_leftover(*, kind: str, id: int, actor: Actor) -> None:
    """The administrator answers for it from now on, and it is left over again if they go."""
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        if not Makers(actor.project).may_still(actor.reference, Permission.ADMINISTER):
            raise Refused("This key's own maker is no longer an administrator. Use another key.")
        found = [each for each in leftovers(actor.project) if (each.kind, each.id) == (kind, id)]
        if not found:
            raise Refused("Nothing was done, because it has already been kept or removed.")
        if not found[0].can_be_kept:
            raise Refused("Whoever made this key may still have a copy. Rotate or revoke it.")
        audit.record(f"{kind}.kept", actor, id=id)


def _leftovers_among(rows: Iterable[Any], kind: ItemKind, makers: Makers) -> Iterator[Leftover]:
    keepers = makers.keepers_of(kind)
    for row in rows:
        keeper = makers.person_behind(keepers.get(id_of(kind, row), "server"))
        if not makers.may_still(keeper, Permission.ADMINISTER):
            can_be_kept = kind != ItemKind.KEY or row.role == KeyRole.AGENT
            made_by = actor_names([keeper])[keeper]
            yield Leftover(kind, id_of(kind, row), _name_of(kind, row), made_by, can_be_kept)


def _name_of(kind: ItemKind, row: Any) -> str:
    match kind:
        case ItemKind.KEY:
            return f"The {row.role} key “{row.name}”"
        case ItemKind.CHANNEL:
            return f"The {row.kind} channel “{row.name}”"
        case ItemKind.CONNECTION:
            return f"The connection to “{row.store.name}”"
        case ItemKind.LANGUAGE_MODEL:
            return f"The language model at {row.host}"
        case _:
            return f"The {row.get_role_display().lower()} role of the group “{row.group}”"


def _end_portal_links(makers: Makers, person: str) -> None:
    """With the visits that the links began: the member may have opened one themselves."""
    live = makers.project.visits.filter(expires_at__gt=timezone.now())
    if oldest := live.aggregate(at=Min("created_at"))["at"]:
        links = Entry.objects.filter(
            project_id=makers.project.pk, action="portal.linked", at__gte=oldest
        )
        for by, ids in list(links.values_list("actor", "ids")):
            if makers.person_behind(by) == person:
                live.filter(pk=ids["visit"]).delete()
