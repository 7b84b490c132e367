from pathlib import PurePath

from django.db import models
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.core.encryption import EncryptedJSONField
from memoryadmin.core.erasure import Delete, Keep
from memoryadmin.database.rollups import Rollup
from memoryadmin.ledger.models import Event, Store, Subject, memory_link
from memoryadmin_sdk.files import IN_MEMORY
from memoryadmin_sdk.parts import Change


class StoreReplica(models.Model):
    """One physical copy of a store. Three agents with three local files hold three copies."""

    CONNECTED = "connection"  # the name of the copy that the worker reaches

    class Ability(models.TextChoices):
        MERGE = "merge", "It can change some parts of a document"
        MOVE = "move", "It was given `address_for`"
        PRUNE = "prune", "It can delete single checkpoints"
        RESTRICT = "restrict", "Its reads leave restricted records out"

    store = models.ForeignKey(Store, models.CASCADE, related_name="copies")
    name = models.TextField()
    heard_at = models.DateTimeField()
    ephemeral = models.BooleanField(default=False, help_text="Its data ends with its process.")
    abilities = models.JSONField(default=list)
    retired_at = models.DateTimeField(null=True)
    returned_at = models.DateTimeField(null=True, help_text="It spoke after it was declared gone.")
    token = models.BigIntegerField(default=0, help_text="Rises with each lease.")
    leased_until = models.DateTimeField(null=True)

    on_erasure = [Keep("It names a machine and a file, not a person.")]

    class Meta:
        constraints = [models.UniqueConstraint("store", "name", name="one_copy_a_name")]

    @property
    def whereabouts(self) -> str:
        """Goes on from “the copy”. Empty for the one that all agents share."""
        host, _, place = self.name.partition(":")
        if self.name in (self.CONNECTED, "shared"):
            return ""
        if IN_MEMORY in self.name:
            return f"that an agent on {host} keeps in memory"
        return f"in {PurePath(place).name} on {host}" if "/" in place else f"named “{self.name}”"


class Command(models.Model):
    """An order to one copy of a store. With no copy to carry it out, it is a task for a member."""

    class Kind(models.TextChoices):
        WRITE = "write", "Write an approved memory"
        REWRITE = "rewrite", "Change a memory's text"
        MOVE = "move", "Move a memory to a narrower scope"
        QUARANTINE = "quarantine", "Take a memory out of its store"
        DELETE = "delete", "Delete a memory"
        PRUNE = "prune", "Delete old checkpoints"
        ERASE = "erase", "Erase a person"
        RECHECK = "recheck", "Check that erased data is still gone"
        RESTRICT = "restrict", "Stop using a person's data"
        EXPORT = "export", "List a person's data"
        LIST = "list", "List what the store holds"

    class State(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        OVERTAKEN = "overtaken"
        ATTESTED = "attested"
        WITHDRAWN = "withdrawn"

    project = models.ForeignKey(Project, models.CASCADE, related_name="commands")
    store = models.ForeignKey(Store, models.CASCADE, related_name="commands")
    copy = models.ForeignKey(StoreReplica, models.CASCADE, null=True, related_name="commands")
    kind = models.CharField(max_length=20, choices=Kind)
    payload = EncryptedJSONField()
    answer = EncryptedJSONField(null=True, help_text="What the executor handed back, masked.")
    cause = models.ForeignKey(Event, models.CASCADE, null=True, related_name="commands")
    subject = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )
    run = models.BigIntegerField(null=True, db_index=True, help_text="The retention run.")
    inventory = models.BigIntegerField(null=True, db_index=True)
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    token = models.BigIntegerField(null=True, help_text="Of the last lease that had it.")
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)
    error = models.TextField(default="")
    found = models.IntegerField(null=True, help_text="How many records the store held.")
    freed = models.BigIntegerField(default=0, help_text="Their size in bytes.")
    checked = models.TextField(default="", help_text="How the effect was read back.")
    partial = models.BooleanField(default=False, help_text="Not all of the store was searched.")
    moved_to = models.UUIDField(null=True, help_text="The memory that a move has made.")

    on_erasure = [Delete(via="cause__memory"), Delete(via="subject")]
    rolled_up = [Rollup("pending_commands", "@.state = 'pending'", store="@.store_id")]

    class Meta:
        indexes = [
            models.Index(fields=["project", "state", "id"], name="commands_by_state"),
            models.Index(fields=["copy", "state", "id"], name="outbox"),
            models.Index(fields=["project", "kind"], name="commands_by_kind"),
            models.Index(fields=["moved_to"], condition=models.Q(kind="move"), name="moves"),
        ]

    @property
    def is_being_tried(self) -> bool:
        until = self.copy.leased_until if self.copy and self.token == self.copy.token else None
        return bool(until and until > timezone.now())

    @property
    def part(self) -> Change | None:
        """The change, if it is to one part of a document."""
        changes = self.payload.get("changes", ())
        return Change.from_json(changes[0]) if len(changes) == 1 else None


class PendingWrite(models.Model):
    """See `pending_writes`."""

    digest = models.UUIDField(unique=True, help_text="A keyed hash of the write's id.")
    store = models.ForeignKey(Store, models.CASCADE, related_name="+", db_index=False)
    memory = memory_link("+")
    subject = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_constraint=False
    )
    expires_at = models.DateTimeField()
    clock_lead = models.FloatField(null=True, help_text="Seconds that its sender's clock led ours.")

    on_erasure = [Delete(via="subject"), Delete(via="memory")]


DESTRUCTIVE = (Command.Kind.DELETE, Command.Kind.PRUNE, Command.Kind.ERASE, Command.Kind.RECHECK)
