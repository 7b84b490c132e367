"""Leases a store's commands, carries them out, and reports what it read back."""

import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from memoryadmin_sdk.adapter import Adapter, Records, Threads
from memoryadmin_sdk.person_commands import PERSON_COMMANDS, failure, prune
from memoryadmin_sdk.record_commands import RECORD_COMMANDS, Order, Result, delete_all
from memoryadmin_sdk.restrictions import Restrictions
from memoryadmin_sdk.server import Server

Command = dict[str, Any]

_RESTRICTED = {"outcome": "done", "checked": "Governed reads now leave their records out."}


class Executor:
    def __init__(
        self, adapter: Adapter, server: Server, restrictions: Restrictions | None = None
    ) -> None:
        self._adapter, self._server, self._restrictions = adapter, server, restrictions
        self._identity: dict[str, str] = {}

    def attend(self) -> None:
        adapter = self._adapter
        self._identity = {"store": adapter.name, "copy": adapter.copy.name}
        announcement = self._identity | {
            "system": adapter.system,
            "layer": adapter.layer,
            "ephemeral": adapter.copy.ephemeral,
            "abilities": adapter.abilities,
        }
        while True:
            asked, known = time.monotonic(), getattr(self._restrictions, "version", "")
            lease = self._server.call("commands/lease", announcement | {"restricted": known})
            if lease["restricted"] and self._restrictions is not None:
                self._restrictions.update(lease["restricted"])
            if not lease["commands"]:
                return
            results = list(self._results(lease["commands"], asked + lease["seconds"] * 0.8))
            report = {"token": lease["token"], "results": results}
            self._server.call("commands/report", self._identity | report)

    def leave(self) -> None:
        if self._identity and self._adapter.copy.ephemeral:
            self._server.call("commands/farewell", self._identity)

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
            if len(str(results[0].get("value"))) > 10_000:  # two large answers might not fit
                return

    def _carry_out(self, kind: str, orders: list[Order]) -> list[Result]:
        adapter = self._adapter
        if kind in PERSON_COMMANDS:
            return [PERSON_COMMANDS[kind](adapter, *orders)]
        if kind == "restrict" and self._restrictions is not None:
            return [_RESTRICTED]  # the list came with the lease
        if kind == "delete" and isinstance(adapter, Records):
            return delete_all(adapter, orders)
        if kind in RECORD_COMMANDS and isinstance(adapter, Records):
            return [RECORD_COMMANDS[kind](adapter, *orders)]
        if kind == "prune" and isinstance(adapter, Threads):
            return [prune(adapter, *orders)]
        raise NotImplementedError(f"This SDK cannot carry out “{kind}” here.")
