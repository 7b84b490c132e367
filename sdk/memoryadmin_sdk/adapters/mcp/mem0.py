"""Mem0's MCP server, which hands on the hosted platform's answers. Addresses are the platform's."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any

from memoryadmin_sdk.adapter import Copy, Found, Record, Searched, Wanted, Where
from memoryadmin_sdk.adapters.mcp import MEM0
from memoryadmin_sdk.adapters.mcp.adapter import Options, Proposal, ToolStore
from memoryadmin_sdk.adapters.mcp.tools import Call, Caller, Json
from memoryadmin_sdk.adapters.mem0 import scopes
from memoryadmin_sdk.adapters.mem0_platform.adapter import Project, record_of
from memoryadmin_sdk.ids import same_id
from memoryadmin_sdk.ownership import Ownership

PAGE = 100
_SAID = ("text", "messages", "metadata")


class Mem0(ToolStore):
    system, lag = MEM0, Project.lag
    does = {
        **dict.fromkeys(("add_memory", "update_memory"), "write"),
        **dict.fromkeys(("search_memories", "get_memories", "get_memory"), "search"),
        "delete_memory": "delete",
        # Mem0 queues a bulk delete, so only an inventory can say what it removed.
        **dict.fromkeys(("delete_all_memories", "delete_entities", "list_entities"), "nothing"),
    }

    def __init__(self, caller: Caller, options: Options) -> None:
        self.caller, self.options = caller, options
        self._default_user = os.environ.get("MEM0_DEFAULT_USER_ID", "mem0-mcp")
        ownership = Ownership(self._person_of, tenant=options.tenant or None)
        super().__init__(options.name, scopes.by_ids(ownership))

    def default_copy(self) -> Copy:
        return Copy("shared")

    def locator(self, address: str) -> dict[str, str]:
        return scopes.ids_of(address)

    def addresses(self) -> set[str]:
        return {address for user in self._users() for address in self._addresses_of(user)}

    def addresses_of(self, person: Wanted) -> set[str]:
        users = [person.subject, *[self._default_user] * same_id(person.subject, self.options.user)]
        return {address for user in users for address in self._addresses_of(user)}

    def records(self, address: str) -> list[Record]:
        return [r for r in self._listed(scopes.ids_of(address)) if r.address == address]

    def read(self, address: str, record_id: str) -> Any:
        """`get_memory` reports a missing memory like any other error, so a listing decides."""
        if "user_id" in scopes.ids_of(address):
            return super().read(address, record_id)
        record = self._record(record_id)
        return record.value if record.address == address else None

    def write_record(self, address: str, record_id: str, value: Any, options: Json) -> str | None:
        if options.get("input"):
            self.ask("add_memory", options["arguments"] | value)
            return None
        self.ask("update_memory", {"memory_id": record_id, "text": scopes.parts_of(value)[0]})
        return record_id

    def delete(self, address: str, record_id: str) -> None:
        if self.read(address, record_id) is not None:
            self.ask("delete_memory", {"memory_id": record_id})

    def side_rows(self, address: str) -> Iterator[Found]:
        ids = scopes.ids_of(address)
        if list(ids) == ["user_id"] and ids["user_id"] in self._users():
            yield Found(address, table="user")

    def wipe(self, address: str) -> None:
        self.ask("delete_entities", scopes.ids_of(address))

    def probe(self, person: Wanted) -> None:
        self._users()

    def searched(self, person: Wanted) -> Searched:
        unseen = "Mem0's tools do not show its event log, its history or expired memories."
        return Searched(f"{super().searched(person).checked} {unseen}", True)

    def proposals(self, call: Call) -> list[Proposal]:
        given = call.arguments
        if call.tool == "update_memory":
            old = self._record(given.get("memory_id"))
            value = scopes.value_of(given.get("text", ""), scopes.parts_of(old.value)[1])
            return [Proposal(old.address, value, old.id, replaces=old.value)]
        is_placed = any(given.get(name) for name in ("user_id", "agent_id", "run_id"))
        ids = given if is_placed else given | {"user_id": self._default_user}
        said = {name: given[name] for name in _SAID if given.get(name)}
        rest = {name: value for name, value in given.items() if name not in said}
        return [Proposal(scopes.address_of(ids), said, "", {"input": True, "arguments": rest})]

    def deletions(self, call: Call) -> list[Where]:
        return [self._record(call.arguments.get("memory_id"))[:2]]

    def hits(self, call: Call, data: Any) -> list[Record]:
        return [*map(record_of, [data] if call.tool == "get_memory" else _results(data))]

    def _person_of(self, ids: dict[str, str]) -> str:
        user = scopes.user_of(ids)
        return self.options.user or user if user == self._default_user else user

    def _users(self) -> list[str]:
        return [e["name"] for e in _results(self.ask("list_entities", {})) if e["type"] == "user"]

    def _addresses_of(self, user: str) -> set[str]:
        ids = {"user_id": user}
        return {scopes.address_of(ids), *(record.address for record in self._listed(ids))}

    def _record(self, memory_id: Any) -> Record:
        return record_of(self.ask("get_memory", {"memory_id": memory_id}))

    def _listed(self, ids: dict[str, str]) -> Iterator[Record]:
        scopes.refuse_wildcards(*ids.values())
        filters = {"AND": [{name: id_} for name, id_ in ids.items()]}
        for number in count(1):
            page = self.ask("get_memories", {"filters": filters, "page": number, "page_size": PAGE})
            yield from map(record_of, _results(page))
            if not (isinstance(page, dict) and page.get("next")):
                return


def _results(data: Any) -> list[Json]:
    return list(data["results"] if isinstance(data, dict) else data)
