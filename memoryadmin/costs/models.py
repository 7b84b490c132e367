from django.db import models

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import STAFF_ONLY, Delete
from memoryadmin.database.rollups import Rollup
from memoryadmin.ledger.models import Trace

SIDES = ("input", "output", "memory")


class Usage(models.Model):
    """The tokens of one run's calls of one sort. It has a row for each store that the run used."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    store_id = models.BigIntegerField(help_text="0 if the run wrote and used no memory.")
    sort = models.TextField(help_text="See `usage_rows.Sort`.")
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    memory_tokens = models.BigIntegerField(help_text="Of the input, this store's. An estimate.")

    on_erasure = [Delete(via="trace")]
    rolled_up = [
        Rollup(
            f"{side}_tokens",
            f"@.{side}_tokens > 0",
            day="@.at",
            store="@.store_id",
            label="@.sort",
            size=f"@.{side}_tokens",
        )
        for side in SIDES
    ]

    class Meta:
        indexes = [models.Index(fields=["project", "at"], name="usage_by_time")]


class PriceList(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="price_list")
    currency = models.CharField(max_length=3, default="USD")
    prices = models.JSONField(default=dict, help_text="By model: see `prices.Price`.")

    on_erasure = [STAFF_ONLY]
