"""What an agent asks the gate, and what the gate answers."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Outcome, Scope, SourceType
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.traces.dialects.base import PROMPT, Message

OUTCOMES = {
    Verdict.ALLOW: Outcome.ALLOWED,
    Verdict.HOLD: Outcome.HELD,
    Verdict.BLOCK: Outcome.BLOCKED,
}


@dataclass(frozen=True)
class Question:
    store: str
    content: str
    subject: str = ""
    user: str = ""
    tenant: str = ""
    scope: str = Scope.USER
    kind: str = ""
    record_id: str = ""
    context: Sequence[Message] = ()
    source: Source | None = None
    derived_from: Sequence[str] = ()
    expires_at: datetime | None = None
    dry_run: bool = False
    write_id: str = ""
    copy: str = ""
    address: str = ""
    value: Any = None
    base_hash: str = ""
    base: str | None = None  # the text that it replaces, if the agent says
    is_excerpt: bool = False  # `base` and `content` are only the lines around an edit
    value_hash: str = ""  # then, of the whole value
    in_parts: bool = False  # the agent can write a document's harmless parts alone
    at: datetime | None = None
    run_started_at: datetime | None = None
    sent_at: datetime | None = None
    corrects: Memory | None = None  # for a person's own correction, which has no exact value

    @property
    def asker(self) -> Person | None:
        return Person(self.tenant, self.user) if self.user else None

    @property
    def person(self) -> Person | None:
        if self.subject:
            return Person(self.tenant, self.subject)
        return self.asker if self.scope == Scope.USER else None

    @property
    def people(self) -> set[Person]:
        return {person for person in (self.person, self.asker) if person}

    @property
    def is_blind(self) -> bool:
        """Nothing in it shows where the write came from."""
        return not self.source and {item.type for item in self.context} <= {
            SourceType.MEMORY,
            PROMPT,
        }

    @property
    def exact_write(self) -> dict[str, Any]:
        exact = {name: vars(self)[name] for name in ("address", "record_id", "value", "base_hash")}
        return exact | {"corrects": self.corrects.content} if self.corrects else exact


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    reasons: list[str]
    source: Source
    rule: str
    signals: list[str]
    write_id: str | None  # None if it must leave no trace, and so no span may report it
    record_id: str
    expires_at: datetime | None = None
    promotion: uuid.UUID | None = None
    wait: bool = False
    parts: Sequence[str] = ()  # of a document, those at fault
    content: str | None = None  # what to write instead, with `in_parts`
    is_stale: bool = False  # blocked only for building on an old version of the document
