"""Applies a project's journal to a database that was just restored. Call inside `write_lock`."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.blame import blame
from memoryadmin.ledger.holds import release_hold
from memoryadmin.ledger.journal import Entry, Kind
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.models import Event, Memory, Subject
from memoryadmin.ledger.scrub import ScrubTargets, scrub
from memoryadmin.ledger.words import IN_STORE, Op, Scope, State
from memoryadmin.privacy import receipts
from memoryadmin.privacy.erasure import add_footprints, erase_here
from memoryadmin.privacy.footprint import footprint_of
from memoryadmin.privacy.journal_entries import part_mark
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.portal.actions import take_out
from memoryadmin.review.actions import cancel_promotions
from memoryadmin.review.models import Promotion
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.repairs import delete_all

Stage = PrivacyRequest.State


class ErasureReplay:
    """A request that had ended by the time of the backup is skipped: what the backup has of that
    person, they gave afterwards. Of any other, all that it has is from before their erasure.
    """

    def __init__(self, project: Project, entries: Iterable[Entry]) -> None:
        self.project, self.actor = project, Actor.server(project)
        self.done: Counter[str] = Counter()
        self.nameless: list[PrivacyRequest] = []  # unfinished, for someone whom the backup lacks
        ended = project.privacy_requests.filter(Q(state=Stage.PURGING) | ~Q(completed_at=None))
        skipped = {str(uid) for uid in ended.values_list("uid", flat=True)}
        self._entries = [entry for entry in entries if entry.request.get("uid") not in skipped]
        self._erased_at = {
            who: entry.at
            for entry in self._entries
            if entry.kind == Kind.ERASED
            for who in entry.people
        }
        self._subjects: dict[UUID, int] = {}
        self._traces: dict[UUID, int] = {}

    def run(self) -> None:
        if self._entries:
            self._recognise_rows()
        steps = {
            Kind.STARTED: self._reopen,
            Kind.ERASED: self._erase,
            Kind.REMOVED: self._remove,
            Kind.PART_REMOVED: self._remove_part,
            Kind.CAME_BACK: self._scrub_comeback,
            Kind.BURIED: self._bury,
            Kind.LIFTED: self._lift,
        }
        for entry in self._entries:
            steps[entry.kind](entry)

    def _recognise_rows(self) -> None:
        """The journal names nobody, so each id here is hashed to see if it is meant."""
        project = self.project
        meant = {stone.digest for entry in self._entries for stone in entry.stones}
        meant |= {who for entry in self._entries for who in entry.people}
        for subject in project.subjects.iterator():
            if (digest := tombstones.subject_digest(project, subject.person)) in meant:
                self._subjects[digest] = subject.pk
        for pk, otel_id in project.traces.values_list("pk", "otel_id").iterator():
            if (digest := tombstones.trace_digest(project, otel_id)) in meant:
                self._traces[digest] = pk

    def _erase(self, entry: Entry) -> None:
        subjects, traces = self._subjects_in(entry), self._traces_in(entry)
        subjects += self._awaiting_their_tenant(entry, traces)
        footprints = [footprint_of(self.project, subject.person) for subject in subjects]
        doomed = ScrubTargets(self.project.pk, traces=set(traces), memories=set(entry.memories))
        add_footprints(doomed, footprints)
        for hold in self.project.holds.filter(subject__in=subjects):
            release_hold(hold, actor=self.actor)  # as it was, or they would not have been erased
        for subject in subjects:
            cancel_promotions(subject)
        self._drop_unclaimed(traces, Q(scope=Scope.USER, trace__user=None))

        request = request_from(self.project, entry.request)
        self.done["erased"] += not request.completed_at
        request.save()
        erase_here(request, entry, doomed, footprints, quoting={})
        audit.record("deletion.reapplied", self.actor, request=request.uid)
        request.state, request.completed_at = Stage.COMPLETED, entry.at
        request.receipt = receipts.signed(request, receipts.of_restored())
        request.awaits_approval, request.recheck_at = False, timezone.now()
        request.save()

    def _reopen(self, entry: Entry) -> None:
        """It waits for a member, who may know of a legal hold that the backup lacks."""
        if any(self._erased_at.get(who, entry.at) > entry.at for who in entry.people):
            return
        subjects, request = self._subjects_in(entry), request_from(self.project, entry.request)
        for subject in subjects:
            cancel_promotions(subject)
        if request.pk and request.state != Stage.WAITING:
            return
        if not (request.pk or subjects):
            self.nameless.append(request)
            return
        if not request.pk:
            request.named = list(subjects[0].person)
            request.digest = tombstones.subject_digest(self.project, subjects[0].person)
        request.state, request.awaits_approval = Stage.WAITING, True
        request.save()
        audit.record("deletion.reopened", self.actor, request=request.uid)
        self.done["reopened"] += 1

    def _remove(self, entry: Entry) -> None:
        for memory in self._memories_in(entry):
            since = memory.events.filter(at__gte=entry.at).exclude(op=Op.READ)
            if since.exists():
                continue
            waiting = Promotion.objects.filter(
                proposal__memory=memory, state=Promotion.State.PENDING
            )
            waiting.update(state=Promotion.State.CANCELLED, exact_write=None, decided_at=entry.at)
            writes = Command.objects.filter(cause__memory=memory, cause__op=Op.APPROVE)
            was_on_its_way, _ = writes.filter(state=Command.State.PENDING).delete()
            if was_on_its_way or memory.state in (*IN_STORE, State.QUARANTINED):
                delete_all([memory], Op.DELETE)
                audit.record("memory.removed", self.actor, memory=memory.uid)
                self.done["removed"] += 1

    def _remove_part(self, entry: Entry) -> None:
        for memory in (m for m in self._memories_in(entry) if m.state == State.ACTIVE):
            earlier = {b.part.key for b in blame(memory) if b.version.decisive.at < entry.at}
            for key in (key for key in earlier if part_mark(memory, key) == entry.request["part"]):
                take_out(memory, key)
                audit.record("memory.part_removed", self.actor, memory=memory.uid)
                self.done["removed"] += 1

    def _scrub_comeback(self, entry: Entry) -> None:
        tombstones.erect(self.project, entry.stones)
        uids = {memory.uid for memory in self._memories_in(entry)}
        scrub(ScrubTargets(self.project.pk, traces=self._traces_in(entry), memories=uids))

    def _bury(self, entry: Entry) -> None:
        tombstones.erect(self.project, entry.stones)
        if traces := self._traces_in(entry):
            self._drop_unclaimed(traces, Q())
            scrub(ScrubTargets(self.project.pk, traces=traces))

    def _lift(self, entry: Entry) -> None:
        for stone in entry.stones:
            self.project.tombstones.filter(digest=stone.digest, cutoff__lte=stone.cutoff).delete()

    def _drop_unclaimed(self, traces: set[int], which: Q) -> None:
        """The backup may have a run's children without the root that showed whose they were."""
        for pks in chunks(traces):
            events = Event.objects.filter(which, trace__in=pks, subject=None)
            uids = {event.memory_id for event in events if event.memory_id}
            events.delete()
            refold(self.project.pk, uids)

    def _awaiting_their_tenant(self, entry: Entry, traces: set[int]) -> list[Subject]:
        """Likewise their id without its tenant, if it appears in none but their erased runs."""
        tenantless = Subject.objects.filter(tenant="")
        in_their_runs = {row for pks in chunks(traces) for row in tenantless.filter(traces__in=pks)}
        return [
            subject
            for subject in in_their_runs
            if tombstones.id_digest(self.project, subject.external_id) in entry.ids
            and tombstones.subject_digest(self.project, subject.person) not in entry.people
            and set(subject.traces.values_list("pk", flat=True)) <= traces
            and set(subject.events.values_list("trace", flat=True)) <= {*traces, None}
        ]

    def _subjects_in(self, entry: Entry) -> list[Subject]:
        pks = [self._subjects[who] for who in entry.people if who in self._subjects]
        rows = Subject.objects.in_bulk(pks)
        return [rows[pk] for pk in pks if pk in rows]

    def _traces_in(self, entry: Entry) -> set[int]:
        return {self._traces[s.digest] for s in entry.stones if s.digest in self._traces}

    def _memories_in(self, entry: Entry) -> list[Memory]:
        """Without one that was written anew under the same id."""
        return list(Memory.objects.filter(uid__in=entry.memories, first_seen_at__lte=entry.at))


def request_from(project: Project, journaled: dict[str, str]) -> PrivacyRequest:
    """Not yet saved, if the backup does not know it."""
    terms: dict[str, Any] = dict(journaled)
    terms["received_on"] = date.fromisoformat(terms["received_on"])
    terms |= {"uid": UUID(terms["uid"]), "opened_by": Actor.server(project).reference}
    known = project.privacy_requests.filter(uid=terms["uid"]).first()
    return known or PrivacyRequest(project=project, **terms)
