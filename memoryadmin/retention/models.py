from django.db import models
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import STAFF_ONLY, Delete
from memoryadmin.ledger.models import Store, memory_link
from memoryadmin.ledger.words import Scope

MAX_DAYS = 36500


class Rule(models.Model):
    """Every rule applies by itself, so the strictest that fits a memory ends it."""

    class Limit(models.TextChoices):
        AGE = "age", "Maximum age in days"
        UNUSED = "unused", "Days since last use"
        EXPIRY_DATE = "expiry_date", "The expiry date that its writer or the policy gave it"
        COUNT = "count", "Most memories for one person"
        SIZE = "size", "Most characters for one person"
        KEEP_LAST = "keep_last", "Checkpoints to keep of each thread"
        IDLE = "idle", "Days that a thread may be idle"

    class Action(models.TextChoices):
        DELETE = "delete", "Delete it"
        RECONFIRM = "reconfirm", "Ask whether it is still true"

    project = models.ForeignKey(Project, models.CASCADE, related_name="retention_rules")
    limit = models.CharField(max_length=20, choices=Limit)
    amount = models.IntegerField(null=True, blank=True)
    action = models.CharField(max_length=20, choices=Action, default=Action.DELETE)
    store = models.ForeignKey(Store, models.CASCADE, null=True, blank=True, help_text="Null: all.")
    layer = models.CharField(max_length=20, default="", blank=True)
    kind = models.CharField(max_length=20, default="", blank=True)
    scope = models.CharField(max_length=20, default="", blank=True)
    source = models.CharField(max_length=20, default="", blank=True)
    sensitive = models.BooleanField(default=False, help_text="Only sensitive memories.")
    created_at = models.DateTimeField(auto_now_add=True)
    next_at = models.DateTimeField(default=timezone.now)
    forecast = models.JSONField(default=dict, blank=True, help_text="As of its last run.")

    on_erasure = [STAFF_ONLY]

    def __str__(self) -> str:
        amount = f": {self.amount:,}" if self.amount else ""
        only = [self.store.name if self.store else "", self.layer.replace("_", " "), self.kind]
        only += ["for everyone" if self.scope == Scope.GLOBAL else self.scope]
        only += [self.source.replace("_", " "), "sensitive" * self.sensitive]
        within = f" ({', '.join(filter(None, only))})" if any(only) else ""
        return f"{self.get_limit_display()}{amount}{within}"

    @property
    def is_for_threads(self) -> bool:
        return self.limit in (Rule.Limit.KEEP_LAST, Rule.Limit.IDLE)


class Run(models.Model):
    """One pass of a rule that found something due. Its commands carry its id."""

    class State(models.TextChoices):
        STOPPED = "stopped", "Needs confirmation"
        ORDERING = "ordering"
        ORDERED = "ordered"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="retention_runs")
    rule = models.ForeignKey(Rule, models.SET_NULL, null=True, related_name="runs")
    description = models.TextField(help_text="The rule as it read, should it be removed.")
    state = models.CharField(max_length=20, choices=State)
    planned = models.IntegerField(help_text="How many were due. It never orders more.")
    out_of = models.IntegerField()
    ordered = models.IntegerField(default=0)
    started_at = models.DateTimeField(auto_now_add=True)

    on_erasure = [STAFF_ONLY]

    def get_absolute_url(self) -> str:
        return f"{reverse('retention', args=[self.project.slug])}?run={self.pk}"


class RetentionOverride(models.Model):
    """What people have said about keeping a memory."""

    memory = memory_link("retention_overrides")
    pinned = models.BooleanField(default=False)
    asked_at = models.DateTimeField(null=True, help_text="Since when it awaits re-confirmation.")
    confirmed_at = models.DateTimeField(null=True, help_text="Its age counts from here.")

    on_erasure = [Delete(via="memory")]


class OwnData(models.Model):
    """How long we keep our own copies."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="own_data")
    span_days = models.IntegerField(default=30, help_text="Counted from their arrival.")
    history_days = models.IntegerField(default=365, help_text="Of memories that are gone.")
    spans_expired = models.BigIntegerField(default=0)
    bytes_returned = models.BigIntegerField(default=0)

    on_erasure = [STAFF_ONLY]
