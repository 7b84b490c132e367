"""Roles that follow the company's groups."""

from collections.abc import Iterable, Mapping

from django.db.models import Q

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.departures import settle_role_change
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.models import GroupRole, Identity, Project
from memoryadmin.accounts.roles import Permission, Role
from memoryadmin.audit import log as audit
from memoryadmin.database.locks import write_lock


def map_group(*, group: str, role: str, actor: Actor) -> GroupRole:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        mapping, _ = actor.project.group_roles.update_or_create(
            group=group, defaults={"role": role}
        )
        audit.record("group.mapped", actor, mapping=mapping.pk, role=Role(role))
        guards.note_group_role(actor.project, group, role)
        _update_members(actor)
    return mapping


def unmap_group(mapping: GroupRole, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        audit.record("group.unmapped", actor, mapping=mapping.pk)
        guards.note_group_role(actor.project, mapping.group, None)
        mapping.delete()
        _update_members(actor)


def update_roles(identity: Identity) -> None:
    """In every project where their groups give a role, or gave one."""
    gave = identity.user.memberships.filter(from_group=True).values("project")
    give = GroupRole.objects.filter(group__in=identity.groups).values("project")
    for project in Project.objects.filter(Q(pk__in=gave) | Q(pk__in=give)).order_by("pk"):
        with write_lock(project.pk):
            _update_role(identity, Actor.server(project))


def role_from(roles: Mapping[str, str | None], groups: Iterable[str]) -> Role | None:
    """Of the roles that these groups give, the first in `Role`."""
    given = {roles.get(group) for group in groups}
    return next((each for each in Role if each in given), None)


def _update_members(actor: Actor) -> None:
    """Only those who are members now: anyone else may have left the company since we saw them."""
    members = actor.project.members.filter(from_group=True)
    for identity in Identity.objects.filter(user__in=members.values("user")):
        _update_role(identity, actor)


def _update_role(identity: Identity, actor: Actor) -> None:
    project, user = actor.project, identity.user_id
    member = project.members.filter(user=user).first()
    if member and not member.from_group:
        return
    role = role_from(dict(project.group_roles.values_list("group", "role")), identity.groups)
    if role == (member.role if member else None):
        return
    if role is None:
        audit.record("member.removed", actor, user=user)
        project.members.filter(user=user).delete()
    else:
        project.members.update_or_create(user_id=user, defaults={"role": role, "from_group": True})
        audit.record(
            "member.role_changed" if member else "member.joined", actor, user=user, role=role
        )
    settle_role_change(user, actor=actor)
