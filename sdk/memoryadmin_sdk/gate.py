"""Asks the gate before a write. While the server is away, the write waits in the spool."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapter import RecordAdapter, is_stored_id
from memoryadmin_sdk.backlog import Claim, SpoolError
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.content import hash_of, text_of
from memoryadmin_sdk.errors import Stale
from memoryadmin_sdk.excerpts import excerpt_of
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.parts import is_document
from memoryadmin_sdk.pending_writes import ask_in_turn, end_write
from memoryadmin_sdk.record_commands import put
from memoryadmin_sdk.reporting import RunContext
from memoryadmin_sdk.server import Rejected, Unavailable, WrongKey
from memoryadmin_sdk.values import Unkeepable, pack
from memoryadmin_sdk.verdicts import Callback, Verdict, announce
from memoryadmin_sdk.writes import PROPAGATOR, Write, key_of, queue_of

__all__ = ["Gate", "Write"]

logger = logging.getLogger("memoryadmin_sdk")

# After a failure, writes go straight to the spool for this long instead of each timing out.
PAUSE_SECONDS = 2
TURN_SECONDS = 1
CLAIM_SECONDS = 150  # after which the process that claimed a waiting write is taken for dead
MAX_FOLLOWED = 20

_OUTDATED = {
    "verdict": "block",
    "reasons": [
        "Its record changed while it waited for the server. "
        "Read it again, and make the change to that."
    ],
    "is_stale": True,
}


class Gate:
    def __init__(self, adapter: RecordAdapter, connection: Connection) -> None:
        self._adapter, self._connection, self._backlog = adapter, connection, connection.backlog
        self._paused_until = 0.0
        self.on_verdict: Callback | None = None

    def permits(self, write: Write) -> bool:
        """If so, the caller makes the write inside `reporting`. If not, all is taken care of."""
        self._note_copy()
        where = write.address, write.record_id
        if earlier := self._waiting(*where):
            write.follows = [hash_of(earlier.value["value"]), *earlier.follows][:MAX_FOLLOWED]
        if (verdict := self._answer(write)) is None:
            waits = self._connection.when_away == "wait"
            verdict = self._verdict(write, {"verdict": "wait" if waits else "allow"})
        if verdict.outcome != "wait":
            self.forget(*where)
        else:
            try:
                self._backlog.add(write.entry(self._queue))
            except (SpoolError, Unkeepable) as error:
                problem = f"A write to “{self._adapter.name}” could not wait for the server."
                raise Rejected(f"{problem} {error}") from None
        announce(verdict, self.on_verdict)
        return verdict.is_written

    def waiting_value(self, address: str, record_id: str) -> Any:
        """What an edit must build on, since it will replace the write that waits."""
        write = self._waiting(address, record_id)
        return write.value["value"] if write else None

    def forget(self, address: str, record_id: str) -> None:
        """Drop a waiting write that a newer write or a delete has made pointless."""
        self._backlog.discard(self._queue, key_of(address, record_id))

    @contextmanager
    def reporting(self, write: Write, verdict: str = "allow") -> Iterator[None]:
        parent = PROPAGATOR.extract(write.trace)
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
                end_write(write.write_id)
                record = reporting.record(
                    write.address, write.record_id, write.value["value"], owner
                )
                if verdict != "allow" or is_stored_id(write.record_id):
                    span |= reporting.records_attributes([record])
                else:  # an input, of which the store will make records later, or none
                    span |= {"gen_ai.operation.name": "", "memoryadmin.operation": "submit_input"}

    def attend(self) -> bool:
        """Returns whether it stopped with writes left, so that spans and commands get a turn."""
        self._note_copy()
        backlog, until = self._backlog, time.monotonic() + TURN_SECONDS
        while claim := backlog.claim(
            self._queue, most=1, patience=CLAIM_SECONDS, last=backlog.last()
        ):
            self._connection.courier.stand_by()
            try:
                for body in claim.bodies:
                    self._replay(Write.from_spool(body), claim)
            except SpoolError:
                raise
            except (Rejected, Stale) as error:
                logger.error("A waiting write to “%s” was refused: %s", self._adapter.name, error)
            except Unavailable:
                backlog.release(claim)
                raise
            except Exception:  # the store may never take this one, which must not stop the rest
                backlog.postpone(claim)
                raise
            backlog.finish(claim)
            if time.monotonic() > until:
                return True
        return False

    @property
    def _queue(self) -> str:
        return queue_of(self._adapter.name, self._adapter.copy.name)

    def _note_copy(self) -> None:
        if (copy := self._adapter.copy).ephemeral:
            self._connection.courier.note_copy(self._adapter.name, copy.name)

    def _waiting(self, address: str, record_id: str) -> Write | None:
        body = self._backlog.get(self._queue, key_of(address, record_id))
        return Write.from_spool(body) if body else None

    def _answer(self, write: Write) -> Verdict | None:
        """None while the server is away."""
        if time.monotonic() >= self._paused_until:
            try:
                return self._ask(write)
            except WrongKey as error:
                raise Rejected(error) from None
            except Unavailable as error:
                logger.warning("A write to “%s” missed the gate. %s", self._adapter.name, error)
                self._paused_until = time.monotonic() + PAUSE_SECONDS
        return None

    def _ask(self, write: Write, *, is_late: bool = False) -> Verdict:
        first = last = self._ask_once(write, in_parts=self._can_reduce(write))
        if first["verdict"] == "hold" and first.get("content") is not None:
            write.reduce_to(first["content"], self._current(write))
            last = self._ask_once(write, in_parts=False)
        if last["verdict"] == "allow" and self._rebase(write, is_late):
            last = self._ask_once(write, in_parts=False)
        if last["verdict"] != "allow":
            return self._verdict(write, last)
        return self._verdict(write, first, saved_in_part=first["verdict"] == "hold")

    def _ask_once(self, write: Write, *, in_parts: bool) -> dict[str, Any]:
        question = {k: v for k, v in vars(write).items() if k not in ("trace", "follows")}
        question |= question.pop("declared")
        question |= {"store": self._adapter.name, "copy": self._adapter.copy.name}
        question |= {"content": text_of(write.value["value"]), "in_parts": in_parts}
        unkeepable, answer = None, None
        if excerpt := excerpt_of(question):
            excerpt |= {"is_excerpt": True, "value_hash": hash_of(write.value["value"])}
            answer = ask_in_turn(self._connection.server, excerpt, write)
        if not answer or answer["verdict"] != "allow":
            try:
                question["value"] = pack(write.value)
            except Unkeepable as error:  # which matters only if the write is held
                question["value"], unkeepable = None, error
            answer = ask_in_turn(self._connection.server, question, write)
        # Both are an earlier write's, if the same one is already held.
        write.write_id, write.record_id = answer["write_id"], answer["record_id"]
        if answer["verdict"] == "allow":
            return answer
        fate = "held for review" if answer["verdict"] == "hold" else "blocked"
        what = "A write" if answer.get("content") is None else "Part of a write"
        reasons = " ".join(answer["reasons"])
        logger.warning("%s to “%s” was %s. %s", what, self._adapter.name, fate, reasons)
        if write.write_id:  # without one, it must leave no trace
            with self.reporting(write, answer["verdict"]):
                pass
        if unkeepable and answer["verdict"] == "hold":
            raise Rejected(f"A write was held, and approval cannot make it. {unkeepable}")
        return answer

    def _verdict(
        self, write: Write, answer: dict[str, Any], saved_in_part: bool = False
    ) -> Verdict:
        return Verdict(
            answer["verdict"],
            self._adapter.name,
            write.address,
            write.record_id,
            answer.get("reasons", []),
            answer.get("promotion"),
            answer.get("parts", []),
            saved_in_part,
            answer.get("is_stale", False),
        )

    def _can_reduce(self, write: Write) -> bool:
        return self._adapter.writes_parts and "renames" not in write.value["options"]

    def _rebase(self, write: Write, is_late: bool) -> bool:
        """Keeps what a document has gained since the agent read it, such as an approved line."""
        may_change = is_late or self._can_reduce(write)
        is_mergeable = may_change and is_document(text_of(write.value["value"]))
        return is_mergeable and write.rebase(self._current(write), overwrite=not is_late)

    def _current(self, write: Write) -> Any:
        where = write.address, write.record_id
        return self._adapter.read(*where) if is_stored_id(write.record_id) else None

    def _replay(self, write: Write, claim: Claim) -> None:
        verdict = self._ask(write, is_late=True)
        if verdict.is_written and not self._backlog.begin(claim):
            return
        bases = (write.base_hash, *write.follows)
        # It is there already if a process died between making it and saying so.
        expected = (*bases, hash_of(write.value["value"]))
        if verdict.is_written and hash_of(self._current(write)) not in expected:
            logger.warning("A waiting write was dropped, because its record has changed since.")
            verdict = self._verdict(write, _OUTDATED)
        elif verdict.is_written:
            with self.reporting(write):
                where = write.address, write.record_id
                write.record_id = put(self._adapter, where, **write.value, replaces=bases)
        announce(verdict, self.on_verdict)
