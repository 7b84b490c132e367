import uuid

from django.db import models

from memoryadmin.accounts.models import Project
from memoryadmin.commands.models import Command
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import Keep
from memoryadmin.ledger.ancestry import Person


class PrivacyRequest(models.Model):
    class Type(models.TextChoices):
        DELETION = "deletion"

    class State(models.TextChoices):
        RECEIVED = "received"
        ERASING = "erasing", "Erasing in stores"
        PURGING = "purging", "Purging our files"
        COMPLETED = "completed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="privacy_requests")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    type = models.CharField(max_length=20, choices=Type, default=Type.DELETION)
    state = models.CharField(max_length=20, choices=State, default=State.RECEIVED, db_index=True)
    identity = EncryptedJSONField(null=True, help_text="Tenant and id, until they are erased.")
    digest = models.UUIDField(help_text="A keyed hash of the identity, to find the request by.")
    opened_by = models.CharField(max_length=40)
    created_at = models.DateTimeField(auto_now_add=True)
    completed_at = models.DateTimeField(null=True)
    receipt = models.JSONField(null=True)

    on_erasure = [Keep("It is the proof. Its last step drops the identity and keeps a keyed hash.")]

    @property
    def person(self) -> Person | None:
        return Person(*self.identity) if self.identity else None


class Step(models.Model):
    """The erasure of one copy of one store."""

    request = models.ForeignKey(PrivacyRequest, models.CASCADE, related_name="steps")
    command = models.OneToOneField(Command, models.CASCADE, related_name="step")
    known_writes = models.IntegerField(help_text="How many the ledger knew of when it was ordered.")

    on_erasure = [Keep("It holds only ids, and goes with its command when the request ends.")]
