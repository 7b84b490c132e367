import uuid

from django.db import models

from memoryadmin.accounts.models import Project
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import Delete
from memoryadmin.ledger.models import Event


class Promotion(models.Model):
    """A write that the gate held for a person to decide."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="promotions")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    proposal = models.OneToOneField(Event, models.CASCADE, related_name="promotion")
    rule = models.CharField(max_length=60)
    reasons = models.JSONField()
    risk = models.IntegerField(help_text="How many signals it raised.")
    exact_write = EncryptedJSONField(null=True, help_text="Kept until it is decided.")
    copy_name = models.TextField(help_text="The copy of the store that asked.")
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    decided_by = models.CharField(max_length=40, default="")
    decided_at = models.DateTimeField(null=True)

    on_erasure = [Delete(via="proposal__memory")]

    class Meta:
        indexes = [models.Index(fields=["project", "state"], name="promotion_queue")]
