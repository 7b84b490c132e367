from django.db import models
from django.urls import reverse

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import Delete
from memoryadmin.ledger.models import Trace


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
    status = models.CharField(max_length=20, help_text="See `extraction.Status`.")

    on_erasure = [Delete(via="trace")]

    class Meta:
        indexes = [models.Index(fields=["project", "at"], name="decision_by_time")]

    def get_absolute_url(self) -> str:
        return reverse("decision", args=[self.project.slug, self.uid])
