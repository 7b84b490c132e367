import uuid
from datetime import date
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memoryadmin.accounts.models import Project
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import STAFF_ONLY, Delete, Keep
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Trace, memory_link
from memoryadmin.privacy.due_dates import Law, due_on
from memoryadmin.stores.commands.models import Command


class Options(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="privacy_options")
    law = models.CharField(max_length=10, choices=Law, default=Law.GDPR)
    requires_approval = models.BooleanField(default=False)
    logo = models.BinaryField(default=b"")
    logo_type = models.CharField(max_length=20, default="")

    on_erasure = [STAFF_ONLY]

    @classmethod
    def of(cls, project: Project) -> "Options":
        return cls.objects.filter(project=project).first() or cls(project=project)


class PrivacyRequest(models.Model):
    class Type(models.TextChoices):
        DELETION = "deletion", _("Deletion")
        ACCESS = "access", _("A copy of the data")
        RESTRICTION = "restriction", _("Restriction")

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting for a member"
        RECEIVED = "received"
        COPY_FIRST = "copy_first", "Waiting until the copy is downloaded"
        IN_STORES = "in_stores", "Waiting for stores"
        DECIDING = "deciding", "Waiting for a member's decision"
        RESTRICTED = "restricted", "Restricted by a legal hold"
        PURGING = "purging", "Clearing memoryadmin's records"
        COMPLETED = "completed"
        REFUSED = "refused"

    class Identity(models.TextChoices):
        UNVERIFIED = "unverified", "Not verified"
        VOUCHED = "vouched", "Checked by whoever opened the request"
        LINK = "link", "The person used a portal link"
        VERIFIED = "verified", "Verified by a member"

    project = models.ForeignKey(Project, models.CASCADE, related_name="privacy_requests")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    type = models.CharField(max_length=20, choices=Type, default=Type.DELETION)
    state = models.CharField(max_length=20, choices=State, default=State.RECEIVED, db_index=True)
    named = EncryptedJSONField(null=True, help_text="Tenant and id, until they are erased.")
    digest = models.UUIDField(db_index=True, help_text="A keyed hash of those, to find it by.")
    identity = models.CharField(max_length=20, choices=Identity)
    awaits_approval = models.BooleanField(default=False)
    awaits_match = models.BooleanField(
        default=False, help_text="The id only looks like a known one."
    )
    skips_copy = models.BooleanField(default=False, help_text="It waits for no download.")
    opened_by = models.CharField(max_length=40)
    law = models.CharField(max_length=10, choices=Law)
    received_on = models.DateField()
    extended = models.BooleanField(default=False)
    reason = EncryptedJSONField(null=True, help_text="Why it was extended or refused.")
    holds = models.JSONField(default=list, help_text="The project's holds when it was restricted.")
    created_at = models.DateTimeField(auto_now_add=True)
    completed_at = models.DateTimeField(null=True, help_text="Or refused.")
    downloaded_at = models.DateTimeField(null=True, help_text="Of an access request's copy.")
    lifted_at = models.DateTimeField(null=True, help_text="When its restriction was lifted.")
    searched_at = models.DateTimeField(null=True, help_text="Traces with no user, up to then.")
    receipt = models.JSONField(null=True)
    recheck_at = models.DateTimeField(null=True, db_index=True)
    rechecked_at = models.DateTimeField(null=True)
    returned = models.IntegerField(default=0, help_text="Records that came back and went again.")

    on_erasure = [Keep("It is the proof. The erasure drops the name and keeps a keyed hash.")]

    def get_absolute_url(self) -> str:
        return reverse("privacy-request", args=[self.project.slug, self.uid])

    @property
    def person(self) -> Person | None:
        return Person(self.named[0] or "", self.named[1]) if self.named else None

    @property
    def signed_receipt(self) -> dict[str, Any] | None:
        is_answered = self.state in (self.State.COMPLETED, self.State.RESTRICTED)
        return self.receipt if is_answered else None

    @property
    def has_copy(self) -> bool:
        """An erasure takes the copy with it, and so does time."""
        is_ready = (self.type, self.state) == (self.Type.ACCESS, self.State.COMPLETED)
        return is_ready and self.named is not None

    @property
    def due_on(self) -> date:
        return due_on(self.law, self.received_on, extended=self.extended)

    @property
    def is_overdue(self) -> bool:
        is_answered = self.completed_at or self.state == PrivacyRequest.State.RESTRICTED
        return not is_answered and self.due_on < timezone.now().date()

    @property
    def days_late(self) -> int:
        """By how many days the answer missed the due date. Under a hold, the receipt is one."""
        if self.completed_at:
            answered_on = self.completed_at.date()
        elif receipt := self.signed_receipt:
            answered_on = date.fromisoformat(receipt["issued_at"][:10])
        else:
            return 0
        return max(0, (answered_on - self.due_on).days)

    @property
    def needs(self) -> list[str]:
        """What a member must settle before it starts."""
        unsettled = {
            "identity": self.identity == PrivacyRequest.Identity.UNVERIFIED,
            "tenant": bool(self.named and self.named[0] is None),
            "match": self.awaits_match,
            "approval": self.awaits_approval,
        }
        return [name for name, is_open in unsettled.items() if is_open and not self.completed_at]


class Step(models.Model):
    """What one copy of one store must do for one of the person's ids."""

    request = models.ForeignKey(PrivacyRequest, models.CASCADE, related_name="steps")
    command = models.OneToOneField(Command, models.CASCADE, related_name="step")
    who = models.UUIDField(help_text="A keyed hash of the id.")
    known_writes = models.IntegerField(help_text="How many the ledger knew of when it was ordered.")

    on_erasure = [Keep("It holds only ids, and goes with its command when the request ends.")]


class Referral(models.Model):
    """A memory that is not plainly the person's. A member decides whether it goes with them."""

    class Why(models.TextChoices):
        SHARED = "shared", "It is shared, and came from the person's run or memories"
        MENTIONS = "mentions", "It contains the person's id"
        INFERRED = "inferred", "It appears to be based on one of the person's memories"
        DECLARED = "declared", "The agent says that it is based on one of the person's memories"
        COWRITTEN = "cowritten", "The person and other people both wrote in it"
        UNNAMED = "unnamed", "It has no owner, and is from a run that quotes the person"

    request = models.ForeignKey(PrivacyRequest, models.CASCADE, related_name="referrals")
    memory = memory_link("referrals")
    why = models.CharField(max_length=20, choices=Why)
    erase = models.BooleanField(null=True, help_text="Null until it is decided.")
    only_parts = models.BooleanField(default=False, help_text="Only the person's parts go.")

    on_erasure = [Delete(via="memory")]


class TraceReferral(models.Model):
    """A trace that names no user, and has something of the person's."""

    class Why(models.TextChoices):
        ID = "id", "It contains the person's email address or another unique id"
        NAME = "name", "It contains the person's id, which may mean something else there"
        QUOTE = "quote", "It quotes one of the person's messages or memories"

    request = models.ForeignKey(PrivacyRequest, models.CASCADE, related_name="trace_referrals")
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    why = models.CharField(max_length=20, choices=Why)
    erase = models.BooleanField(null=True, help_text="Null until it is decided.")

    on_erasure = [Delete(via="trace")]


class Comeback(models.Model):
    """Spans showed a memory that was erased, or that its person wanted never to be kept."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="comebacks")
    memory = memory_link("comebacks")
    due_at = models.DateTimeField(help_text="Until then, a late span may show them saying it anew.")
    only_parts = models.BooleanField(default=False, help_text="A document's erased parts did.")

    on_erasure = [Delete(via="memory")]


class Visit(models.Model):
    """A portal link, and once it is used, the visit that it began."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="visits")
    token = models.CharField(max_length=64, unique=True, help_text="A digest of link or cookie.")
    has_begun = models.BooleanField(default=False)
    named = EncryptedJSONField()
    digest = models.UUIDField(db_index=True)
    by_email = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(db_index=True)

    on_erasure = [Keep("The erasure deletes it by its digest, since it links to no subject.")]

    @property
    def person(self) -> Person:
        return Person(*self.named)
