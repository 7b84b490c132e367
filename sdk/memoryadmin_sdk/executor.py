"""Leases a store's commands, carries them out, and reports what it read back."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any, Protocol

from memoryadmin_sdk.adapter import Adapter, RecordAdapter, ThreadAdapter
from memoryadmin_sdk.conversation import RECENT
from memoryadmin_sdk.erasures import Erasures
from memoryadmin_sdk.export_command import Exporter
from memoryadmin_sdk.listing import Lister
from memoryadmin_sdk.pending_writes import writes_under_way
from memoryadmin_sdk.person_commands import PERSON_COMMANDS, failure, prune
from memoryadmin_sdk.record_commands import RECORD_COMMANDS, Order, Result, delete_all
from memoryadmin_sdk.restrictions import Restrictions

Command = dict[str, Any]

TURN_SECONDS = 5
CLOCK_TOLERANCE = timedelta(seconds=2)

_RESTRICTED = {"outcome": "done", "checked": "Governed reads now leave their records out."}


class Outbox(Protocol):
    """The server: over HTTP, or in its own worker, directly."""

    def call(self, route: str, body: dict[str, Any]) -> Any: ...


class Executor:
    """Without `restrictions` it stands beside no agent, and can keep nothing from being read."""

    def __init__(
        self,
        adapter: Adapter,
        server: Outbox,
        restrictions: Restrictions | None = None,
        erasures: Erasures | None = None,
    ) -> None:
        self._adapter, self._server, self._restrictions = adapter, server, restrictions
        self._erasures, self._list = erasures, Lister(adapter)
        self._export = Exporter(adapter)
        self._clock_lead = timedelta()
        self._identity: dict[str, str] = {}

    def attend(self) -> bool:
        """Returns whether it stopped with work left, so that spans and other stores get a turn."""
        adapter = self._adapter
        self._identity = {"store": adapter.name, "copy": adapter.copy.name}
        announcement = self._identity | {
            "system": adapter.system.title,
            "layer": adapter.system.layer,
            "declaration": adapter.system.declaration(),
            "ephemeral": adapter.copy.ephemeral,
            "abilities": [
                ability
                for ability in adapter.abilities
                if ability != "restrict" or self._restrictions is not None
            ],
        }
        until = time.monotonic() + TURN_SECONDS
        while time.monotonic() < until:
            asked, known = time.monotonic(), getattr(self._restrictions, "version", "")
            news = {"restricted": known, "writing": writes_under_way()}
            lease = self._server.call("commands/lease", announcement | news)
            if lease["restricted"] and self._restrictions is not None:
                self._restrictions.update(lease["restricted"])
            self._note_clock(lease)
            if not lease["commands"]:
                return False
            with adapter.listing_owners_once():
                results = list(self._results(lease["commands"], asked + lease["seconds"] * 0.8))
            report = {"token": lease["token"], "results": results}
            self._server.call("commands/report", self._identity | report)
        return True

    def _note_clock(self, lease: dict[str, Any]) -> None:
        """The server dates an erasure by its clock, and the store dates its records by ours."""
        now = datetime.now(UTC)
        lead = now - datetime.fromisoformat(lease["now"]) if "now" in lease else timedelta()
        self._clock_lead = lead if abs(lead) > CLOCK_TOLERANCE else timedelta()
        if self._erasures:
            self._erasures.clock_lead = self._clock_lead

    def _results(self, commands: list[Command], deadline: float) -> Iterator[Result]:
        """Deletions that follow one another go together. What is left over is leased again."""
        for _, group in groupby(commands, lambda c: c["kind"] == "delete" or (c["id"],)):
            # Past its lease, a stalled executor could undo what its successor has done since.
            if time.monotonic() > deadline:
                return
            batch = list(group)
            try:
                results = self._carry_out(batch[0]["kind"], [c["payload"] for c in batch])
            except Exception as error:  # whatever the store raises, the server must hear of it
                results = [failure(error)] * len(batch)
            yield from ({"id": c["id"], **r} for c, r in zip(batch, results, strict=True))
            if len(str(results[0])) > 10_000:  # two large answers might not fit
                return

    def _carry_out(self, kind: str, orders: list[Order]) -> list[Result]:
        adapter = self._adapter
        if kind == "list":
            return [self._list(*orders)]
        if kind == "export":
            return [self._export(*orders)]
        if kind == "erase":
            RECENT.forget(orders[0]["tenant"], orders[0]["subject"])
            if self._erasures:
                self._erasures.note(orders[0]["subject"], orders[0]["tenant"])
        if kind == "recheck":
            orders = [orders[0] | {"clock_lead": self._clock_lead}]
        if kind in PERSON_COMMANDS:
            return [PERSON_COMMANDS[kind](adapter, *orders)]
        if kind == "restrict" and self._restrictions is not None:
            return [_RESTRICTED]  # the list came with the lease
        if kind == "delete" and isinstance(adapter, RecordAdapter):
            return delete_all(adapter, orders)
        if kind in RECORD_COMMANDS and isinstance(adapter, RecordAdapter):
            return [RECORD_COMMANDS[kind](adapter, *orders)]
        if kind == "prune" and isinstance(adapter, ThreadAdapter):
            return [prune(adapter, *orders)]
        raise NotImplementedError(f"This SDK cannot carry out “{kind}” here.")
