"""Folds one memory's events into its versions and its state. The order of arrival plays no part."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, Outcome, State


class Fact(NamedTuple):
    """An event. Reads of the same content come as one fact, dated by the first."""

    at: datetime
    op: str
    outcome: str
    content: str | None
    store_id: int
    address: str
    record_id: str
    subject_id: int | None
    layer: str
    scope: str
    kind: str
    span_id: str = ""
    position: int = 0
    trace_id: int | None = None
    write_id: str = ""
    source: Source | None = None
    expires_at: datetime | None = None
    id: int = 0


class Fate(StrEnum):
    WRITTEN = "written"
    SIGHTED = "sighted"  # a retrieval showed it, and we never saw it written
    APPROVED = "approved"  # and not yet in the store
    HELD = "held"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    OVERTAKEN = "overtaken"


LANDED = (Fate.WRITTEN, Fate.SIGHTED, Fate.APPROVED)
_DONE = (Outcome.REPORTED, Outcome.CONFIRMED, Outcome.ATTESTED)


@dataclass(slots=True)
class Version:
    content: str | None
    fate: Fate
    facts: list[Fact]  # everything that tells of this one write, oldest first
    decisive: Fact  # the one that settled its fate
    number: int | None = None  # only versions that reached the store are numbered

    @property
    def source(self) -> Source | None:
        """What the agent declared, else what the gate inferred, else what the spans suggest."""
        sourced = [fact for fact in self.facts if fact.source]
        sourced.sort(key=lambda f: (bool(f.source and f.source["inferred"]), f.op != Op.PROPOSE))
        return sourced[0].source if sourced else None

    @property
    def trace_id(self) -> int | None:
        return next((fact.trace_id for fact in self.facts if fact.trace_id), None)


@dataclass(slots=True)
class History:
    state: State
    evidence: Fact  # what the state rests on
    versions: list[Version] = field(default_factory=list)
    written_at: datetime | None = None

    @property
    def landed(self) -> list[Version]:
        return [version for version in self.versions if version.number]

    @property
    def current(self) -> Version | None:
        return (self.landed or self.versions)[-1] if self.versions else None


def fold(facts: Iterable[Fact]) -> History | None:
    """None when nothing is known to have happened, as after a failed write."""
    writes: dict[object, list[Fact]] = defaultdict(list)
    reads, removals = [], []
    for fact in sorted(facts, key=_in_time):
        if fact.op == Op.READ:
            reads.append(fact)
        elif fact.op not in (Op.DELETE, Op.EXPIRE):
            writes[fact.write_id or len(writes)].append(fact)
        elif fact.outcome != Outcome.FAILED:
            removals.append(fact)

    versions = [version for group in writes.values() if (version := _one_write(group))]
    versions += _sightings(reads, versions)
    steps: list[tuple[Fact, Version | None]] = [(v.decisive, v) for v in versions]
    steps += [(removal, None) for removal in removals]
    if not steps:
        return None

    steps.sort(key=lambda step: _in_time(step[0]))
    history = History(State.HELD, steps[0][0])
    for fact, version in steps:
        if version is None:
            _remove(history, fact)
        elif version.fate in LANDED:
            _land(history, version)
        else:
            _withhold(history, version)
    return history


def _in_time(fact: Fact) -> tuple[datetime, str, int, str, int]:
    return fact.at, fact.span_id, fact.position, fact.content or "", fact.id


def _one_write(facts: list[Fact]) -> Version | None:
    """The gate call, the spans, the verdict and the command of one write make one version."""
    content = next((fact.content for fact in facts if fact.content is not None), None)
    by_outcome = {fact.outcome: fact for fact in facts if fact.op in (Op.PROPOSE, Op.WRITE)}
    by_op = {fact.op: fact for fact in facts}

    # A framework's span says "saved" even when we held the write, so verdicts come first.
    for fate, decisive in (
        (Fate.BLOCKED, by_outcome.get(Outcome.BLOCKED)),
        (Fate.REJECTED, by_op.get(Op.REJECT)),
        (Fate.WRITTEN, by_outcome.get(Outcome.CONFIRMED) or by_outcome.get(Outcome.ATTESTED)),
        (Fate.OVERTAKEN, by_outcome.get(Outcome.OVERTAKEN)),
        (Fate.APPROVED, by_op.get(Op.APPROVE)),
        (Fate.HELD, by_outcome.get(Outcome.HELD)),
        (Fate.WRITTEN, by_outcome.get(Outcome.REPORTED)),
    ):
        if decisive:
            return Version(content, fate, facts, decisive)
    return None


def _sightings(reads: list[Fact], written: list[Version]) -> list[Version]:
    """Versions that only retrievals show. A read also fills in a write that hid its content."""
    known = {version.content for version in written}
    sighted: list[Version] = []
    for read in reads:
        if read.content in known:
            continue
        known.add(read.content)
        before = [v for v in written + sighted if v.fate in LANDED and v.decisive.at <= read.at]
        latest = max(before, key=lambda version: version.decisive.at, default=None)
        if latest and latest.content is None:
            latest.content = read.content
        elif read.content is not None or not (written or sighted):
            sighted.append(Version(read.content, Fate.SIGHTED, [read], read))
    return sighted


def _land(history: History, version: Version) -> None:
    landed = history.landed
    same_again = (
        landed
        and history.state == State.ACTIVE
        and version.content is not None
        and version.content == landed[-1].content
    )
    if not same_again:
        version.number = len(landed) + 1
        history.versions.append(version)
    history.state, history.evidence = State.ACTIVE, version.decisive
    history.written_at = version.decisive.at if version.fate == Fate.WRITTEN else None


def _withhold(history: History, version: Version) -> None:
    history.versions.append(version)
    if history.state != State.ACTIVE:
        states = {Fate.HELD: State.HELD, Fate.BLOCKED: State.BLOCKED}
        history.state, history.evidence = states.get(version.fate, State.REJECTED), version.decisive


def _remove(history: History, fact: Fact) -> None:
    if fact.op == Op.DELETE:
        history.state, history.evidence = State.DELETED, fact
    elif fact.outcome == Outcome.ORDERED:
        history.state, history.evidence = State.EXPIRED, fact
    elif history.state == State.EXPIRED:
        # The answer to an expiry matters only if no later write has replaced what expired.
        history.state = State.EXPIRED if fact.outcome in _DONE else State.ACTIVE
        history.evidence = fact
