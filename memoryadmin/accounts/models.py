import hashlib
import secrets
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar
from uuid import UUID

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.roles import KeyRole, Role
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import STAFF_ONLY, Keep


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, email: str | None) -> "User":
        return self.get(email=(email or "").lower())


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    is_owner = models.BooleanField(default=False, help_text="Administers every project.")
    session_epoch = models.PositiveIntegerField(default=0, help_text="Raised to end all sessions.")

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "email"
    on_erasure = [STAFF_ONLY]

    def projects(self) -> models.QuerySet["Project"]:
        projects = Project.objects.order_by("pk")
        return projects if self.is_owner else projects.filter(members__user=self)

    @property
    def is_from_company(self) -> bool:
        return Identity.objects.filter(user=self).exists()

    @property
    def has_second_factor(self) -> bool:
        return SecondFactor.objects.filter(user=self).exists()

    def end_sessions(self) -> None:
        User.objects.filter(pk=self.pk).update(session_epoch=models.F("session_epoch") + 1)
        self.refresh_from_db(fields=["session_epoch"])

    def get_session_auth_hash(self) -> str:
        return f"{super().get_session_auth_hash()}:{self.session_epoch}"

    def get_session_auth_fallback_hash(self) -> Iterator[str]:
        for earlier in super().get_session_auth_fallback_hash():
            yield f"{earlier}:{self.session_epoch}"


class Identity(models.Model):
    """Who a user is to the company's provider. The email address is only their label."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)
    groups = models.JSONField(default=list, help_text="As of the latest sign-in.")

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("issuer", "subject", name="one_user_an_identity")]


class SecondFactor(models.Model):
    user = models.OneToOneField(User, models.CASCADE)
    secret = EncryptedJSONField()
    last_step = models.BigIntegerField(help_text="Codes up to this 30-second step are spent.")

    on_erasure = [STAFF_ONLY]


class RecoveryCode(models.Model):
    factor = models.ForeignKey(SecondFactor, models.CASCADE, related_name="recovery_codes")
    digest = models.CharField(max_length=64)

    on_erasure = [STAFF_ONLY]


class Attempt(models.Model):
    """A try at a password or a code that failed, or is being checked. It holds keyed hashes."""

    account = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    expires_at = models.DateTimeField(db_index=True)

    on_erasure = [STAFF_ONLY]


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

    @classmethod
    def having(cls, rows: models.QuerySet[Any]) -> models.QuerySet["Project"]:
        """A sweep asks this first, so that an idle project costs it one probe of an index."""
        return cls.objects.filter(models.Exists(rows.filter(project=models.OuterRef("pk"))))

    def get_absolute_url(self) -> str:
        return reverse("overview", args=[self.slug])

    def keyed_hash(self, *parts: str) -> UUID:
        """Recognises the same values again without revealing them."""
        hasher = self._hasher.copy()
        hasher.update("\0".join(parts).encode())
        return UUID(bytes=hasher.digest())

    def journal_problems(self) -> list[str]:
        """While there is one, no erasure completes."""
        current = self.journal_faults.filter(JournalFault.is_current())
        return sorted(set(current.values_list("problem", flat=True)))

    @cached_property
    def _hasher(self) -> hashlib.blake2b:
        return hashlib.blake2b(key=bytes.fromhex(self.hash_key), digest_size=16)


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    from_group = models.BooleanField(default=False, help_text="The role follows their groups.")

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", "user", name="one_role_a_project")]


class GroupRole(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="group_roles")
    group = models.CharField(max_length=255, help_text="Exactly as the provider sends it.")
    role = models.CharField(max_length=20, choices=Role)

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", "group", name="one_role_a_group")]


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    email = models.EmailField()
    role = models.CharField(max_length=20, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    on_erasure = [STAFF_ONLY]

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()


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
    expires_at = models.DateTimeField(null=True, help_text="Set when the key is rotated.")

    on_erasure = [STAFF_ONLY]

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class JournalFile(models.Model):
    """The database's copy of a file in the journal."""

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="journal_files", db_index=False
    )
    name = models.CharField(max_length=80)
    text = models.TextField()
    about = models.UUIDField(null=True, db_index=True, help_text="The person whom it names.")
    is_written = models.BooleanField(default=False)
    number = models.BigIntegerField(default=0, help_text="Of the write that last included it.")

    on_erasure = [Keep("It holds keyed hashes. The erasure empties those that name the person.")]

    class Meta:
        constraints = [models.UniqueConstraint("project", "name", name="one_journal_file_a_name")]
        indexes = [
            models.Index(fields=["project", "number"], name="journal_file_by_number"),
            models.Index(
                fields=["project"], condition=models.Q(is_written=False), name="unwritten_files"
            ),
        ]


class JournalFault(models.Model):
    """A process whose journal directory is not the installation's, or cannot be written."""

    LIFETIME = timedelta(seconds=30)  # a process that still has the fault renews it sooner

    project = models.ForeignKey(Project, models.CASCADE, related_name="journal_faults")
    process = models.TextField()
    problem = models.TextField()
    seen_at = models.DateTimeField(help_text="By the database's clock.")

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", "process", name="one_fault_a_process")]

    @classmethod
    def is_current(cls) -> models.Q:
        return models.Q(seen_at__gt=Now() - cls.LIFETIME)
