"""Works off the memories that are `unchecked`, while nothing more urgent waits."""

import logging
import time
from collections.abc import Sequence

from django.db import connection
from django.db.models import QuerySet, Sum

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import lock_rows
from memoryadmin.database.locks import try_lock, write_lock
from memoryadmin.database.models import Total
from memoryadmin.database.probes import probe
from memoryadmin.findings.meaning import files
from memoryadmin.findings.quality.meaning_check import Related, pairs_with, report_pairs
from memoryadmin.findings.quality.model_supply import ModelSupply
from memoryadmin.findings.quality.pair_process import PairProcess
from memoryadmin.findings.quality.support_check import report_unsupported, unsupported_in
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import Check

logger = logging.getLogger(__name__)

BATCH, MAX_FAILED = 25, 200
BUSY = 100  # traces in the backlog, of all projects, at which the checks pause
POLL_SECONDS, PAUSE_SECONDS, RETRY_SECONDS = 1, 30, 600

_has_unchecked = probe(Memory.objects.filter(unchecked__isnull=False))


class Checker:
    """With no `related`, the comparisons wait, unless the pair model is switched off."""

    def __init__(self, related: Related | None = None) -> None:
        self.related = related
        self._failed: dict[int, float] = {}  # by memory: when to try it again

    def take_turns(self) -> bool:
        """A batch for each project. Returns whether any had one."""
        self._failed = {pk: at for pk, at in self._failed.items() if at > time.monotonic()}
        if len(self._failed) >= MAX_FAILED or not _has_unchecked() or _is_busy():
            return False
        return any([*map(self._take_turn, Project.having(self._waiting()))])

    def _waiting(self) -> QuerySet[Memory]:
        stages = list(Check) if self.related or files.is_off() else [Check.SUPPORT]
        rows = Memory.objects.filter(unchecked__isnull=False, unchecked__in=stages)
        return rows.exclude(pk__in=list(self._failed))

    def _take_turn(self, project: Project) -> bool:
        with try_lock(f"checks.{project.pk}") as is_ours:
            waiting = self._waiting().filter(project=project).order_by("unchecked", "pk")
            if not (is_ours and (batch := list(waiting[:BATCH]))):
                return False
            if first := [memory for memory in batch if memory.unchecked == Check.SUPPORT]:
                self._attempt(project, first)
            for memory in () if first else batch:
                if not _is_busy():
                    self._attempt(project, [memory])
        return True

    def _attempt(self, project: Project, memories: Sequence[Memory]) -> None:
        """A memory whose check fails stays `unchecked`, and holds up no other."""
        try:
            if memories[0].unchecked == Check.SUPPORT:
                _check_support(project, memories)
            else:
                _check_meaning(project, memories[0], self.related)
        except Exception:
            if len(memories) > 1:
                for memory in memories:
                    self._attempt(project, [memory])
            else:
                logger.exception("The quality check of memory %s failed.", memories[0].uid)
                self._failed[memories[0].pk] = time.monotonic() + RETRY_SECONDS


def check_forever() -> None:
    """A worker's thread. It downloads the pair model if need be, so that no start waits for it."""
    checker, process, supply = Checker(), PairProcess(), ModelSupply()
    while True:
        try:
            checker.related = process.related if supply.is_ready() else None
            spent = time.thread_time()
            has_worked = checker.take_turns()
            # This thread's priority is normal, so it rests twice as long as it has worked.
            time.sleep(2 * (time.thread_time() - spent) if has_worked else POLL_SECONDS)
        except Exception:  # such as an outage of the database
            logger.exception("The quality checks failed.")
            connection.close()
            time.sleep(PAUSE_SECONDS)


def _is_busy() -> bool:
    backlogs = Total.objects.filter(project_id__in=Project.objects.values("pk"), name="backlog")
    return bool(backlogs.aggregate(sum=Sum("size", default=0))["sum"] >= BUSY)


def _check_support(project: Project, memories: Sequence[Memory]) -> None:
    hits = [hit for memory in memories for hit in unsupported_in(memory)]
    with write_lock(project.pk, in_bulk=True):
        done = _unchanged(memories)
        uids = {memory.uid for memory in done}
        report_unsupported(project, done, [hit for hit in hits if hit.memory in uids])
        Memory.objects.filter(uid__in=uids).update(unchecked=Check.MEANING)


def _check_meaning(project: Project, memory: Memory, related: Related | None) -> None:
    """The model runs with no lock held. What was erased or changed meanwhile raises nothing."""
    hits = pairs_with(memory, related)
    with write_lock(project.pk, in_bulk=True):
        if _unchanged([memory]):
            named = {uid for hit in hits for uid in (hit.memory, hit.other) if uid}
            there = set(Memory.objects.filter(uid__in=named).values_list("uid", flat=True))
            report_pairs(project, [hit for hit in hits if {hit.memory, hit.other} <= there])
            row = Memory.objects.filter(pk=memory.pk)
            row.update(unchecked=None, compared_at=memory.version_at or memory.first_seen_at)


def _unchanged(memories: Sequence[Memory]) -> list[Memory]:
    """Their rows stay locked, so a fold that comes now marks them as unchecked afterwards."""
    columns = ("id", "content", "subject_id", "support", "unchecked")
    now = set(lock_rows(Memory, columns, "uid", sorted(memory.uid for memory in memories)))
    return [m for m in memories if tuple(getattr(m, column) for column in columns) in now]
