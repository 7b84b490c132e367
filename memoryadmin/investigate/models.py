import uuid

from django.db import models
from django.urls import reverse

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import Blank, Delete, Keep
from memoryadmin.database.rollups import Rollup
from memoryadmin.ledger.models import Event, Subject, Trace, memory_link


class Decision(models.Model):
    """A tool call or a final answer. It is read from spans, and expires with them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="decisions", db_index=False)
    uid = models.UUIDField(unique=True)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="decisions")
    span_id = models.CharField(max_length=16)
    at = models.DateTimeField()
    name = models.TextField(help_text="The tool. Empty for an answer.")
    arguments = models.TextField(help_text="JSON. For an answer, its text.")
    result = models.TextField()
    request = models.TextField(help_text="The start of what the user had last said, for search.")
    status = models.CharField(max_length=20, help_text="See `deciding.Status`.")

    on_erasure = [Delete(via="trace")]

    class Meta:
        indexes = [models.Index(fields=["project", "at"], name="decision_by_time")]

    def get_absolute_url(self) -> str:
        return reverse("decision", args=[self.project.slug, self.uid])


class Quotation(models.Model):
    """A memory's text was in a run's prompt, and no span of the run retrieved it."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="quotations")
    memory = memory_link("quotations")
    at = models.DateTimeField()

    on_erasure = [Delete(via="trace"), Delete(via="memory")]


class Finding(models.Model):
    """Something wrong that the ledger shows. All that it says is in its occurrences' links."""

    class State(models.TextChoices):
        SUSPECTED = "suspected"  # too few occurrences to show it
        OPEN = "open"
        RESOLVED = "resolved"
        IGNORED = "ignored"

    project = models.ForeignKey(Project, models.CASCADE, related_name="findings")
    uid = models.UUIDField(unique=True, help_text="A keyed hash of what groups its occurrences.")
    type = models.CharField(max_length=30)
    variant = models.CharField(max_length=30, default="")
    state = models.CharField(max_length=20, choices=State, default=State.SUSPECTED)
    changed_at = models.DateTimeField(auto_now=True)
    changed_by = models.CharField(max_length=40, default="")
    recurred = models.BooleanField(default=False, help_text="It came back after it was resolved.")
    gravity = models.IntegerField(help_text="Its type's place in `KINDS`.")
    last_at = models.DateTimeField(help_text="Of its occurrences.")

    on_erasure = [Keep("It holds a keyed hash, and goes once it has no occurrence.")]
    rolled_up = [Rollup("findings", label="@.state || ' ' || @.type")]

    class Meta:
        indexes = [
            models.Index(fields=["project", "state", "gravity", "-last_at", "-id"], name="gravest")
        ]

    def get_absolute_url(self) -> str:
        return reverse("finding", args=[self.project.slug, self.uid])


class Occurrence(models.Model):
    finding = models.ForeignKey(Finding, models.CASCADE, related_name="occurrences", db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="occurrences")
    span_id = models.CharField(max_length=16, default="")
    at = models.DateTimeField()
    memory = memory_link("occurrences")
    other = memory_link("+")
    person = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )

    on_erasure = [
        *(Delete(via=link) for link in ("trace", "memory", "person")),
        Blank(via="other", columns=("other",)),
    ]

    class Meta:
        indexes = [models.Index(fields=["finding", "at", "id"], name="occurrence_by_time")]


class Repair(models.Model):
    class Action(models.TextChoices):
        QUARANTINE = "quarantine"
        RESTORE = "restore"
        CORRECT = "correct"
        ROLL_BACK = "roll_back", "Roll back"
        DELETE = "delete"

    project = models.ForeignKey(Project, models.CASCADE, related_name="repairs")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    action = models.CharField(max_length=20, choices=Action)
    created_by = models.CharField(max_length=40)
    created_at = models.DateTimeField(auto_now_add=True)

    on_erasure = [Keep("It names a member and an action.")]

    def get_absolute_url(self) -> str:
        return reverse("repair", args=[self.project.slug, self.uid])


class RepairOrder(models.Model):
    repair = models.ForeignKey(Repair, models.CASCADE, related_name="orders")
    cause = models.OneToOneField(Event, models.CASCADE, related_name="repair_order")

    on_erasure = [Delete(via="cause__memory")]


class CheckResult(models.Model):
    """One of the four checks, as the SDK ran it against an agent."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="check_results")
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="check_results")
    agent = models.TextField()
    name = models.TextField()
    outcome = models.CharField(max_length=20)
    detail = models.TextField()
    at = models.DateTimeField()

    on_erasure = [Delete(via="trace")]
