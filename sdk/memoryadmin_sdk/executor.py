"""Leases a store's commands, carries them out, and reports what it read back."""

import time
from typing import Any

from memoryadmin_sdk.adapter import Adapter, NotConfirmed, Records
from memoryadmin_sdk.content import hash_of, text_of
from memoryadmin_sdk.server import Server

Result = dict[str, Any]

_OVERTAKEN = {"outcome": "overtaken", "checked": "The record had changed, and was left alone."}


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
            if kind in _RECORD_COMMANDS and isinstance(adapter, Records):
                return _RECORD_COMMANDS[kind](adapter, payload)
            return {"outcome": "failed", "error": f"This SDK cannot carry out “{kind}” here."}
        except Exception as error:  # whatever the store raises, the server must hear of it
            return {"outcome": "failed", "error": f"{type(error).__name__}: {error}"[:500]}


def _erase(adapter: Adapter, order: dict[str, Any]) -> Result:
    if not order["subject"].strip("*%_?. \t\n"):
        raise ValueError("An empty or wildcard subject is refused.")
    erased = adapter.erase(order["subject"], order["tenant"], order["records"], order["threads"])
    return {"outcome": "done", **erased._asdict()}


def _write(store: Records, order: dict[str, Any]) -> Result:
    where, wanted = (order["address"], order["record_id"]), order["value"]
    current = hash_of(store.read(*where))
    if current != hash_of(wanted["value"]):
        if current != order["base_hash"]:
            return _OVERTAKEN
        store.write(*where, wanted["value"], wanted["options"])
        if hash_of(store.read(*where)) != hash_of(wanted["value"]):
            raise NotConfirmed("The store does not return the value that was written.")
    return {"outcome": "done", "checked": "Read back by its id, and identical."}


def _delete(store: Records, order: dict[str, Any]) -> Result:
    where = order["address"], order["record_id"]
    current = store.read(*where)
    if current is not None:
        if text_of(current) != order["content"]:
            return _OVERTAKEN
        store.delete(*where)
        if store.read(*where) is not None:
            raise NotConfirmed("The store still returns the record after deleting it.")
    found = int(current is not None)
    return {"outcome": "done", "found": found, "checked": "Read back by its id, and absent."}


_RECORD_COMMANDS = {"write": _write, "delete": _delete}
