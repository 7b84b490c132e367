from django.db import models

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import STAFF_ONLY, Delete
from memoryadmin.ledger.models import Trace

MAX_COMMENT = 2000


class Outcome(models.Model):
    """One sign of how a run went. `meaning` reads it, since a scale may be set later."""

    class Source(models.TextChoices):
        FEEDBACK = "feedback"
        EVALUATION = "evaluation"
        CORRECTION = "correction"

    project = models.ForeignKey(Project, models.CASCADE, related_name="outcomes", db_index=False)
    uid = models.UUIDField(unique=True)
    trace = models.ForeignKey(
        Trace,
        models.CASCADE,
        null=True,
        related_name="outcomes",
        help_text="Null for a correction while we have no run before it.",
    )
    said_in = models.ForeignKey(
        Trace, models.CASCADE, null=True, related_name="+", help_text="A correction's own run."
    )
    at = models.DateTimeField()
    source = models.CharField(max_length=20, choices=Source)
    name = models.TextField()
    span_id = models.CharField(max_length=16, default="", help_text="The one that was evaluated.")
    label = models.TextField(default="")
    score = models.FloatField(null=True)
    worst = models.FloatField(null=True, help_text="Of the scale that came with the score.")
    best = models.FloatField(null=True)
    comment = models.TextField(default="", help_text="For a correction, the user's words.")

    on_erasure = [Delete(via="trace"), Delete(via="said_in")]

    class Meta:
        indexes = [
            models.Index(fields=["project", "at"], name="outcome_by_time"),
            models.Index(fields=["project", "source", "at"], name="outcome_by_source"),
        ]

    @property
    def inferred(self) -> bool:
        return self.source == self.Source.CORRECTION


class Scale(models.Model):
    """How to read the scores of one name, where they come without a scale."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="scales", db_index=False)
    name = models.TextField()
    worst = models.FloatField()
    best = models.FloatField()

    on_erasure = [STAFF_ONLY]

    class Meta:
        constraints = [models.UniqueConstraint("project", "name", name="one_scale_a_name")]
