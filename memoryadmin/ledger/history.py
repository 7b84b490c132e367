"""Folds one memory's events into its versions and its state. The order of arrival plays no part."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.patches import Patch, patched
from memoryadmin.ledger.words import Op, Outcome, SourceType, State
from memoryadmin_sdk.content import is_same_text


class EventRow(NamedTuple):
    """An `Event`, in a form that is quick to load."""

    at: datetime
    op: str
    outcome: str
    content: str | None
    store_id: int
    address: str
    record_id: str
    subject_id: int | None
    subject_inferred: bool
    layer: str
    scope: str
    kind: str
    span_id: str = ""
    position: int = 0
    trace_id: Any = None  # None for our own acts
    write_id: str = ""
    source: Source | None = None
    expires_at: datetime | None = None
    patch: Patch | None = None
    id: int = 0
    written_at: datetime | None = None
    memory_id: Any = None  # its uid. None for a search.
    user_id: int | None = None
    named_subject: str = ""
    release: str | None = None


class VersionStatus(StrEnum):
    WRITTEN = "written"
    SIGHTED = "sighted"  # a retrieval or an inventory showed it, and we never saw it written
    APPROVED = "approved"  # and not yet in the store
    HELD = "held"
    REJECTED = "rejected"
    NARROWED = "narrowed"  # approved for fewer people, and so as another record
    BLOCKED = "blocked"
    OVERTAKEN = "overtaken"


LANDED = (VersionStatus.WRITTEN, VersionStatus.SIGHTED, VersionStatus.APPROVED)
REMOVALS: dict[str, State] = {
    Op.DELETE: State.DELETED,
    Op.EXPIRE: State.EXPIRED,
    Op.QUARANTINE: State.QUARANTINED,
}


@dataclass(slots=True)
class Version:
    content: str | None
    fate: VersionStatus
    facts: list[EventRow]  # everything that tells of this one write, oldest first
    decisive: EventRow  # the one that settled its fate
    number: int | None = None  # only versions that reached the store are numbered
    notes: list[EventRow] = field(default_factory=list)  # what we added once it was there
    repeat: list[EventRow] = field(default_factory=list)  # the latest write of the same text
    restores: "Version | None" = None  # the one that it brought back from quarantine

    @property
    def told_by(self) -> list[EventRow]:
        """A restored text keeps the trace, the verdict and the review of its first write."""
        return [*(self.restores.told_by if self.restores else ()), *self.facts, *self.notes]

    @property
    def source(self) -> Source | None:
        """What the agent declared, else what the gate inferred, else what the spans suggest."""
        sourced = [fact for fact in self.facts if fact.source]
        sourced = sourced or [note for note in self.notes if note.op == Op.READ][:1]
        sourced.sort(key=_least_doubtful)
        return sourced[0].source if sourced else None

    @property
    def trace_id(self) -> int | None:
        return next((fact.trace_id for fact in self.told_by if fact.trace_id), None)

    @property
    def expiry(self) -> EventRow | None:
        """What gives it an end. A reviewer's date outranks the policy's and the writer's."""
        dated = [fact for fact in self.told_by if fact.expires_at]
        by_reviewers = [fact for fact in dated if fact.op in (Op.APPROVE, Op.NOTE)]
        if self.repeat:  # it may have moved the date, or removed it
            since = [note for note in self.notes if note.at > self.repeat[-1].at]
            dated = [fact for fact in (*self.repeat, *since) if fact.expires_at]
        return by_reviewers[-1] if by_reviewers else next(iter(dated), None)


@dataclass(slots=True)
class History:
    state: State
    evidence: EventRow  # what the state rests on
    versions: list[Version] = field(default_factory=list)
    landed: list[Version] = field(default_factory=list)  # those of them that reached the store
    written_at: datetime | None = None

    @property
    def current(self) -> Version | None:
        return (self.landed or self.versions)[-1] if self.versions else None


def fold(facts: Iterable[EventRow]) -> History | None:
    """None when nothing shows that the record ever existed, as after a failed write."""
    writes: dict[object, list[EventRow]] = defaultdict(list)
    reads, removals, notes, is_restricted = [], [], [], False
    for fact in sorted(facts, key=_in_time):
        if fact.outcome == Outcome.INFERRED:
            continue  # it rests on the memory, so the memory cannot rest on it
        if fact.op in (Op.RESTRICT, Op.UNRESTRICT):
            is_restricted = fact.op == Op.RESTRICT
        elif fact.op == Op.NOTE or (fact.op == Op.READ and fact.source):
            notes.append(fact)
        elif fact.op in (Op.READ, Op.LIST):
            reads.append(fact)
        elif fact.op not in REMOVALS:
            writes[fact.write_id or len(writes)].append(fact)
        elif fact.outcome != Outcome.FAILED:
            removals.append(fact)

    versions = [version for group in writes.values() if (version := _one_write(group))]
    if not (versions or reads):
        return None
    steps: list[tuple[EventRow, Version | None]] = [(v.decisive, v) for v in versions]
    steps += [(fact, None) for fact in (*reads, *removals)]
    steps.sort(key=lambda step: _in_time(step[0]))

    history = History(State.HELD, steps[0][0])
    written = {version.content for version in versions if version.fate in LANDED}
    for fact, version in steps:
        if version and version.fate in LANDED:
            _land(history, version)
        elif version:
            _withhold(history, version)
        elif fact.op == Op.READ:
            _sight(history, fact, written)
        elif fact.op == Op.LIST:
            _list(history, fact)
        else:
            _remove(history, fact)
    for note in notes:
        alike = [v for v in history.landed if v.content == note.content]
        if note.op == Op.READ:
            alike = [
                v for v in alike if v.fate == VersionStatus.SIGHTED and v.decisive.at == note.at
            ]
        if earlier := [v for v in alike if v.decisive.at <= note.at]:
            earlier[-1].notes.append(note)
    if is_restricted and history.state == State.ACTIVE:
        history.state = State.RESTRICTED
    return history


def _least_doubtful(fact: EventRow) -> tuple[bool, bool, bool]:
    assert fact.source
    return fact.source["type"] == SourceType.UNKNOWN, fact.source["inferred"], fact.op != Op.PROPOSE


def _in_time(fact: EventRow) -> tuple[datetime, str, int, str, int]:
    return fact.at, fact.span_id, fact.position, fact.content or "", fact.id


def _one_write(facts: list[EventRow]) -> Version | None:
    """The gate call, the spans, the verdict and the command of one write make one version."""
    by_outcome = {fact.outcome: fact for fact in facts if fact.op in (Op.PROPOSE, Op.WRITE)}
    by_op = {fact.op: fact for fact in facts}
    approval, rejection = by_op.get(Op.APPROVE), by_op.get(Op.REJECT)
    # An approval has content of its own when a person wrote or edited it.
    telling = approval, by_op.get(Op.PROPOSE), *facts  # a rebased write is proposed again
    content = next((f.content for f in telling if f and f.content is not None), None)
    is_moving = rejection and rejection.outcome == Outcome.ORDERED

    # A framework's span says "saved" even when we held the write, so verdicts come first.
    for fate, decisive in (
        (VersionStatus.BLOCKED, by_outcome.get(Outcome.BLOCKED)),
        (VersionStatus.NARROWED if is_moving else VersionStatus.REJECTED, rejection),
        (
            VersionStatus.WRITTEN,
            by_outcome.get(Outcome.CONFIRMED) or by_outcome.get(Outcome.ATTESTED),
        ),
        (VersionStatus.WRITTEN, by_outcome.get(Outcome.ACCEPTED)),
        (VersionStatus.OVERTAKEN, by_outcome.get(Outcome.OVERTAKEN)),
        (VersionStatus.APPROVED, approval),
        (VersionStatus.HELD, by_outcome.get(Outcome.HELD)),
        (VersionStatus.WRITTEN, by_outcome.get(Outcome.REPORTED)),
    ):
        if decisive:
            return Version(content, fate, facts, decisive)
    return None


def _sight(history: History, read: EventRow, written: set[str | None]) -> None:
    """A retrieval can fill in a write that hid its content, or reveal one that we never saw."""
    landed = history.landed
    if read.content is None:
        if not (landed or written):
            _land(history, Version(None, VersionStatus.SIGHTED, [read], read))
    elif landed and landed[-1].content is None and history.state == State.ACTIVE:
        landed[-1].content = read.content
    elif landed and is_same_text(landed[-1].content, read.content):
        return
    elif read.content not in written:
        is_new = all(version.content != read.content for version in landed)
        # Old text after a write that we saw is a stale read; after a sighting, it is all we have.
        is_back = (
            landed
            and landed[-1].fate == VersionStatus.SIGHTED
            and landed[-1].content != read.content
        )
        if is_new or (is_back and history.state == State.ACTIVE):
            _land(history, Version(read.content, VersionStatus.SIGHTED, [read], read))


def _list(history: History, listed: EventRow) -> None:
    """Unlike a retrieval, which may be stale, a listing is what the store held at that moment."""
    there = history.landed[-1] if history.state == State.ACTIVE and history.landed else None
    if there and (
        None in (there.content, listed.content) or is_same_text(there.content, listed.content)
    ):
        there.content = listed.content if there.content is None else there.content
        there.notes += [listed] * bool(listed.expires_at)
    else:
        _land(history, Version(listed.content, VersionStatus.SIGHTED, [listed], listed))
    history.written_at = history.written_at or listed.written_at


def _land(history: History, version: Version) -> None:
    in_store = history.current if history.state == State.ACTIVE else None
    if patch := version.decisive.patch:
        version.content = patched(in_store.content if in_store else None, patch)
    if not (in_store and version.content is not None and version.content == in_store.content):
        version.restores = _restored_by(version, history)
        history.landed.append(version)
        history.versions.append(version)
        version.number = len(history.landed)
    elif any(fact.op == Op.PROPOSE or fact.expires_at for fact in version.facts):
        in_store.repeat = version.facts  # a bare span may only echo the first write
    history.state, history.evidence = State.ACTIVE, version.decisive
    if not version.restores:  # which is as old as it was
        history.written_at = version.decisive.at if version.fate == VersionStatus.WRITTEN else None


def _restored_by(version: Version, history: History) -> Version | None:
    if not (history.state == State.QUARANTINED and history.landed):
        return None
    last = history.landed[-1]
    is_restore = version.facts[0].op == Op.APPROVE and version.content == last.content
    return (last.restores or last) if is_restore else None


def _withhold(history: History, version: Version) -> None:
    history.versions.append(version)
    still_waiting = history.state == State.HELD and len(history.versions) > 1
    if history.state not in (State.ACTIVE, State.QUARANTINED) and not still_waiting:
        states = {VersionStatus.HELD: State.HELD, VersionStatus.BLOCKED: State.BLOCKED}
        history.state, history.evidence = states.get(version.fate, State.REJECTED), version.decisive


def _remove(history: History, fact: EventRow) -> None:
    state = REMOVALS[fact.op]
    if fact.outcome in (Outcome.REPORTED, Outcome.ORDERED, Outcome.LISTED):
        history.state, history.evidence = state, fact
    elif history.state == state:
        # The answer to an order matters only if no later write has replaced what was to go.
        history.state = State.ACTIVE if fact.outcome == Outcome.OVERTAKEN else state
        history.evidence = fact
