import hashlib
import secrets
from functools import cached_property
from typing import ClassVar
from uuid import UUID

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.urls import reverse

from memoryadmin.accounts.roles import KeyRole, Role
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import STAFF_ONLY


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, email: str | None) -> "User":
        return self.get(email=(email or "").lower())


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    is_owner = models.BooleanField(default=False, help_text="Administers every project.")

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "email"
    on_erasure = [STAFF_ONLY]

    def projects(self) -> models.QuerySet["Project"]:
        projects = Project.objects.order_by("pk")
        return projects if self.is_owner else projects.filter(members__user=self)


def new_hash_key() -> str:
    return secrets.token_hex(32)


class Project(models.Model):
    name = models.CharField(max_length=80)
    slug = models.SlugField(max_length=80, unique=True, allow_unicode=True)
    is_demo = models.BooleanField(default=False)
    # Its own key rather than the installation's secret, so that hashes outlive a change of secret.
    hash_key = EncryptedJSONField(default=new_hash_key)
    created_at = models.DateTimeField(auto_now_add=True)

    on_erasure = [STAFF_ONLY]

    def get_absolute_url(self) -> str:
        return reverse("overview", args=[self.slug])

    def keyed_hash(self, *parts: str) -> UUID:
        """Recognises the same values again without revealing them."""
        hasher = self._hasher.copy()
        hasher.update("\0".join(parts).encode())
        return UUID(bytes=hasher.digest())

    @cached_property
    def _hasher(self) -> hashlib.blake2b:
        return hashlib.blake2b(key=bytes.fromhex(self.hash_key), digest_size=16)


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", "user", name="one_role_a_project")]


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    email = models.EmailField()
    role = models.CharField(max_length=20, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    on_erasure = [STAFF_ONLY]


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    on_erasure = [STAFF_ONLY]


class ApiKey(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=80)
    role = models.CharField(max_length=20, choices=KeyRole)
    stores = models.JSONField(default=list, help_text="An agent's stores; empty means any.")
    ending = models.CharField(max_length=4)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)

    on_erasure = [STAFF_ONLY]
