import uuid
from datetime import datetime
from typing import NamedTuple

from django.db import models
from django.urls import reverse

from memoryadmin.accounts.models import Project
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import STAFF_ONLY, Blank, Delete
from memoryadmin.database.rollups import Rollup
from memoryadmin.ledger.authorship import all_parts
from memoryadmin.ledger.models import Event, Subject, Trace
from memoryadmin_sdk.parts import Change, changes_between


class PolicyVersion(models.Model):
    """Never changed. A project with none has the default policy, as version 0."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="policies")
    number = models.IntegerField()
    document = models.JSONField()
    watch_until = models.DateTimeField(null=True, help_text="Until then, nothing is held.")
    created_by = models.CharField(max_length=40)
    created_at = models.DateTimeField(auto_now_add=True)

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", "number", name="one_policy_a_number")]


class Judgement(models.Model):
    """What the policy made of one write."""

    write = models.OneToOneField(Event, models.CASCADE, primary_key=True, related_name="judgement")
    project = models.ForeignKey(Project, models.CASCADE, related_name="judgements", db_index=False)
    subject = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    at = models.DateTimeField()
    policy = models.IntegerField()
    rule = models.CharField(max_length=60)
    verdict = models.CharField(max_length=10)
    watched = models.BooleanField(help_text="The gate let it pass, being in watch-only mode.")
    dated = models.BooleanField(help_text="The write's expiry is the rule's, not the writer's.")
    signals = models.JSONField(help_text="Each with its reason.")
    evidence = models.JSONField(help_text="See `signals.write.Evidence`.")
    parts = models.JSONField(null=True, help_text="Each change to a document, with its evidence.")
    blind = models.BooleanField(db_default=False, help_text="The gate was shown no conversation.")

    on_erasure = [Delete(via="write__memory")]

    class Meta:
        indexes = [
            models.Index(fields=["project", "at"], name="judgement_by_time"),
            models.Index(fields=["subject", "at"], name="judgement_by_subject"),
        ]


class HeldPart(NamedTuple):
    change: Change
    is_at_fault: bool  # if not, it waits only because its store could not take it alone
    signals: dict[str, str]


class Promotion(models.Model):
    """A write that waits for a person: held by the gate, or observed and already live."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        OVERTAKEN = "overtaken"
        EXPIRED = "expired"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="promotions")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    proposal = models.OneToOneField(Event, models.CASCADE, related_name="promotion")
    live = models.BooleanField(default=False, help_text="It reached its store before any review.")
    seen_in = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="promotions")
    policy = models.IntegerField()
    rule = models.CharField(max_length=60)
    signals = models.JSONField(help_text="Each with its reason.")
    parts = models.JSONField(default=list, help_text="Of a document, each `HeldPart` that waits.")
    risk = models.IntegerField()
    fingerprint = models.UUIDField(db_index=True, help_text="A keyed hash of its words.")
    group = models.UUIDField(help_text="Shared by near-copies.")
    returns = models.UUIDField(null=True, help_text="The rejected promotion that it repeats.")
    exact_write = EncryptedJSONField(null=True, help_text="Kept until it is decided.")
    copy_name = models.TextField(default="", help_text="The copy of the store that asked.")
    created_at = models.DateTimeField(auto_now_add=True)
    announced = models.BooleanField(default=False)

    claimed_by = models.CharField(max_length=40, default="")
    claimed_until = models.DateTimeField(null=True)
    reviewers = models.IntegerField(default=1, help_text="How many must approve.")
    approvals = models.JSONField(default=list, help_text="Who has approved it with these changes.")
    changes = models.JSONField(default=dict, help_text="See `changes.Changes`.")
    steps = models.JSONField(null=True, help_text="What reviewers did. See `steps`.")
    reason = models.TextField(default="", help_text="Why it was rejected.")
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    rejects = models.BooleanField(default=False, help_text="All or part of it was rejected.")
    decided_by = models.CharField(max_length=40, default="")
    decided_at = models.DateTimeField(null=True)
    result = models.ForeignKey(
        Event,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="What its commands carry out.",
    )

    on_erasure = [Delete(via="proposal__memory"), Blank(via="proposal__user", columns=("reason",))]
    rolled_up = [Rollup("promotions", label="@.state")]

    class Meta:
        indexes = [
            models.Index(fields=["project", "state", "-risk", "id"], name="promotion_queue"),
            models.Index(fields=["project", "-risk", "id"], name="promotion_by_risk"),
            models.Index(fields=["project", "decided_at"], name="promotion_by_verdict"),
            models.Index(fields=["group", "state", "id"], name="promotion_by_group"),
            models.Index(
                fields=["project", "id"], condition=models.Q(rejects=True), name="rejections"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("promotion", args=[self.project.slug, self.uid])

    def answers(self, written_at: datetime) -> bool:
        """Whether it settled a write of its text from that time. Finding the text gone does not."""
        found_it_gone = self.state == Promotion.State.OVERTAKEN or (
            self.state == Promotion.State.REJECTED and not self.result_id
        )
        is_later = self.decided_at is not None and self.decided_at >= written_at
        return self.live and is_later and not found_it_gone

    @property
    def held_parts(self) -> list[HeldPart]:
        return [
            HeldPart(**part | {"change": Change.from_json(part["change"])}) for part in self.parts
        ]

    @property
    def ticked_parts(self) -> list[HeldPart]:
        """Without those that a reviewer has left out."""
        left_out = set(self.changes.get("without", ()))
        return [part for number, part in enumerate(self.held_parts, 1) if number not in left_out]

    @property
    def left_out_parts(self) -> list[HeldPart]:
        parts = self.held_parts
        return [parts[number - 1] for number in self.changes.get("without", ())]

    @property
    def approved_parts(self) -> list[HeldPart]:
        """Without those that a reviewer has left out, or edited away."""
        parts = self.ticked_parts if self.state == Promotion.State.APPROVED else []
        if not (parts and (edit := self.changes.get("content"))):
            return parts
        there = {part.key for part in all_parts(edit)}
        return [part for part in parts if part.change.is_made_in(there)]

    @property
    def rejected_parts(self) -> list[HeldPart]:
        if self.state not in (Promotion.State.APPROVED, Promotion.State.REJECTED):
            return []
        approved = {part.change.key for part in self.approved_parts}
        return [part for part in self.held_parts if part.change.key not in approved]

    @property
    def reviewers_parts(self) -> list[Change]:
        """Those that an edit has put into a document."""
        edit = self.parts and self.changes.get("content")
        changes = changes_between(self.proposal.content, edit) if edit else None
        return [change for change in changes or () if change.new is not None]

    @property
    def is_approved_in_part(self) -> bool:
        return self.state == Promotion.State.APPROVED and "without" in self.changes

    @property
    def text(self) -> str:
        """What is decided on: the memory as edited, or a document's parts at fault."""
        if self.parts:
            return "\n".join(part.change.shown for part in self.held_parts if part.is_at_fault)
        return self.changes.get("content") or self.proposal.content or ""

    @property
    def reasons(self) -> list[str]:
        return list(self.signals.values()) or [f"The rule “{self.rule}” covers it."]
