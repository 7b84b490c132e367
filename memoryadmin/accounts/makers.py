"""Who made a key, an invitation, a channel, a connection and the like: the audit log says."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Any

from memoryadmin.accounts.actors import actor_names
from memoryadmin.accounts.models import Project, User
from memoryadmin.accounts.roles import MEMBER_PERMISSIONS, Permission, Role
from memoryadmin.audit.models import Entry


class ItemKind(StrEnum):
    KEY = "key"
    INVITATION = "invitation"
    CHANNEL = "channel"
    CONNECTION = "connection"
    GROUP_ROLE = "group_role"
    LANGUAGE_MODEL = "language_model"


# The action that makes each, and the name of its id in that entry.
_CREATIONS = {
    ItemKind.KEY: ("key.created", "key"),
    ItemKind.INVITATION: ("member.invited", "invitation"),
    ItemKind.CHANNEL: ("channel.added", "channel"),
    ItemKind.CONNECTION: ("store.connected", "store"),
    ItemKind.GROUP_ROLE: ("group.mapped", "mapping"),
    ItemKind.LANGUAGE_MODEL: ("language_model.set", "endpoint"),
}


class Makers:
    """Of one project. Makers and people are `Actor.reference` values."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def of(self, kind: ItemKind) -> dict[int, str]:
        """By the row's id. A connection goes by its store's id."""
        return self._latest_actors(kind, [])

    def keepers_of(self, kind: ItemKind) -> dict[int, str]:
        """The maker, or the administrator who has since chosen to keep the row."""
        return self._latest_actors(kind, [f"{kind}.kept"])

    def names(self, kind: ItemKind) -> dict[int, str]:
        """Such as "kim@example.com", or "kim@example.com, with key “CI”"."""
        makers = self.of(kind)
        people = {maker: self.person_behind(maker) for maker in makers.values() if _is_key(maker)}
        names = actor_names([*makers.values(), *people.values()]) | {"server": "the command line"}
        for key, person in people.items():
            names[key] = f"{names[person]}, with {names[key]}"
        return {pk: names[maker] for pk, maker in makers.items()}

    def person_behind(self, reference: str) -> str:
        """A key stands for whoever made it. The command line, or an unknown maker, is the owner."""
        while _is_key(reference):  # each maker is older than its key, so this ends
            reference = self._key_makers.get(int(reference.removeprefix("key:")), "server")
        return self._owner if reference == "server" else reference

    def may_still(self, reference: str, permission: Permission) -> bool:
        """Whether the person behind the reference has the permission today."""
        person = self.person_behind(reference)
        role = Role.ADMINISTRATOR if person == self._owner else self._roles.get(person)
        return role is not None and permission in MEMBER_PERMISSIONS[role]

    def standing_approvals(self, approvals: Iterable[str]) -> list[str]:
        """One for each person who may still review. A revoked key's approval is void."""
        by_person: dict[str, str] = {}
        for reference in approvals:
            if reference not in self._revoked and self.may_still(reference, Permission.REVIEW):
                by_person.setdefault(self.person_behind(reference), reference)
        return list(by_person.values())

    def _latest_actors(self, kind: ItemKind, more_actions: list[str]) -> dict[int, str]:
        action, name = _CREATIONS[kind]
        entries = Entry.objects.filter(
            project_id=self.project.pk, action__in=[action, *more_actions]
        )
        return {
            int(ids.get(name) or ids["id"]): actor
            for actor, ids in entries.order_by("number").values_list("actor", "ids")
        }

    @cached_property
    def _key_makers(self) -> dict[int, str]:
        return self.of(ItemKind.KEY)

    @cached_property
    def _owner(self) -> str:
        owner = User.objects.filter(is_owner=True).first()
        return f"user:{owner.pk}" if owner else "server"

    @cached_property
    def _roles(self) -> dict[str, str]:
        return {f"user:{pk}": role for pk, role in self.project.members.values_list("user", "role")}

    @cached_property
    def _revoked(self) -> set[str]:
        revoked = self.project.keys.exclude(revoked_at=None)
        return {f"key:{pk}" for pk in revoked.values_list("pk", flat=True)}


def with_makers(project: Project, kind: ItemKind, rows: Iterable[Any]) -> list[Any]:
    """Gives each row `made_by`, for a page."""
    names, rows = Makers(project).names(kind), list(rows)
    for row in rows:
        row.made_by = names.get(id_of(kind, row), "an unknown maker")
    return rows


def id_of(kind: ItemKind, row: Any) -> int:
    return int(row.store_id if kind == ItemKind.CONNECTION else row.pk)


def _is_key(reference: str) -> bool:
    return reference.startswith("key:")
