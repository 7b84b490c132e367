"""Guesses which memory an event with a plain id, or with none, is about.

A guess is worked out from all that is known, and again whenever a span bears on it. So a late span
undoes it, and the order of arrival plays no part.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks, select_rows
from memoryadmin.database.locks import recorder_lock, write_lock
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import enqueue
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.history import REMOVALS, VersionStatus
from memoryadmin.ledger.identity import is_generated, memory_uid
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.merges import merge, split
from memoryadmin.ledger.models import Event, Memory, Redirect, Store, Subject, Trace
from memoryadmin.ledger.observations import StoreName
from memoryadmin.ledger.span_writer import analyses_of
from memoryadmin.ledger.words import Op, Outcome

_PLAIN = "AND address = '' AND record_id != ''"


class Record(NamedTuple):
    store: int
    id: str


class Move(NamedTuple):
    old: UUID
    new: UUID
    events: QuerySet[Event] | None = None  # or else all of them: a merge


def return_strays(project: Project, traces: list[Trace]) -> None:
    pks, moved = [trace.pk for trace in traces], set[UUID]()
    for (store, subject), texts in _texts_in(traces).items():
        for some in chunks(texts):
            moved |= _settle(project, pks, partial(_by_text, project, store, subject, some))
    shown = select_rows(Event, ("store_id", "record_id", "memory_id"), "trace_id", pks, _PLAIN)
    shown += select_rows(Memory, ("store_id", "record_id", "uid"), "uid", moved, _PLAIN)
    records = {uid: Record(pk, id_) for pk, id_, uid in shown if uid and not is_generated(id_)}
    for record, homes in _in_doubt(project, records).items():
        _settle(project, pks, partial(_by_id, project, record, homes))


def _settle(project: Project, in_hand: list[int], plan: Callable[[], Iterator[Move]]) -> set[UUID]:
    """Makes the moves, and has their other traces analysed again. Returns the memories."""
    made: set[tuple[UUID, UUID]] = set()
    if any(plan()):
        # A span recorded meanwhile would be merged unseen, or its analysis would miss the guess.
        with recorder_lock(project.pk), write_lock(project.pk):
            traces: set[int | None] = set()
            while moves := [move for move in plan() if move[:2] not in made]:
                for old, new, events in moves:
                    touched = Event.objects.filter(memory__in=[old])
                    if events is not None:  # a read that loses its write is touched too
                        texts = events.filter(op=Op.WRITE).values("content")
                        touched = touched.filter(Q(pk__in=events) | Q(content__in=texts))
                    traces.update(touched.values_list("trace", flat=True).distinct())
                    if events is not None:
                        split(events, old, new)
                merge({old: new for old, new, events in moves if events is None})
                refold(project.pk, {uid for move in moves for uid in (move.old, move.new)})
                made.update(move[:2] for move in moves)
            for some in chunks(pk for pk in traces - {*in_hand} if pk):
                work = analyses_of(Trace.objects.filter(pk__in=some))
                enqueue(project.pk, Job.Kind.ANALYSE, work)
    return {uid for move in made for uid in move}


def _texts_in(traces: list[Trace]) -> dict[tuple[int, int], set[str]]:
    """By store and subject, where some events have no id. A delete bears on its memory's texts."""
    events = Event.objects.filter(trace__in=traces, store__lacks_ids=True).exclude(memory=None)
    rows = list(events.values_list("store", "subject", "content", "op", "memory"))
    for uids in chunks({uid for *_, op, uid in rows if op in REMOVALS}):
        joined = Event.objects.filter(memory__in=uids, record_id="")
        rows += joined.values_list("store", "subject", "content", "op", "memory")
    texts = defaultdict(set)
    for store, subject, content, *_ in rows:
        if subject and content is not None:
            texts[store, subject].add(content)
    return texts


def _by_text(project: Project, store: int, subject: int, texts: list[str]) -> Iterator[Move]:
    """What was seen without an id is the person's only record with that text.

    Many tools answer a write with only "Saved", and show the id in a later search.
    """
    theirs = Event.objects.filter(store=store, subject=subject).exclude(memory=None)
    seen = theirs.filter(content__in=texts).values_list("content", "record_id", "address", "memory")
    rows = list(seen.annotate(Min("at")))
    for text, _, _, old, since in (row for row in rows if not row[1]):
        named = {row[1:4] for row in rows if row[0] == text and row[1]}
        if not (named or Memory.objects.filter(uid=old).exclude(record_id="").exists()):
            continue
        own = _own_uid(project, store, subject, "", text)
        homes = {}  # where the record belongs, and where a guess may have put it
        for record_id, address, uid in named:
            is_guessed = not (address or is_generated(record_id)) and _is_anothers(uid, subject)
            home = _own_uid(project, store, subject, record_id) if is_guessed else uid
            if not _was_removed_before(home, since):  # or else the same words are a new record
                homes[home] = uid
        new = next(iter(homes)) if len(homes) == 1 else own
        if homes.get(new, new) != new:
            yield Move(homes[new], new, _reads_on(homes[new]).filter(subject=subject))
        if old == own != new:
            yield Move(old, new)
        elif old not in (own, new):
            joined = theirs.filter(memory__in=[old], record_id="")
            has_others = joined.exclude(content=None).exclude(content=text).exists()
            yield Move(old, own, joined.filter(content=text) if has_others else joined)


def _is_anothers(uid: UUID, subject: int) -> bool:
    return Memory.objects.filter(uid=uid).exclude(subject=subject).exists()


def _was_removed_before(uid: UUID, at: datetime) -> bool:
    named = Event.objects.filter(memory__in=[uid]).exclude(record_id="")
    changes = named.filter(op__in=(Op.WRITE, Op.LIST, *REMOVALS)).exclude(outcome=Outcome.FAILED)
    last = changes.order_by("at", "pk").last()
    return bool(last and last.op in REMOVALS and last.outcome != Outcome.OVERTAKEN and last.at < at)


def _in_doubt(project: Project, records: dict[UUID, Record]) -> dict[Record, set[UUID]]:
    """Those that have a guess or may need one, each with the memories that guesses lead to."""
    keys = records | {_store_wide_uid(project, record): record for record in set(records.values())}
    doubts, ids = defaultdict(set), defaultdict(set)
    for uid, home in select_rows(Redirect, ("uid", "memory_id"), "uid", keys):
        doubts[keys[uid]].add(home)
    for store, record_id in records.values():
        ids[store].add(record_id)
    for store, theirs in ids.items():
        for some in chunks(theirs):
            alike = Memory.objects.filter(store=store, record_id__in=some, address="")
            counts = alike.values("record_id").annotate(all=Count("*"), written=Count("created_at"))
            for row in counts.filter(written=1, all__gt=1):
                doubts.setdefault(Record(store, row["record_id"]), set())
    return doubts


def _by_id(project: Project, record: Record, earlier_homes: set[UUID]) -> Iterator[Move]:
    """A record with a plain id, read in another person's run, at first looks like one of theirs."""
    home, strays = _home_and_strays(record)
    mark = _store_wide_uid(project, record)
    marked = {uid for (uid,) in select_rows(Redirect, ["memory_id"], "uid", [mark])}
    # Whoever has an event that cannot be a stray has a record of their own.
    claimed = Exists(Event.objects.filter(memory=OuterRef("uid")))
    owners = set(Redirect.objects.filter(claimed, memory__in=[home]).values_list("uid", flat=True))
    owners -= strays
    for old in {*earlier_homes, *marked, *([home] if home and owners else ())}:
        if old == home and not owners:
            continue
        reads = _reads_on(old).filter(store=record.store, record_id=record.id)
        placed = Memory.objects.filter(uid=old).exclude(address="").values_list("subject")
        for (subject,) in set(reads.values_list("subject").distinct()) - set(placed):
            own = _own_uid(project, record.store, subject, record.id)
            if own != old and (old != home or own in owners):
                yield Move(old, own, reads.filter(subject=subject))
    yield from (Move(old, mark, Event.objects.none()) for old in marked - {home})
    if home and strays:
        yield from (Move(stray, home) for stray in (*strays, mark))


def _home_and_strays(record: Record) -> tuple[UUID | None, set[UUID]]:
    """An id that several people have, such as “profile”, has no home."""
    namesakes = Memory.objects.filter(store=record.store, record_id=record.id, address="")
    if len(written := list(namesakes.exclude(created_at=None)[:2])) != 1:
        return None, set()
    [home] = written
    if not (others := namesakes.exclude(pk=home.pk)).exists():
        return home.uid, set()
    versions = history.landed if (history := history_of(home)) else []
    texts = {version.content for version in versions if version.fate != VersionStatus.SIGHTED}
    theirs = Event.objects.filter(memory__in=others.values("uid"))
    seen = theirs.filter(op__in=(Op.READ, Op.LIST)).exclude(content=None)
    if set(seen.values_list("content", flat=True).distinct()) - texts:
        return None, set()
    claims = theirs.filter(~Q(op=Op.READ) | ~Q(named_subject="")).values("memory")
    strays = others.filter(first_seen_at__gt=home.created_at).exclude(content="")
    return home.uid, set(strays.exclude(uid__in=claims).values_list("uid", flat=True))


def _reads_on(uid: UUID) -> QuerySet[Event]:
    return Event.objects.filter(memory__in=[uid], op=Op.READ, address="", named_subject="")


def _store_wide_uid(project: Project, record: Record) -> UUID:
    """While an id is taken for one record in all its store, a `Redirect` from this leads there."""
    return project.keyed_hash("store-wide id", str(record.store), record.id)


def _own_uid(
    project: Project, store: int, subject: int | None, record_id: str, text: str | None = None
) -> UUID:
    """The memory that an event belongs to without any guess."""
    name = StoreName(*Store.objects.values_list(*StoreName._fields).get(pk=store))
    owner = Subject.objects.get(pk=subject).person if subject else None
    return memory_uid(
        project, name, address="", record_id=record_id, subject=owner, content=text, fallback=""
    )
