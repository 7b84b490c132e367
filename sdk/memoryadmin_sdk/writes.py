"""A write, in the forms that the gate and the spool take."""

import json
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from memoryadmin_sdk.adapter import provisional_id
from memoryadmin_sdk.backlog import Entry
from memoryadmin_sdk.content import hash_of, text_of, with_text, with_types_of
from memoryadmin_sdk.declaring import DECLARED
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.parts import changes_between
from memoryadmin_sdk.reporting import RunContext
from memoryadmin_sdk.values import pack, unpack

PROPAGATOR = TraceContextTextMapPropagator()


def _iso(unix_ns: int) -> str:
    return datetime.fromtimestamp(unix_ns / 1e9, UTC).isoformat()


@dataclass
class Write:
    """All but `trace` and `follows` is for the gate."""

    address: str
    record_id: str
    value: dict[str, Any]  # the store's value, and the options to write it with
    base_hash: str
    subject: str
    scope: str
    tenant: str
    user: str
    context: list[dict[str, str]]
    run_started_at: str
    trace: dict[str, str]
    at: str = field(default_factory=lambda: _iso(time.time_ns()))
    write_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    declared: dict[str, Any] = field(default_factory=lambda: dict(DECLARED.get() or {}))
    # Hashes of the waiting writes that it replaced, one of which may have landed meanwhile.
    follows: list[str] = field(default_factory=list)
    base: str | None = None  # the text that it replaces

    def __post_init__(self) -> None:
        self.record_id = self.record_id or provisional_id(self.write_id)

    @classmethod
    def of(
        cls,
        where: tuple[str, str],
        value: Any,
        *,
        options: dict[str, Any],
        replaces: Any,
        owner: Owner,
        setting: RunContext,
        context: list[dict[str, str]],
    ) -> "Write":
        carrier: dict[str, str] = {}
        PROPAGATOR.inject(carrier, setting.parent)
        return cls(
            *where,
            value={"value": value, "options": options},
            base_hash=hash_of(replaces),
            subject=owner.subject,
            scope=owner.scope,
            tenant=owner.tenant or setting.tenant,
            user=setting.user,
            context=context,
            run_started_at=_iso(setting.started_ns),
            trace=carrier | {"thread": setting.thread},
            base="" if replaces is None else text_of(replaces),
        )

    def reduce_to(self, text: str, current: Any) -> None:
        """Makes it a new write, of only the parts that the gate did not hold."""
        self._read_as(text, current)
        self.write_id, self.at = uuid.uuid4().hex, _iso(time.time_ns())

    def rebase(self, current: Any, *, overwrite: bool) -> bool:
        """Makes it the same change to a document that has changed since. False if it stays."""
        text, now = text_of(self.value["value"]), text_of(current)
        if self.base in (None, "" if current is None else now):
            return False
        if current is None:  # it was deleted or quarantined, so all of it is judged anew
            if not overwrite:
                return False
            now = ""
        else:
            changes = changes_between(self.base, text)
            if changes is None or changes_between(now, text) is None:
                return False
            text, clashes = merge(now, changes, overwrite=overwrite)
            if clashes:
                return False
            self._read_as(text, current)
        self.base, self.base_hash, self.at = now, hash_of(current), _iso(time.time_ns())
        return True

    def _read_as(self, text: str, current: Any) -> None:
        value = with_types_of(current, with_text(self.value["value"], text))
        self.value = self.value | {"value": value}

    @classmethod
    def from_spool(cls, body: bytes) -> "Write":
        write = cls(**json.loads(body))
        write.value = unpack(write.value)
        return write

    def entry(self, queue: str) -> Entry:
        """A store extracts from one address's inputs in order, so an address is a lane."""
        body = json.dumps(vars(self) | {"value": pack(self.value)}, default=str).encode()
        people = [(self.tenant, person) for person in (self.subject, self.user) if person]
        key = key_of(self.address, self.record_id)
        return Entry(queue, body, key, lane=self.address, people=people)


def queue_of(store: str, copy: str) -> str:
    return json.dumps(["writes", store, copy])


def key_of(address: str, record_id: str) -> str:
    return json.dumps([address, record_id])
