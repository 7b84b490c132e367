"""What the ledger is told about a span. Dialects produce these; none of it needs a database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from memoryadmin.ledger.patches import Patch
from memoryadmin.ledger.words import Layer, Op, Outcome, Role, Scope, SourceType

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(unix_ns: int) -> datetime:
    return EPOCH + timedelta(0, 0, unix_ns // 1000)


def unix_ns_of(at: datetime) -> int:
    return (at - EPOCH) // EPOCH.resolution * 1000


class StoreName(NamedTuple):
    name: str
    provisional: bool = False


class Outsider(TypedDict):
    """A tool's result or a document that has a part in a version."""

    type: str
    name: str
    link: Literal["source", "part", "inherited", "nearby"]  # nearby: read in the run, no more


class Source(TypedDict):
    """Where a version came from. An inferred source carries its evidence."""

    type: str
    inferred: bool
    id: NotRequired[str]  # the span, or the context item that the gate was given
    name: NotRequired[str]  # the speaker or the tool
    excerpt: NotRequired[str]
    passage: NotRequired[list[int]]  # start and end of the match within the excerpt
    confidence: NotRequired[float]
    by_meaning: NotRequired[bool]  # the model found it, where shared words did not
    trace: NotRequired[str]  # set if it lies in an earlier run
    derived_from: NotRequired[list[str]]  # record ids, as the agent declared them
    memories: NotRequired[list[str]]  # the uids of the memories that it derives from
    outsiders: NotRequired[list[Outsider]]
    support: NotRequired[str]  # a `Support`. Absent if we cannot tell.
    parts: NotRequired[dict[str, "Source"]]  # of each part that it changed in a document, by key


def is_by_hand(source: Source | None) -> bool:
    """A member or the person typed it, and no agent did."""
    return bool(source and source["type"] == SourceType.PERSON)


class Origin(TypedDict):
    """The runs that some background work read, as far as we can infer."""

    by: str  # link, thread or quote. Empty if none was found.
    runs: list[str]  # their trace ids, oldest first
    person: NotRequired[list[str]]  # tenant and id, if they are one person's and no span says so


@dataclass(slots=True)
class MemoryEvent:
    op: Op
    outcome: Outcome = Outcome.REPORTED
    store: str = ""
    address: str = ""
    record_id: str = ""
    content: str | None = None
    holder: str = ""  # tells equal texts with no id apart: the hash of a graph's entity
    patch: Patch | None = None
    subject: str = ""
    subject_guess: str = ""  # used only if nothing in the trace says whose it is
    call_id: str = ""
    layer: str = Layer.LONG_TERM
    scope: str = Scope.USER
    kind: str = ""
    write_id: str = ""
    score: float | None = None
    source: Source | None = None
    expires_at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # the record's own, which is not stored


@dataclass(slots=True)
class CheckpointEvent:
    operation: str
    store: str
    checkpoint_id: str
    parent_id: str
    failed: bool = False
    items: int | None = None
    tokens: int | None = None
    workspace_version: str = ""


@dataclass(slots=True)
class Observation:
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    service: str
    role: Role
    start_ns: int
    end_ns: int
    failed: bool
    user: str
    tenant: str
    thread: str
    detail: str
    dialect: str
    events: list[MemoryEvent] = field(default_factory=list)
    checkpoint: CheckpointEvent | None = None
    tool: str = ""
    release: str = ""
    answers: str | None = None  # for a tool's span that shows a result: the call's id, or ""
    requests: Sequence[tuple[str, str]] = ()  # the memory tools that a model asks for, and call ids
