from collections.abc import Iterable
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied

from memoryadmin.accounts.models import ApiKey, Project, User
from memoryadmin.accounts.roles import (
    KEY_PERMISSIONS,
    MEMBER_PERMISSIONS,
    PURPOSES,
    Permission,
    Role,
)


@dataclass(frozen=True)
class Actor:
    """Whoever is acting in one project: a member, a key, or the server itself."""

    project: Project
    reference: str
    description: str
    permissions: frozenset[Permission]
    stores: frozenset[str] = frozenset()

    @classmethod
    def of_user(cls, user: User, project: Project) -> "Actor":
        role = Role.ADMINISTRATOR if user.is_owner else Role(project.members.get(user=user).role)
        description = f"The {role.label.lower()} role"
        return cls(project, f"user:{user.pk}", description, MEMBER_PERMISSIONS[role])

    @classmethod
    def of_key(cls, key: ApiKey) -> "Actor":
        permissions, stores = KEY_PERMISSIONS[key.role], frozenset(key.stores)
        return cls(key.project, f"key:{key.pk}", f"This {key.role} key", permissions, stores)

    @classmethod
    def server(cls, project: Project) -> "Actor":
        """Scheduled jobs, and whoever runs the command line."""
        return cls(project, "server", "The server", frozenset(Permission))

    @classmethod
    def person(cls, project: Project) -> "Actor":
        """A visitor to the portal, which keeps them to their own data."""
        permissions = {Permission.PRIVACY, Permission.REPAIR, Permission.ACT_AS_AGENT}
        return cls(project, "person", "A visitor", frozenset(permissions))

    @property
    def project_id(self) -> int:
        return self.project.pk

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise PermissionDenied(f"{self.description} may not {PURPOSES[permission]}.")

    def may_use_store(self, name: str) -> bool:
        return not self.stores or name in self.stores

    def require_store(self, name: str) -> None:
        self.require(Permission.ACT_AS_AGENT)
        if not self.may_use_store(name):
            raise PermissionDenied(f"{self.description} is not bound to the store “{name}”.")


def actor_names(references: Iterable[str]) -> dict[str, str]:
    """Readable names for `Actor.reference` values."""
    ids: dict[str, list[str]] = {"user": [], "key": [], "server": [], "person": []}
    for reference in set(references):
        kind, _, pk = reference.partition(":")
        ids[kind].append(pk)
    return {
        "server": "memoryadmin",
        "person": "a person in the portal",
        **{f"user:{user.pk}": user.email for user in User.objects.filter(pk__in=ids["user"])},
        **{
            f"key:{key.pk}": f"key “{key.name}”" for key in ApiKey.objects.filter(pk__in=ids["key"])
        },
    }
