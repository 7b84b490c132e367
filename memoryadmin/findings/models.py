from django.db import models
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.models import Project, User
from memoryadmin.core.erasure import Blank, Delete, Keep
from memoryadmin.database.rollups import Rollup
from memoryadmin.ledger.models import Subject, Trace, memory_link

ABOUT_A_PART = models.Q(part__gt="") | models.Q(other_part__gt="")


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
    changed_at = models.DateTimeField(default=timezone.now, help_text="Of its state.")
    changed_by = models.CharField(max_length=40, default="")
    recurred = models.BooleanField(default=False, help_text="It came back after it was resolved.")
    gravity = models.IntegerField(help_text="Its type's place in `KINDS`.")
    last_at = models.DateTimeField(help_text="Of its occurrences.")
    acknowledged_at = models.DateTimeField(null=True)
    snoozed_until = models.DateTimeField(null=True, help_text="Until then, it is ignored.")
    assignee = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    on_erasure = [Keep("It holds a keyed hash, and goes once it has no occurrence.")]
    rolled_up = [Rollup("findings", label="@.state || ' ' || @.type")]

    class Meta:
        indexes = [
            models.Index(fields=["project", "state", "gravity", "-last_at", "-id"], name="gravest"),
            models.Index(
                fields=["snoozed_until"],
                condition=models.Q(snoozed_until__isnull=False),
                name="snoozed_findings",
            ),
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
    part = models.CharField(max_length=12, db_default="", help_text="Its key, in a document.")
    other_part = models.CharField(max_length=12, db_default="")
    part_is_gone = models.BooleanField(db_default=False, help_text="Either of the two.")
    checked_at = models.DateTimeField(null=True, help_text="The version last searched for them.")
    person = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )

    on_erasure = [
        *(Delete(via=link) for link in ("trace", "memory", "person")),
        Blank(via="other", columns=("other", "other_part")),
    ]

    class Meta:
        indexes = [
            models.Index(fields=["finding", "at", "id"], name="occurrence_by_time"),
            models.Index(fields=["finding"], condition=ABOUT_A_PART, name="occurrences_of_parts"),
        ]


class Activity(models.Model):
    """A line in a finding's history."""

    class Act(models.TextChoices):
        OPEN = "open", "reopened the finding"
        RESOLVED = "resolved", "resolved the finding"
        IGNORED = "ignored", "ignored the finding"
        SNOOZED = "snoozed", "snoozed the finding"
        ACKNOWLEDGED = "acknowledged", "acknowledged the finding"
        ASSIGNED = "assigned", "assigned the finding to"
        COMMENTED = "commented", "commented"

    finding = models.ForeignKey(Finding, models.CASCADE, related_name="activity")
    act = models.CharField(max_length=20, choices=Act)
    by = models.CharField(max_length=40)
    at = models.DateTimeField(auto_now_add=True)
    text = models.TextField(default="")

    # A comment may be about anyone in the finding.
    on_erasure = [
        Blank(via=f"finding__occurrences__{link}", columns=("text",))
        for link in ("trace", "memory", "other", "person")
    ]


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
