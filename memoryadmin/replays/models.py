from datetime import datetime
from urllib.parse import urlsplit
from uuid import uuid4

from django.db import models
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import STAFF_ONLY, Delete
from memoryadmin.findings.models import Finding
from memoryadmin.ledger.models import Subject, Trace, memory_link
from memoryadmin.review.models import Promotion

_PENDING = models.Q(state="pending")


class Endpoint(models.Model):
    """An OpenAI-compatible server. Its address never changes: a new address is a new row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="endpoints", db_index=False)
    address = models.CharField(max_length=500)
    model = models.CharField(max_length=200)
    key = EncryptedJSONField(null=True)
    daily_calls = models.IntegerField(default=200)
    daily_tokens = models.IntegerField(default=1_000_000)
    answer_tokens = models.IntegerField(default=2000, help_text="The most that one answer may use.")
    unsupported = models.JSONField(default=list, help_text="The options that it has refused.")
    resting_until = models.DateTimeField(null=True, help_text="No call is made before this.")

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", name="one_endpoint_a_project")]

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc

    @property
    def waits_until(self) -> datetime | None:
        until = self.resting_until
        return until if until and until > timezone.now() else None


class Usage(models.Model):
    """What a project spent on its latest day of calls. It outlasts a change of endpoint."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    day = models.DateField()
    calls = models.IntegerField(default=0)
    tokens = models.BigIntegerField(default=0)

    on_erasure = [STAFF_ONLY]


class Call(models.Model):
    """One call of the model. Its prompt is not stored, but built anew for each attempt."""

    class State(models.TextChoices):
        PENDING = "pending"
        ANSWERED = "answered"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    attempts = models.IntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(default="", help_text="Why the last attempt gave no usable answer.")

    class Meta:
        abstract = True


class Replay(models.Model):
    """A decision's model call, run several times as recorded and as often without one memory."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="replays")
    uid = models.UUIDField(unique=True, default=uuid4)
    # Each analysis of a trace replaces its decisions' rows, and only their uids last.
    decision = models.UUIDField(db_index=True)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    call_trace = models.ForeignKey(
        Trace, models.CASCADE, related_name="+", help_text="An earlier one, if that run paused."
    )
    memory = memory_link("+")
    part = models.CharField(max_length=12, help_text="Its key, if only a part is taken out.")
    text = models.TextField(help_text="The memory's, as the agent read it.")
    action = models.JSONField(help_text="See `same_action.Action`.")
    notes = models.JSONField(help_text="How the replay differs from the original call.")
    model = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    on_erasure = [Delete(via=link) for link in ("trace", "call_trace", "memory")]


class Trial(Call):
    """One run of a replay."""

    class Result(models.TextChoices):
        SAME = "same", "The same action"
        OTHER_VALUES = "other_values", "The same tool, with other values"
        DIFFERENT = "different", "Something else"

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="trials")
    has_memory = models.BooleanField()
    result = models.CharField(max_length=20, choices=Result, null=True)
    answer = models.TextField(default="", help_text="Masked: its text, then each tool call.")

    on_erasure = [Delete(via="replay__trace")]

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["due_at"], condition=_PENDING, name="pending_trials")]


def _person_link() -> "models.ForeignKey[Subject | None, Subject | None]":
    return models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )


class Opinion(Call):
    """The model's advice on a conflict or on a held write. Nothing acts on it."""

    class Advice(models.TextChoices):
        CONFLICT = "conflict", "They cannot both be true"
        NO_CONFLICT = "no_conflict", "Both can be true"
        RISKY = "risky", "It looks risky to remember"
        HARMLESS = "harmless", "It looks harmless"
        UNSURE = "unsure", "The model is not sure"

    uid = models.UUIDField(unique=True, default=uuid4)
    finding = models.ForeignKey(Finding, models.CASCADE, null=True, related_name="opinions")
    promotion = models.ForeignKey(Promotion, models.CASCADE, null=True, related_name="opinions")
    digest = models.UUIDField(help_text="A keyed hash of the texts that it is about.")
    model = models.CharField(max_length=200)
    advice = models.CharField(max_length=20, choices=Advice, null=True)
    reason = models.TextField(default="", help_text="In the model's words, masked.")
    created_at = models.DateTimeField(auto_now_add=True)

    # Where its texts came from.
    memory = memory_link("+")
    other = memory_link("+")
    subject = _person_link()
    user = _person_link()
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="+")
    had_spans = models.BooleanField(help_text="Its trace had not expired when it was asked for.")

    on_erasure = [Delete(via=link) for link in ("memory", "other", "subject", "user", "trace")]

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=_PENDING, name="pending_opinions")]
