"""The reference knowledge-graph server. An address is an entity's name.

A record is an observation, as text, or a relation that starts at the entity, as an object.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from memoryadmin_sdk.adapter import Found, Record, Searched, Wanted, Where
from memoryadmin_sdk.adapters.mcp import GRAPH
from memoryadmin_sdk.adapters.mcp.adapter import Options, Proposal, ToolStore
from memoryadmin_sdk.adapters.mcp.tools import Call, Caller, Json, ToolError
from memoryadmin_sdk.ids import same_id
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.server import Rejected

UNTYPED = "entity"  # the type of an entity that an approved observation has to create


class Entity(TypedDict):
    name: str
    entityType: str
    observations: list[str]


class Addition(TypedDict):
    entityName: str
    contents: list[str]


class Deletion(TypedDict):
    entityName: str
    observations: list[str]


Relation = TypedDict("Relation", {"from": str, "to": str, "relationType": str})

_LISTS: dict[str, tuple[str, TypeAdapter[Any]]] = {
    "create_entities": ("entities", TypeAdapter(list[Entity])),
    "add_observations": ("observations", TypeAdapter(list[Addition])),
    "create_relations": ("relations", TypeAdapter(list[Relation])),
    "delete_entities": ("entityNames", TypeAdapter(list[str])),
    "delete_observations": ("deletions", TypeAdapter(list[Deletion])),
    "delete_relations": ("relations", TypeAdapter(list[Relation])),
}


class _Snapshot:
    """The whole graph, since `open_nodes` may leave out the relations of a non-entity."""

    def __init__(self, graph: Json, id_of: Callable[[Any], str]) -> None:
        self.entities = {entity["name"] for entity in graph["entities"]}
        self.nodes = self.entities | {relation["to"] for relation in graph["relations"]}
        values = defaultdict[str, list[Any]](list)
        for name, value in _values_in(graph):
            values[name].append(value)
        self.relations = graph["relations"]
        self.names = self.nodes | values.keys()
        self.values_at = cache(lambda name: {id_of(value): value for value in values[name]})


class Graph(ToolStore):
    system = GRAPH
    does = {
        **dict.fromkeys(("create_entities", "add_observations", "create_relations"), "write"),
        **dict.fromkeys(("delete_entities", "delete_observations", "delete_relations"), "delete"),
        **dict.fromkeys(("read_graph", "search_nodes", "open_nodes"), "search"),
    }

    def __init__(self, caller: Caller, options: Options) -> None:
        super().__init__(options.name, _ownership(options))
        self.caller, self.options = caller, options
        # The server rewrites its whole file for each change, so of two at once, one is lost.
        self.turn, self.queue = threading.Lock(), threading.Lock()
        self._reading = threading.local()  # a command's snapshot is not for a client's thread

    @contextmanager
    def reading_once(self) -> Iterator[None]:
        outer = getattr(self._reading, "fetch", None)
        self._reading.fetch = outer or cache(self._fetch)
        try:
            yield
        finally:
            self._reading.fetch = outer

    def claims(self, proposal: Proposal, caller: Owner) -> Owner | None:
        """Where no name tells an owner, the claim only says who created the entity."""
        is_new, name = "input" in proposal.options, proposal.address
        if not self.ownership.subject:
            return caller if is_new else None
        named, caller = self.ownership.of(name), caller._replace(tenant=self.options.tenant)
        if same_id(named.subject, caller.subject):
            return named if self.owner_of(name) != named else None
        return caller if is_new and self._may_be_of(name, caller.subject) else None

    def owner_of(self, address: str) -> Owner:
        return super().owner_of(address) if self.ownership.subject else self.ownership.of(address)

    def knows_owners(self, tenant: str) -> bool:
        return self.ownership.can_find(tenant)

    def find(self, person: Wanted) -> list[Found]:
        """With the entities that they created, unless other people's records depend on them."""
        with self.reading_once():
            found = super().find(person)
            if not (created := self._created_by(person)):
                return found
            graph, theirs = self._snapshot(), {item[:2] for item in found}
        created -= {n for n in created if any((n, id_) not in theirs for id_ in graph.values_at(n))}
        created -= {r["to"] for r in graph.relations if (r["from"], self.id_of(r)) not in theirs}
        return found + [Found(name, table="entity") for name in sorted(created & graph.entities)]

    def addresses(self) -> set[str]:
        return self._snapshot().names

    def records(self, address: str) -> list[Record]:
        return [Record(address, *item) for item in self._snapshot().values_at(address).items()]

    def read(self, address: str, record_id: str) -> Any:
        return self._snapshot().values_at(address).get(record_id)

    def write_record(self, address: str, record_id: str, value: Any, options: Json) -> str | None:
        old = self.read(address, record_id)
        if options.get("input"):
            self.ask("create_entities", {"entities": [value | {"observations": []}]})
            return None
        if isinstance(value, str):
            if options.get("awaits_entity") and address not in self._snapshot().entities:
                raise Rejected("There is no such entity. If its name is held, approve that first.")
            entity = {"name": address, "entityType": UNTYPED, "observations": []}
            self.ask("create_entities", {"entities": [entity]})  # ignored if it exists
            addition = {"entityName": address, "contents": [value]}
            self.ask("add_observations", {"observations": [addition]})
        elif value.get("from") == address:
            self.ask("create_relations", {"relations": [value]})
        else:
            raise ValueError("A relation cannot be changed to start at another entity.")
        if old not in (None, value):
            self.delete(address, record_id)
        return self.id_of(value)

    def delete(self, address: str, record_id: str) -> None:
        self.delete_all([(address, record_id)])

    def delete_all(self, places: Sequence[Where]) -> None:
        observations, relations = defaultdict[str, list[str]](list), []
        for (address, _), value in zip(places, self.read_all(places), strict=True):
            if isinstance(value, str):
                observations[address].append(value)
            elif value:
                relations.append(value)
        if deletions := [{"entityName": k, "observations": v} for k, v in observations.items()]:
            self.ask("delete_observations", {"deletions": deletions})
        if relations:
            self.ask("delete_relations", {"relations": relations})

    def side_rows(self, address: str) -> Iterator[Found]:
        """The entity itself, and the relations that end at it."""
        if address in self._snapshot().nodes:
            yield Found(address, table="entity")

    def wipe(self, address: str) -> None:
        self.remove([Found(address, table="entity")])

    def remove(self, found: Sequence[Found]) -> None:
        """Entities go first, in one call, and take their records with them."""
        if names := {item.address for item in found if item.table}:
            self.ask("delete_entities", {"entityNames": sorted(names)})
        self.delete_all([(item.address, item.id) for item in found if item.address not in names])

    def probe(self, person: Wanted) -> None:
        self.ask("open_nodes", {"names": []})

    def searched(self, person: Wanted) -> Searched:
        """With a mistaken pattern, every erasure would find nothing and pass."""
        checked, is_partial = super().searched(person)
        if self._created_by(person):
            checked += " An entity that they created stays if others' records depend on it."
        if not (pattern := self.options.person_entity):
            return Searched(checked, is_partial)
        names, is_the_user = self.addresses(), same_id(person.subject, self.options.user)
        if names and not (is_the_user or any(_person_in(name, pattern) for name in names)):
            why = f"No entity's name fits “{pattern}”, so the person's could not be looked for."
            return Searched(f"{why} Check the proxy's `--person-entity`.", True)
        alike = (self.owner_of(name) for name in names if self._may_be_of(name, person.subject))
        if left := sum(not same_id(owner.subject, person.subject) for owner in alike):
            why = "Entities whose names begin with their id, and may be another person's, were left"
            return Searched(
                f"Their own entities were read back, and are gone. {why}: {left}.", True
            )
        return Searched(checked, is_partial)

    def proposals(self, call: Call) -> list[Proposal]:
        """Without what the server would ignore: an entity or a record that it already has."""
        items, graph = _items(call), self.ask("read_graph", {})
        names = {entity["name"] for entity in graph["entities"]}
        existing, known = set(names), {record[:2] for record in self._records_in(graph)}
        found: list[Proposal] = []
        for at, item in enumerate(items):
            entity = None
            if call.tool == "create_relations":
                address, values = item["from"], [item]
            elif call.tool == "add_observations":
                address, values = item["entityName"], item["contents"]
            elif (address := item["name"]) in names:
                continue
            else:  # a name and a type reach the model too, so the gate must see them
                names.add(address)
                label, values = (
                    {"name": address, "entityType": item["entityType"]},
                    item["observations"],
                )
                found.append(entity := Proposal(address, label, "", {"input": True}, place=(at,)))
            # Written late, an observation must not create a name that the gate has not let in.
            options = {} if address in existing else {"awaits_entity": True}
            for value in values:
                if (where := (address, self.id_of(value))) not in known:
                    known.add(where)
                    found.append(
                        Proposal(address, value, where[1], options, place=(at,), needs=entity)
                    )
        return found

    def other_text(self, call: Call) -> list[Any]:
        """The fields that a fork of the server has added."""
        name = _LISTS[call.tool][0]
        pairs = [*zip(call.arguments[name], _items(call), strict=True), (call.arguments, {name})]
        return [value for given, known in pairs for key, value in given.items() if key not in known]

    def reduced(self, call: Call, allowed: Sequence[Proposal]) -> Json:
        name, items = _LISTS[call.tool][0], []
        for at, item in enumerate(call.arguments[name]):
            values = [proposal.value for proposal in allowed if proposal.place == (at,)]
            if call.tool == "add_observations":
                items.append(item | {"contents": values})
            elif values:
                is_entity = call.tool == "create_entities"
                items.append(item | {"observations": values[1:]} if is_entity else item)
        return call.arguments | {name: items}

    def deletions(self, call: Call) -> list[Where]:
        items = _items(call)

        def is_named(address: str, value: Any) -> bool:
            if call.tool == "delete_relations":
                return value in items
            if call.tool == "delete_entities":
                return address in items or (isinstance(value, dict) and value["to"] in items)
            return any(address == i["entityName"] and value in i["observations"] for i in items)

        records = self._records_in(self.ask("read_graph", {}))
        return [(r.address, r.id) for r in records if is_named(r.address, r.value)]

    def hits(self, call: Call, data: Any) -> list[Record]:
        return self._records_in(data)

    def _may_be_of(self, name: str, subject: str) -> bool:
        """`user:bob:health` may be Bob's, or the entity of someone whose id is `bob:health`."""
        if not (subject and (pattern := self.options.person_entity)):
            return False
        named, last = _person_in(name, pattern), pattern.partition("*")[0][-1:]
        separators = ":/" + re.sub(r"[^\W_]", "", last)
        head, rest = named[: len(subject)], named[len(subject) :]
        return same_id(head, subject) and rest[:1] in separators

    def _created_by(self, person: Wanted) -> set[str]:
        if self.ownership.subject or not (register := self.register):
            return set()
        return {
            name
            for name in register.addresses()
            if (creator := register.owner_of(name)) and creator.tenant == person.tenant
            if same_id(creator.subject, person.subject)
        }

    def _snapshot(self) -> _Snapshot:
        fetch: Callable[[], _Snapshot] = getattr(self._reading, "fetch", None) or self._fetch
        return fetch()

    def _fetch(self) -> _Snapshot:
        return _Snapshot(self.ask("read_graph", {}), self.id_of)

    def _records_in(self, graph: Json) -> list[Record]:
        records = (Record(name, self.id_of(value), value) for name, value in _values_in(graph))
        return list({record[:2]: record for record in records}.values())


def _values_in(graph: Json) -> Iterator[tuple[str, Any]]:
    yield from ((e["name"], text) for e in graph["entities"] for text in e["observations"])
    yield from ((relation["from"], relation) for relation in graph["relations"])


def _items(call: Call) -> list[Any]:
    name, shape = _LISTS[call.tool]
    try:
        return list(shape.validate_python(call.arguments.get(name), strict=True))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, (name, *first["loc"])))
        raise ToolError(f"Invalid arguments for {call.tool}: {where}: {first['msg']}.") from None


def _ownership(options: Options) -> Ownership:
    tenant = options.tenant or None
    if not options.person_entity:
        return Ownership(options.user or None, tenant=tenant)
    pattern = options.person_entity
    return Ownership(lambda name: _person_in(name, pattern) or options.user, tenant=tenant)


def _person_in(name: str, pattern: str) -> str:
    prefix, _, suffix = pattern.partition("*")
    fits = name.startswith(prefix) and name.endswith(suffix)
    return name[len(prefix) : len(name) - len(suffix)] if fits else ""
