import hashlib
from datetime import UTC

import orjson
from django.db import models

from memoryadmin.core.erasure import Keep
from memoryadmin.database.rollups import Rollup


class Entry(models.Model):
    """One change to a project. Each entry's hash covers the hash of the one before it."""

    project_id = models.BigIntegerField()
    number = models.BigIntegerField()
    at = models.DateTimeField()
    actor = models.CharField(max_length=40)
    action = models.CharField(max_length=60)
    ids = models.JSONField()
    hash = models.CharField(max_length=64)

    on_erasure = [Keep("It holds only our own ids and keyed hashes.")]
    rolled_up = [Rollup("audited_actions", label="@.action"), Rollup("actors", label="@.actor")]

    class Meta:
        constraints = [models.UniqueConstraint("project_id", "number", name="one_entry_a_number")]
        indexes = [models.Index(fields=["project_id", "action", "number"], name="entry_by_action")]

    def hash_after(self, previous: str) -> str:
        at = self.at.astimezone(UTC).isoformat()
        fields = [previous, self.project_id, self.number, at, self.actor, self.action, self.ids]
        return hashlib.sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)).hexdigest()


class Head(models.Model):
    """Where a project's chain ends. Without it, entries cut off the end would leave no trace."""

    project_id = models.BigIntegerField(primary_key=True)
    number = models.BigIntegerField()
    hash = models.CharField(max_length=64)

    on_erasure = [Keep("It holds only a count and a hash.")]
