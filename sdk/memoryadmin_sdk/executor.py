"""Leases a store's commands, carries them out, and reports what it read back."""

import time
from typing import Any

from memoryadmin_sdk.adapter import Adapter, Records
from memoryadmin_sdk.record_commands import RECORD_COMMANDS, Result
from memoryadmin_sdk.server import Server


class Executor:
    def __init__(self, adapter: Adapter, server: Server) -> None:
        self._adapter, self._server = adapter, server
        self._identity: dict[str, str] = {}

    def attend(self) -> None:
        adapter = self._adapter
        self._identity = {"store": adapter.name, "copy": adapter.copy.name}
        announcement = self._identity | {
            "system": adapter.system,
            "layer": adapter.layer,
            "ephemeral": adapter.copy.ephemeral,
            "can_move": adapter.ownership.address_for is not None,
        }
        while True:
            asked = time.monotonic()
            lease = self._server.call("commands/lease", announcement)
            if not lease["commands"]:
                return
            # Past its lease, a stalled executor could undo what its successor has done since.
            results = [
                {"id": command["id"], **self._carry_out(command["kind"], command["payload"])}
                for command in lease["commands"]
                if time.monotonic() - asked < lease["seconds"] * 0.8
            ]
            report = {"token": lease["token"], "results": results}
            self._server.call("commands/report", self._identity | report)

    def leave(self) -> None:
        if self._identity and self._adapter.copy.ephemeral:
            self._server.call("commands/farewell", self._identity)

    def _carry_out(self, kind: str, payload: dict[str, Any]) -> Result:
        adapter = self._adapter
        try:
            if kind == "erase":
                return _erase(adapter, payload)
            if kind in RECORD_COMMANDS and isinstance(adapter, Records):
                return RECORD_COMMANDS[kind](adapter, payload)
            return {"outcome": "failed", "error": f"This SDK cannot carry out “{kind}” here."}
        except Exception as error:  # whatever the store raises, the server must hear of it
            return {"outcome": "failed", "error": f"{type(error).__name__}: {error}"[:500]}


def _erase(adapter: Adapter, order: dict[str, Any]) -> Result:
    if not order["subject"].strip("*%_?. \t\n"):
        raise ValueError("An empty or wildcard subject is refused.")
    erased = adapter.erase(order["subject"], order["tenant"], order["records"], order["threads"])
    return {"outcome": "done", **erased._asdict()}
