from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import STAFF_ONLY
from memoryadmin.ledger.models import Store

MAX_DAYS = 36500


class Rule(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="retention_rules")
    store = models.ForeignKey(Store, models.CASCADE, null=True, blank=True, help_text="Null: all.")
    max_age_days = models.IntegerField(
        validators=[MinValueValidator(1), MaxValueValidator(MAX_DAYS)],
        help_text="Counted from a memory's last write.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    ran_at = models.DateTimeField(null=True)
    expired = models.IntegerField(default=0, help_text="How many deletions it has ordered.")

    on_erasure = [STAFF_ONLY]
