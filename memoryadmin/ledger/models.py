from django.db import models
from django.urls import reverse

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import Blank, Delete, Keep
from memoryadmin.database.rollups import Rollup
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.words import TOOK_EFFECT, Layer, Scope


class Store(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="stores")
    name = models.TextField()
    provisional = models.BooleanField(
        default=False, help_text="Its spans name no store, so it is named after their service."
    )
    layer = models.CharField(max_length=20, default=Layer.LONG_TERM)
    system = models.CharField(max_length=60, default="")
    declaration = models.JSONField(null=True, help_text="What its adapter can do.")
    lacks_ids = models.BooleanField(default=False, help_text="Some of its records came without.")
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="twins")

    on_erasure = [Keep("A store serves many people.")]

    class Meta:
        constraints = [
            models.UniqueConstraint("project", "name", "provisional", name="one_store_a_name")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("store", args=[self.project.slug, self.pk])

    def cannot(self, ability: str) -> str:
        """Why its adapter cannot, if it says so."""
        declared = self.declaration["abilities"][ability] if self.declaration else {}
        return (declared["note"] or "Its adapter says so.") if declared.get("level") == "no" else ""


class Subject(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="subjects", db_index=False)
    tenant = models.TextField(default="")
    external_id = models.TextField(help_text="The application's own id for the person.")
    match_key = models.TextField(default="", help_text="See `spellings.match_key`.")
    alias_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="aliases")

    on_erasure = [Delete(via="pk")]
    rolled_up = [Rollup("subjects")]

    class Meta:
        constraints = [
            models.UniqueConstraint("project", "external_id", "tenant", name="one_subject_an_id")
        ]
        indexes = [models.Index(fields=["project", "match_key"], name="subject_by_match_key")]

    @property
    def person(self) -> Person:
        return Person(self.tenant, self.external_id)


class Trace(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="traces", db_index=False)
    otel_id = models.CharField(max_length=32)
    name = models.TextField()
    service = models.TextField()
    release = models.TextField(null=True, help_text="`service.version`.")
    user = models.ForeignKey(
        Subject, models.SET_NULL, null=True, related_name="traces", db_index=False
    )
    serves_several = models.BooleanField(help_text="Its spans name more than one user.")
    thread = models.TextField()
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()
    span_count = models.IntegerField()
    kept_since = models.DateTimeField(null=True, help_text="Null once its spans have expired.")
    revision = models.IntegerField(help_text="Rises with every change.")
    analysed_revision = models.IntegerField(db_default=0)
    joins_calls = models.BooleanField(help_text="A memory tool was called without a span.")
    looks_back_on = models.BigIntegerField(
        null=True, help_text="The subject whose earlier runs were searched for a source."
    )
    origin = models.JSONField(null=True, help_text="Of background work. See `observations.Origin`.")

    on_erasure = [Delete(via="pk")]
    rolled_up = [Rollup("traces", size="@.span_count")]

    class Meta:
        constraints = [models.UniqueConstraint("project", "otel_id", name="one_trace_an_id")]
        indexes = [
            models.Index(fields=["project", "started_at"], name="trace_by_time"),
            models.Index(fields=["user", "started_at"], name="trace_by_user"),
            models.Index(fields=["project", "service", "started_at"], name="trace_by_service"),
            models.Index(fields=["project", "thread", "started_at"], name="trace_by_thread"),
            models.Index(
                fields=["project", "kept_since"],
                condition=models.Q(kept_since__isnull=False),
                name="trace_by_arrival",
            ),
            models.Index(
                fields=["project"], condition=models.Q(serves_several=True), name="shared_traces"
            ),
            models.Index(
                fields=["looks_back_on", "started_at"],
                condition=models.Q(looks_back_on__isnull=False),
                name="looking_back",
            ),
            models.Index(
                fields=["project", "started_at"],
                condition=models.Q(origin__isnull=False, user=None),
                name="unjoined_background_work",
            ),
        ]


class Span(models.Model):
    """A masked span. `user`, `tenant` and `thread` are its own, not what it inherits."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="spans", db_index=False)
    span_id = models.CharField(max_length=16)
    parent_id = models.CharField(max_length=16)
    name = models.TextField()
    service = models.TextField()
    role = models.CharField(max_length=20)
    start_ns = models.BigIntegerField()
    end_ns = models.BigIntegerField()
    failed = models.BooleanField()
    user = models.TextField()
    tenant = models.TextField()
    thread = models.TextField()
    tool = models.TextField()
    detail = models.TextField(help_text="JSON: attributes, events, status message and cuts.")

    on_erasure = [Delete(via="trace")]

    class Meta:
        constraints = [models.UniqueConstraint("trace", "span_id", name="one_span_an_id")]
        indexes = [models.Index(fields=["id"], condition=~models.Q(tool=""), name="tool_spans")]


class Memory(models.Model):
    """A summary of one record's events. `memory_rows` writes it; the checks clear `unchecked`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="memories", db_index=False)
    uid = models.UUIDField(unique=True, help_text="See `identity.memory_uid`.")
    store = models.ForeignKey(Store, models.CASCADE, related_name="memories", db_index=False)
    address = models.TextField()
    record_id = models.TextField()
    subject = models.ForeignKey(Subject, models.DO_NOTHING, null=True, related_name="memories")
    subject_inferred = models.BooleanField()
    layer = models.CharField(max_length=20)
    scope = models.CharField(max_length=20)
    kind = models.CharField(max_length=20)
    kind_inferred = models.BooleanField()
    content = models.TextField()
    has_secret = models.BooleanField(help_text="Masked here, but not in its store.")
    state = models.CharField(max_length=20)
    evidence = models.CharField(max_length=20, help_text="The outcome that the state rests on.")
    evidence_at = models.DateTimeField()
    source_type = models.CharField(max_length=20)
    source_inferred = models.BooleanField()
    outsiders = models.JSONField(null=True, help_text="See `observations.Outsider`.")
    support = models.CharField(max_length=20, null=True, help_text="See `words.Support`.")
    release = models.TextField(null=True, help_text="The one that wrote its current version.")
    unchecked = models.SmallIntegerField(null=True, help_text="The `words.Check` that it awaits.")
    compared_at = models.DateTimeField(null=True, help_text="The last version that was compared.")
    first_seen_at = models.DateTimeField()
    created_at = models.DateTimeField(null=True, help_text="Null if we missed its first write.")
    version_at = models.DateTimeField(null=True, help_text="When its current version began.")
    written_at = models.DateTimeField(null=True, help_text="Null if we missed its last write.")
    expires_at = models.DateTimeField(null=True)
    expiry_reviewed = models.BooleanField(help_text="A reviewer set it, so it needs no rule.")
    last_used_at = models.DateTimeField(null=True)
    use_count = models.IntegerField()
    version_count = models.IntegerField()
    sightings = models.JSONField(null=True, help_text="See `baselines`. Null if not worked out.")
    baseline = models.JSONField(null=True, help_text="See `baselines`. Only for a long history.")

    on_erasure = [Delete(via="pk")]
    rolled_up = [
        Rollup("memories", store="@.store_id", label="@.state"),
        Rollup("sources", label="@.source_type"),
        Rollup("first_seen", day="@.first_seen_at"),
        Rollup("created", "@.state = 'active'", day="@.created_at"),
        Rollup("unchecked", "@.unchecked IS NOT NULL"),
        Rollup("unused", "@.state = 'active' AND @.use_count = 0"),
        Rollup(
            "dated", "@.state = 'active' AND @.expires_at IS NOT NULL AND NOT @.expiry_reviewed"
        ),
    ]

    class Meta:
        indexes = [
            models.Index(fields=["project", "first_seen_at"], name="memory_by_time"),
            *(
                models.Index(
                    fields=["project", column, "first_seen_at"], name=f"memory_by_{column}"
                )
                for column in ("state", "source_type", "scope", "kind", "use_count")
            ),
            models.Index(fields=["store", "first_seen_at"], name="memory_by_store"),
            models.Index(fields=["record_id", "store"], name="memory_by_record"),
            models.Index(
                fields=["project", "unchecked", "id"],
                condition=models.Q(unchecked__isnull=False),
                name="unchecked",
            ),
            models.Index(
                fields=["project", "first_seen_at"],
                condition=models.Q(has_secret=True),
                name="memories_with_secrets",
            ),
            models.Index(
                fields=["project", "first_seen_at"],
                condition=models.Q(created_at=None),
                name="memories_of_no_age",
            ),
            models.Index(
                fields=["project", "expires_at"],
                condition=models.Q(expires_at__isnull=False),
                name="memory_by_expiry",
            ),
            models.Index(
                fields=["store", "id"], condition=models.Q(subject=None), name="shared_memories"
            ),
        ]


def memory_link(
    related_name: str, *, db_index: bool = True
) -> "models.ForeignKey[Memory | None, Memory | None]":
    """A link by uid. It is written before the fold decides whether there is a memory to show."""
    return models.ForeignKey(
        Memory,
        models.DO_NOTHING,
        to_field="uid",
        null=True,
        db_constraint=False,
        db_index=db_index,
        related_name=related_name,
    )


_TOOK_EFFECT = tuple(sorted(map(str, TOOK_EFFECT)))
# Nearly always the two are the same, and indexing both would slow ingest for nothing.
USER_IS_NOT_SUBJECT = ~models.Q(user=models.F("subject"))


class Event(models.Model):
    """One thing that happened to one record, as a span reported it or as we did it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="events", db_index=False)
    trace = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="events")
    span_id = models.CharField(max_length=16, default="", help_text="Empty for our own acts.")
    position = models.IntegerField(default=0, help_text="In its span; for a read, the rank.")
    at = models.DateTimeField()
    op = models.CharField(max_length=20)
    outcome = models.CharField(max_length=20)
    store = models.ForeignKey(Store, models.CASCADE, related_name="events", db_index=False)
    address = models.TextField(default="")
    record_id = models.TextField(default="")
    content = models.TextField(null=True, help_text="For a search, the query. Null if not shown.")
    layer = models.CharField(max_length=20, default=Layer.LONG_TERM)
    scope = models.CharField(max_length=20, default=Scope.USER)
    kind = models.CharField(max_length=20, default="")
    write_id = models.TextField(default="")
    score = models.FloatField(null=True)
    source = models.JSONField(null=True, help_text="See `observations.Source`.")
    expires_at = models.DateTimeField(null=True)
    written_at = models.DateTimeField(null=True, help_text="The store's own date, in a listing.")
    patch = models.JSONField(null=True, help_text="See `patches.Patch`.")
    holder = models.TextField(null=True, help_text="See `observations.MemoryEvent`.")
    call_id = models.TextField(default="")
    named_subject = models.TextField(default="")
    subject_guess = models.TextField(default="")
    service = models.TextField(default="", help_text="Its span's.")
    release = models.TextField(null=True, help_text="Its span's `service.version`.")
    base_hash = models.TextField(null=True, help_text="Of the value that a proposal replaces.")
    value_hash = models.TextField(null=True, help_text="Of the value that it writes.")
    shows_nothing = models.BooleanField(default=False, help_text="A search with no result shown.")

    # These depend on other spans of the trace, and change when more of them arrive.
    user = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    subject = models.ForeignKey(Subject, models.DO_NOTHING, null=True, related_name="events")
    subject_inferred = models.BooleanField(default=False)
    memory = memory_link("events", db_index=False)
    echo = models.BooleanField(default=False, help_text="Another span reports the same call.")

    on_erasure = [
        Delete(via="memory"),
        Delete(via="subject"),
        Blank(via="user", columns=("user", "source")),
        Blank(via="trace", columns=("trace", "source")),
    ]
    rolled_up = [
        Rollup(
            "writes",
            f"@.op = 'write' AND NOT @.echo AND @.outcome IN {_TOOK_EFFECT}",
            day="@.at",
            label="@.service",
        ),
        Rollup(
            "uses",
            "@.op = 'read' AND NOT @.echo",
            day="@.at",
            store="@.store_id",
            label="@.service",
            size="length(@.content)",
        ),
        Rollup(
            "searches",
            "@.op = 'search' AND NOT @.echo AND @.outcome = 'reported'",
            day="@.at",
            label="CASE WHEN @.shows_nothing THEN 'empty' ELSE '' END",
        ),
    ]

    class Meta:
        indexes = [
            models.Index(fields=["project", "at"], name="event_by_time"),
            models.Index(fields=["memory", "op", "at"], name="event_by_memory_and_op"),
            models.Index(
                fields=["write_id"], condition=models.Q(write_id__gt=""), name="event_by_write"
            ),
            models.Index(
                fields=["project", "at"],
                condition=models.Q(shows_nothing=True),
                name="empty_searches",
            ),
            models.Index(
                fields=["user"], condition=USER_IS_NOT_SUBJECT, name="event_by_other_user"
            ),
        ]


class Derivation(models.Model):
    """A write drew on a memory."""

    write = models.ForeignKey(Event, models.CASCADE, related_name="derivations")
    memory = memory_link("derivations")
    inferred = models.BooleanField()

    on_erasure = [Delete(via="memory")]


class OwnedFact(models.Model):
    """The application's own record of a person, which wins a conflict with memory."""

    subject = models.ForeignKey(Subject, models.CASCADE, related_name="facts")
    name = models.TextField()
    value = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)

    on_erasure = [Delete(via="subject")]


class Redirect(models.Model):
    """Keeps an address working after its memory proved to be another."""

    uid = models.UUIDField(primary_key=True)
    memory = memory_link("+")

    on_erasure = [Delete(via="memory")]


class Checkpoint(models.Model):
    """Run state was saved or picked up again: a checkpoint, a snapshot or a session's history."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="checkpoints")
    span_id = models.CharField(max_length=16)
    at = models.DateTimeField()
    store = models.ForeignKey(Store, models.CASCADE, related_name="checkpoints", db_index=False)
    operation = models.CharField(max_length=20)
    thread = models.TextField()
    checkpoint_id = models.TextField(db_index=True)
    parent_id = models.TextField()
    failed = models.BooleanField(help_text="Only a resume is kept if it fails.")
    items = models.BigIntegerField(null=True, help_text="The history's size afterwards.")
    tokens = models.BigIntegerField(null=True)
    workspace_version = models.TextField()
    expired_at = models.DateTimeField(null=True, help_text="When a rule ordered it pruned.")

    on_erasure = [Delete(via="trace")]
    rolled_up = [
        Rollup(
            "checkpoints",
            project="(SELECT project_id FROM ledger_store WHERE id = @.store_id)",
            store="@.store_id",
        )
    ]

    class Meta:
        indexes = [
            models.Index(fields=["store", "thread"], name="checkpoint_by_thread"),
            models.Index(fields=["store", "at"], name="checkpoint_by_time"),
        ]


class LegalHold(models.Model):
    """On a person, on a store, or with neither on the whole project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="holds")
    subject = models.ForeignKey(Subject, models.PROTECT, null=True, related_name="holds")
    store = models.ForeignKey(Store, models.PROTECT, null=True, related_name="holds")
    matter = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    on_erasure = [Keep("Nobody is erased while one names them, and its release deletes it.")]


class Restriction(models.Model):
    """A person's data is kept, in one store or in all, but must not be used."""

    subject = models.ForeignKey(Subject, models.CASCADE, related_name="restrictions")
    store = models.ForeignKey(Store, models.CASCADE, null=True, related_name="restrictions")
    request = models.UUIDField(db_index=True, help_text="The privacy request that it serves.")

    on_erasure = [Delete(via="subject")]


class Tombstone(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="tombstones")
    digest = models.UUIDField(unique=True)
    cutoff = models.DateTimeField()
    # Of what an executor erased, which it can look for again:
    request = models.UUIDField(null=True, db_index=True)
    place = models.UUIDField(null=True, help_text="Its mark of the record's address.")

    on_erasure = [Keep("It is a keyed hash, and keeps the erased data from coming back.")]

    class Meta:
        indexes = [models.Index(fields=["project", "cutoff"], name="tombstone_by_cutoff")]
