"""Runs a rule. Each batch commits with the run's count, so a run can stop anywhere and go on."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.audit.models import Entry
from memoryadmin.database.bulk import chunks
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.holds import directly_held, held_in
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Store, Trace
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.retention import selection
from memoryadmin.retention.forecast import forecast
from memoryadmin.retention.models import RetentionOverride, Rule, Run
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import live_copies, order
from memoryadmin.stores.commands.repairs import delete_all
from memoryadmin.traces import inbox

BATCH = 250
MAX_PENDING = 5000  # so that an approval or an erasure never waits behind a whole run
INTERVAL = timedelta(minutes=5)
LONGEST_REST = timedelta(hours=1)
UNUSUAL_SHARE, UNUSUAL_COUNT = 0.25, 20


def rules_due() -> QuerySet[Rule]:
    """A rule with nothing coming due may rest, while nothing happens in its project."""
    now, ours = timezone.now(), {"project_id": OuterRef("project")}
    unfinished = Run.objects.filter(state__in=(Run.State.STOPPED, Run.State.ORDERING))
    since = OuterRef("next_at") - 2 * INTERVAL  # an interval before it was last tried
    last_entry = Entry.objects.filter(**ours).order_by("-number").values("at")[:1]
    may_find = (
        Q(forecast={})
        | Q(forecast__due__gt=0)
        | Q(next_at__lte=now - LONGEST_REST)
        | Q(next_at__lt=Subquery(last_entry) + 2 * INTERVAL)
        | Exists(Trace.objects.filter(**ours, kept_since__gt=since))
        | Exists(Event.objects.filter(**ours, at__gt=since))
        | Exists(
            StoreReplica.objects.filter(store__project=OuterRef("project"), heard_at__gt=since)
        )
    )
    return Rule.objects.filter(may_find, next_at__lte=now).exclude(runs__in=unfinished)


def start_run(rule: Rule) -> None:
    now, project = timezone.now(), rule.project
    due, soon = selection.count_due(rule, now), forecast(rule)
    among = selection.threads_covered(rule) if rule.is_for_threads else selection.covered(rule)
    out_of = among.count() if due else 0
    # Pruning leaves every thread resumable, and a question removes nothing.
    removes = rule.action == Rule.Action.DELETE and rule.limit != Rule.Limit.KEEP_LAST
    is_unusual = removes and due >= UNUSUAL_COUNT and due > UNUSUAL_SHARE * out_of
    with write_lock(project.pk):
        is_ours = Rule.objects.filter(pk=rule.pk, next_at=rule.next_at)
        if not (is_ours.update(next_at=now + INTERVAL, forecast=soon) and due):
            return
        state = Run.State.STOPPED if is_unusual else Run.State.ORDERING
        run = rule.runs.create(
            project=project, description=str(rule), state=state, planned=due, out_of=out_of
        )
        audit.record(f"retention.{state}", Actor.server(project), rule=rule.pk, run=run.pk, due=due)
        if is_unusual:
            what = "threads" if rule.is_for_threads else "memories"
            text = (
                f"A retention run is paused until an administrator confirms it. It would delete "
                f"{due:,} of the {out_of:,} {what} that its rule covers."
            )
            notify(project, Topic.RETENTION, text, path=run.get_absolute_url())


def continue_run(run: Run, rule: Rule) -> None:
    pending = Command.objects.filter(run=run.pk, state=Command.State.PENDING).count()
    if pending > MAX_PENDING / 2:
        return
    inbox.record_all(rule.project)  # a read that waits there keeps its memory in use
    room = min(MAX_PENDING - pending, run.planned - run.ordered)
    due = list(_due(run, rule)[:room])
    open_run = Run.objects.filter(pk=run.pk, state=Run.State.ORDERING)
    for batch in chunks(due, BATCH):
        with write_lock(run.project_id, in_bulk=True):
            if not open_run.exists():
                return
            count = (_prune if rule.is_for_threads else _expire)(run, rule, batch)
            open_run.update(ordered=F("ordered") + count)
            audit.record("retention.ordered", Actor.server(rule.project), run=run.pk, count=count)
    if len(due) < room or room == run.planned - run.ordered:
        with write_lock(run.project_id):
            open_run.update(state=Run.State.ORDERED)


def past_reviewed_date(now: datetime) -> QuerySet[Memory]:
    due = Memory.objects.filter(expiry_reviewed=True, expires_at__lt=now)
    due = due.filter(state=State.ACTIVE).exclude(evidence=Outcome.OVERTAKEN)
    return due.filter(~directly_held()).exclude(retention_overrides__pinned=True)


def expire_reviewed(project: Project) -> bool:
    """A batch of those whose date a reviewer set, which needs no rule. False if none is due."""
    due = past_reviewed_date(timezone.now()).filter(project=project)
    due = due.exclude(held_in(project.pk).rows())
    if is_due := due.exists():
        with write_lock(project.pk, in_bulk=True):
            causes = delete_all(list(due[:BATCH]), Op.EXPIRE)
            audit.record("retention.ordered", Actor.server(project), count=len(causes))
    return is_due


def _due(run: Run, rule: Rule) -> Any:
    if rule.is_for_threads:
        return selection.overdue_threads(rule, run.started_at).order_by("last_at")
    memories = selection.actionable(rule, selection.overdue(rule, run.started_at))
    return memories.values_list("pk", "written_at", "last_used_at")


def _expire(run: Run, rule: Rule, batch: list[Any]) -> int:
    """They were chosen outside the lock, so any that has been touched since is spared."""
    chosen = {pk: times for pk, *times in batch}
    still = selection.actionable(rule, selection.unprotected(rule)).filter(pk__in=chosen)
    memories = [memory for memory in still if memory.written_at == chosen[memory.pk][0]]
    if rule.limit == Rule.Limit.UNUSED:
        memories = [memory for memory in memories if memory.last_used_at == chosen[memory.pk][1]]
    if rule.action == Rule.Action.DELETE:
        delete_all(memories, Op.EXPIRE, run=run.pk)
    else:
        for memory in memories:
            RetentionOverride.objects.update_or_create(
                memory=memory, defaults={"asked_at": timezone.now()}
            )
    return len(memories)


def _prune(run: Run, rule: Rule, threads: list[dict[str, Any]]) -> int:
    """The executor looks again at how idle a thread is, and at what its newest checkpoints need."""
    stores = Store.objects.in_bulk({thread["store"] for thread in threads})
    amount, is_idle = rule.amount or 0, rule.limit == Rule.Limit.IDLE
    terms: dict[str, Any] = {"keep": amount}
    if is_idle:
        terms = {"idle_since": (run.started_at - timedelta(days=amount)).isoformat()}
    for thread in threads:
        store, payload = stores[thread["store"]], {"thread": thread["thread"], **terms}
        about = {"run": run.pk, "subject_id": thread["user"]}
        order(Command.Kind.PRUNE, store, live_copies(store), payload, **about)
        rows = Checkpoint.objects.filter(store=store, thread=thread["thread"], expired_at=None)
        saved = rows.filter(operation="create_checkpoint").order_by("-at")
        old = rows if is_idle else rows.filter(pk__in=saved[amount:].values("pk"))
        old.filter(at__lte=thread["last_at"]).update(expired_at=timezone.now())
    return len(threads)
