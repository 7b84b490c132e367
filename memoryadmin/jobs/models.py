from django.db import models

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import Keep
from memoryadmin.database.rollups import Rollup


class Job(models.Model):
    """Work that waits. The row is deleted in the transaction that finishes the work."""

    class Kind(models.TextChoices):
        """In the order in which a worker takes them."""

        RECORD = "record", "Record a batch of spans"
        REOPEN = "reopen", "Open the inbox again, once it is empty"
        RESCAN = "rescan", "Find the traces that a changed rule affects"
        REREAD = "reread", "Read a trace again"
        TIDY = "tidy", "Remove the stores that a changed rule has left empty"
        ANALYSE = "analyse", "Analyse a trace"
        COMPARE = "compare", "Compare a person's memories with the application's record"
        PURGE = "purge", "Wipe erased bytes from the database's files"

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs", db_index=False)
    kind = models.CharField(max_length=20, choices=Kind)
    target = models.BigIntegerField(null=True, help_text="The row that it is about, if one.")
    shard = models.IntegerField(help_text="One worker at a time has a project's shard.")
    at = models.DateTimeField(help_text="The earliest is done first.")
    size = models.IntegerField(help_text="What it adds to the backlog.")
    token = models.BigIntegerField(help_text="Changes if it is queued again while it runs.")
    due_at = models.DateTimeField(null=True, help_text="Null once it is set aside.")
    failures = models.IntegerField()
    error = models.TextField(help_text="The last exception's class. Its message may quote people.")
    payload = models.BinaryField(null=True)

    on_erasure = [Keep("Only a batch has people's data, and an erasure empties the inbox.")]
    rolled_up = [Rollup("backlog", "@.due_at IS NOT NULL", label="@.kind", size="@.size")]

    class Meta:
        constraints = [models.UniqueConstraint("kind", "target", name="one_job_a_target")]
        indexes = [
            models.Index(
                fields=["project", "kind", "at"],
                condition=models.Q(due_at__isnull=False),
                name="waiting_jobs",
            ),
            models.Index(fields=["project"], condition=models.Q(due_at=None), name="failed_jobs"),
        ]
