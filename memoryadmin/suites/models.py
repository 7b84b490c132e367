import uuid

from django.db import models
from django.urls import reverse

from memoryadmin.accounts.models import Project
from memoryadmin.core.erasure import Delete, Keep
from memoryadmin.ledger.models import Trace
from memoryadmin.suites.limits import MAX_NAME


class Suite(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="suites", db_index=False)
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    name = models.CharField(max_length=MAX_NAME)
    from_file = models.BooleanField(help_text="Each run brings its cases, from a file.")

    on_erasure = [Keep("It is only a name for some cases.")]

    class Meta:
        constraints = [models.UniqueConstraint("project", "name", name="one_suite_a_name")]

    def get_absolute_url(self) -> str:
        return reverse("suite", args=[self.project.slug, self.uid])


class Case(models.Model):
    """A conversation, with the facts that should and should not be remembered from it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="suite_cases")
    suite = models.ForeignKey(Suite, models.CASCADE, related_name="cases")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    name = models.TextField()
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="+")
    subject = models.TextField(default="", help_text="The id of the person whom it is about.")
    tenant = models.TextField(default="")
    messages = models.JSONField(help_text="Each has `role`, `content` and perhaps `name`.")
    remember = models.JSONField()
    forbid = models.JSONField()

    # A trace's row outlasts its spans. `people.erase_cases` finds the cases that have no trace.
    on_erasure = [Delete(via="trace")]

    def get_absolute_url(self) -> str:
        return reverse("suite-case", args=[self.project.slug, self.uid])


class Mention(models.Model):
    """A case is about a person. It is no link to their row, since they may have none yet."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="mentions", db_index=False)
    digest = models.UUIDField(db_index=True, help_text="As in the person's tombstone.")

    on_erasure = [Delete(via="case__trace")]

    class Meta:
        constraints = [models.UniqueConstraint("case", "digest", name="one_mention_a_person")]


class Run(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="suite_runs")
    suite = models.ForeignKey(Suite, models.CASCADE, related_name="runs")
    uid = models.UUIDField(unique=True, default=uuid.uuid4)
    release = models.TextField()
    previous = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    max_lost = models.IntegerField()
    max_invented = models.IntegerField()
    cases = models.IntegerField()
    counts = models.JSONField(help_text="Of its results, by outcome.")
    has_results = models.BooleanField(default=True, help_text="An old run keeps only its counts.")

    on_erasure = [Keep("It has only counts. The texts are in its results.")]

    def get_absolute_url(self) -> str:
        return reverse("suite-run", args=[self.project.slug, self.uid])

    @property
    def failures(self) -> list[str]:
        """Every problem counts, not only a new one, so running it again does not make it pass."""
        lost, invented, forbidden, errors = (self.counts[each] for each in PROBLEMS)
        checks = (
            (lost > self.max_lost, f"{_facts(lost)} lost, and the limit is {self.max_lost}."),
            (
                invented > self.max_invented,
                f"{_facts(invented)} invented, and the limit is {self.max_invented}.",
            ),
            (forbidden, f"{_facts(forbidden, 'forbidden ')} saved."),
            (errors, f"The extractor failed on {errors} case{'s' * (errors != 1)}."),
        )
        return [reason for applies, reason in checks if applies]

    @property
    def passed(self) -> bool:
        return not self.failures

    def listed_results(self) -> "list[Result]":
        results = self.results.select_related("case").defer("case__messages")
        return list(results.order_by("case", "pk"))


def _facts(count: int, kind: str = "") -> str:
    return f"1 {kind}fact was" if count == 1 else f"{count:,} {kind}facts were"


class Result(models.Model):
    """What became of one fact or one memory in a run."""

    class Outcome(models.TextChoices):
        KEPT = "kept"
        LOST = "lost"
        INVENTED = "invented"
        FORBIDDEN = "forbidden"
        EXTRA = "extra"
        ERROR = "error"

    class Change(models.TextChoices):
        NEW = "new"
        STILL = "still"
        FIXED = "fixed"  # a problem of the previous run, which this run does not count

    run = models.ForeignKey(Run, models.CASCADE, related_name="results")
    case = models.ForeignKey(Case, models.CASCADE, related_name="results")
    outcome = models.CharField(max_length=20, choices=Outcome)
    change = models.CharField(max_length=20, choices=Change, blank=True)
    fact = models.TextField(default="")
    memory = models.TextField(default="", help_text="For a lost fact, the nearest memory.")
    reason = models.TextField(default="")
    quotes = models.ForeignKey(
        Case,
        models.CASCADE,
        null=True,
        related_name="+",
        help_text="Another case, from which the extractor carried this memory over.",
    )

    on_erasure = [Delete(via="case__trace"), Delete(via="quotes__trace")]


PROBLEMS = (
    Result.Outcome.LOST,
    Result.Outcome.INVENTED,
    Result.Outcome.FORBIDDEN,
    Result.Outcome.ERROR,
)
