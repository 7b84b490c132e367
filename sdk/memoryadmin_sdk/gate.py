"""Asks the gate before a write. While the server is away, the write waits in the spool."""

import json
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapter import RecordAdapter, is_stored_id, provisional_id
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.content import hash_of, text_of
from memoryadmin_sdk.declaring import DECLARED
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.record_commands import put
from memoryadmin_sdk.reporting import RunContext
from memoryadmin_sdk.server import Rejected, Unavailable, WrongKey

logger = logging.getLogger("memoryadmin_sdk")

# After a failure, writes go straight to the spool for this long instead of each timing out.
PAUSE_SECONDS = 2
_propagator = TraceContextTextMapPropagator()


def _iso(unix_ns: int) -> str:
    return datetime.fromtimestamp(unix_ns / 1e9, UTC).isoformat()


@dataclass
class Write:
    """A write in a form that can be spooled. All but `trace` is for the gate."""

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
    declared: dict[str, Any] = field(default_factory=lambda: DECLARED.get() or {})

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
        _propagator.inject(carrier, setting.parent)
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
        )


class Gate:
    def __init__(self, adapter: RecordAdapter, connection: Connection) -> None:
        self._adapter, self._connection = adapter, connection
        self._paused_until = 0.0
        self._replaying = threading.Lock()

    def permits(self, write: Write) -> bool:
        """If so, the caller makes the write inside `reporting`. If not, all is taken care of."""
        self.forget(write.address, write.record_id)
        if time.monotonic() >= self._paused_until:
            try:
                return self._ask(write)
            except WrongKey as error:
                raise Rejected(error) from None
            except Unavailable as error:
                logger.warning("A write to “%s” missed the gate. %s", self._adapter.name, error)
                self._paused_until = time.monotonic() + PAUSE_SECONDS
        if self._connection.when_away == "write":
            return True
        body = json.dumps(asdict(write), default=str).encode()
        self._connection.spool.add(
            self._queue, body, key=json.dumps([write.address, write.record_id])
        )
        return False

    def waiting_value(self, address: str, record_id: str) -> Any:
        """What an edit must build on, since it will replace the write that waits."""
        body = self._connection.spool.get(self._queue, json.dumps([address, record_id]))
        return json.loads(body)["value"]["value"] if body else None

    def forget(self, address: str, record_id: str) -> None:
        """Drop a waiting write that a newer write or a delete has made pointless."""
        with self._replaying:
            self._connection.spool.discard(self._queue, json.dumps([address, record_id]))

    @contextmanager
    def reporting(self, write: Write, verdict: str = "allow") -> Iterator[None]:
        parent = _propagator.extract(write.trace)
        setting = RunContext(parent, write.user, write.tenant, write.trace["thread"])
        name = "update_memory" if write.base_hash else "create_memory"
        owner = Owner(write.subject, write.scope, write.tenant)
        with reporting.operation(
            self._connection.tracer, name, self._adapter.name, setting
        ) as span:
            span |= {"memoryadmin.write.id": write.write_id, "memoryadmin.verdict": verdict}
            try:
                yield
            finally:
                record = reporting.record(
                    write.address, write.record_id, write.value["value"], owner
                )
                if verdict != "allow" or is_stored_id(write.record_id):
                    span |= reporting.records_attributes([record])
                else:  # an input, of which the store will make records later, or none
                    span |= {"gen_ai.operation.name": "", "memoryadmin.operation": "submit_input"}

    def attend(self) -> None:
        for body in self._connection.spool.drain(self._queue):
            try:
                self._replay(body)
            except Rejected as error:
                logger.error("A waiting write to “%s” was refused: %s", self._adapter.name, error)
            except Unavailable:
                raise
            except Exception:  # the store may never take this one, which must not stop the rest
                self._connection.spool.postpone(self._queue, body)
                raise

    def leave(self) -> None:
        """Waiting writes stay in the spool, for the next process that holds this copy."""

    @property
    def _queue(self) -> str:
        return json.dumps(["writes", self._adapter.name, self._adapter.copy.name])

    def _ask(self, write: Write) -> bool:
        question = {name: value for name, value in vars(write).items() if name != "trace"}
        question |= question.pop("declared")
        question |= {"store": self._adapter.name, "copy": self._adapter.copy.name}
        question["content"] = text_of(write.value["value"])
        answer = self._connection.server.call("gate", question)
        # Both are an earlier write's, if the same one is already held.
        write.write_id, write.record_id = answer["write_id"], answer["record_id"]
        if answer["verdict"] == "allow":
            return True
        fate = "held for review" if answer["verdict"] == "hold" else "blocked"
        reasons = " ".join(answer["reasons"])
        logger.warning("A write to “%s” was %s. %s", self._adapter.name, fate, reasons)
        if write.write_id:  # without one, it must leave no trace
            with self.reporting(write, answer["verdict"]):
                pass
        return False

    def _replay(self, body: bytes) -> None:
        write = Write(**json.loads(body))
        where = write.address, write.record_id
        if not self._ask(write):
            return
        with self._replaying:
            superseded = not self._connection.spool.holds(self._queue, body)
            current = self._adapter.read(*where) if is_stored_id(write.record_id) else None
            if superseded or hash_of(current) != write.base_hash:
                logger.warning("A waiting write was dropped, because its record has changed since.")
                return
            with self.reporting(write):
                write.record_id = put(self._adapter, where, **write.value)
