"""Zep's facts as records. All else in a graph, the threads and the user are side rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any
from uuid import UUID

from zep_cloud import Edge, EdgeInput, EdgeNodeRef, Task, Thread
from zep_cloud.client import Zep

from memoryadmin_sdk.adapter import Found, Record, RecordAdapter, Wanted, Where
from memoryadmin_sdk.adapters.zep import ZEP
from memoryadmin_sdk.adapters.zep.homes import Home, Homes, Place, fetched, is_uuid
from memoryadmin_sdk.adapters.zep.tasks import finish
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.ownership import Owner, Ownership

PAGE = 100

# The calls that Zep extracts from or merges, each with the arguments that a reviewer must see.
INPUTS = {
    "thread.add_messages": ("messages",),
    "graph.episode.add": ("data", "source_description", "metadata"),
    "graph.edge.add": ("edges",),
    "graph.node.add": ("nodes",),
    "graph.node.update": ("name", "summary", "attributes"),
}
_TIMES = ("valid_at", "invalid_at", "expired_at")


def value_of(fact: str | None, attributes: dict[str, Any] | None) -> Any:
    return {"fact": fact, "attributes": attributes} if attributes else fact or ""


def record_of(address: str, edge: Edge) -> Record:
    written_at = datetime.fromisoformat(edge.created_at) if edge.created_at else None
    value = value_of(edge.fact, edge.attributes)
    return Record(address, edge.uuid_ or "", value, written_at, edge.score)


class ZepAdapter(RecordAdapter):
    system, filters_reads = ZEP, True

    def __init__(
        self, client: Zep, name: str, ownership: Ownership, close: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__(name, ownership.or_else(attrgetter("user")))
        self.client, self.homes = client, Homes(client)
        self._is_by_user_id, self._close = ownership.subject is None, close
        self._leaving: dict[str, str] = {}  # by address, the graph of a user who is being deleted

    def locator(self, address: str) -> Place:
        return Place.at(address)

    def address_of(self, owner: Owner) -> str:
        return Place(user=owner.subject).address

    def addresses(self) -> list[str]:
        users, graphs = (
            self.client.user.list(page_size=PAGE),
            self.client.graph.list(page_size=PAGE),
        )
        places = [
            *map(Place.of, users),
            *(Place(graph=g.uuid_ or "") for g in graphs if not g.user_uuid),
        ]
        return [*(place.address for place in places), *self._leaving]

    def addresses_of(self, person: Wanted) -> Iterable[str]:
        return [Place(user=person.subject).address] if self._is_by_user_id else self.addresses()

    def records(self, address: str) -> Iterator[Record]:
        if home := self.homes.at(address):
            for edge in self.client.graph.edge.list(home.graph, page_size=PAGE):
                yield record_of(address, edge)

    def read(self, address: str, record_id: str) -> Any:
        return self.read_all([(address, record_id)])[0]

    def read_all(self, places: Sequence[Where]) -> list[Any]:
        home_at = cache(self.homes.at)
        edges = [self._edge(home_at(address), uuid) for address, uuid in places]
        return [edge and value_of(edge.fact, edge.attributes) for edge in edges]

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        if not (edge := self._edge(self.homes.at(address), record_id)):
            return {}
        ends = {
            end: {"uuid": getattr(edge, f"{end}_uuid")} for end in ("source_node", "target_node")
        }
        times = {name: at for name in _TIMES if (at := getattr(edge, name))}
        return {"edge": {"fact_name": edge.name, **ends, **times}}

    def write(
        self, address: str, record_id: str, value: Any, options: dict[str, Any]
    ) -> str | None:
        if not (home := self.homes.at(address) or self._new_home(address, options)):
            raise LookupError("Zep no longer has this user or graph.")
        if options.get("input"):
            self._submit(address, home, record_id, value, options)
            return None
        said: dict[str, Any] = {"fact": value} if isinstance(value, str) else value
        if edge := self._edge(home, record_id):
            # Zep merges attributes, and removes those that are null.
            attributes = dict.fromkeys(edge.attributes or {}) | said.get("attributes", {})
            update = self.client.graph.edge.update
            update(home.graph, record_id, fact=said["fact"], attributes=attributes)
            return None
        note = EdgeNodeRef(name="Note")  # a text that never was a fact has no nodes to join
        shape = options.get(
            "edge", {"fact_name": "NOTES", "source_node": note, "target_node": note}
        )
        edges = [EdgeInput(**shape, **said)]
        added = self.client.graph.edge.add(home.graph, edges=edges, deduplicate=False)
        finish(self.client, [added.task])
        return added.edges[0].uuid_ if added.edges else None

    def delete(self, address: str, record_id: str) -> None:
        self.delete_all([(address, record_id)])

    def delete_all(self, places: Sequence[Where]) -> None:
        home_at, delete = cache(self.homes.at), self.client.graph.edge.delete
        there = [(home.graph, id_) for address, id_ in places if (home := home_at(address))]
        finish(self.client, (_started(delete, *uuids) for uuids in there))

    def side_rows(self, address: str) -> Iterator[Found]:
        graph = self.client.graph
        if not (home := self.homes.at(address)):
            if fetched(graph.get, uuid := self._leaving.get(address, "")):
                yield Found(address, uuid, table="graphs")
            else:
                self._leaving.pop(address, None)
            return
        yield Found(address, home.graph, table="graphs")
        if user := home.user:
            yield Found(address, home.user_uuid, user.json(exclude_none=True), "users")
        for table, lister, text in (
            ("episodes", graph.episode.list, attrgetter("content")),
            ("nodes", graph.node.list, lambda node: f"{node.name}: {node.summary or ''}"),
            ("observations", graph.observation.list, attrgetter("summary")),
            ("thread summaries", graph.thread_summary.list, attrgetter("summary")),
        ):
            for item in lister(home.graph, page_size=PAGE):
                yield Found(address, item.uuid_ or "", text(item) or "", table)
        for thread in self._threads(home):
            yield Found(address, uuid := thread.uuid_ or "", table="threads")
            for message in self.client.thread.list_messages(uuid, page_size=PAGE):
                yield Found(address, message.uuid_ or "", message.content or "", "messages")

    def wipe(self, address: str) -> None:
        """The user goes last, because nothing of theirs can be found without them."""
        client = self.client
        if not (home := self.homes.at(address)):
            finish(client, [_started(client.graph.delete, self._leaving.get(address, ""))])
            return
        threads = [thread.uuid_ or "" for thread in self._threads(home)]
        finish(client, (_started(client.thread.delete, uuid) for uuid in threads))
        episodes = [e.uuid_ or "" for e in client.graph.episode.list(home.graph, page_size=PAGE)]
        finish(client, (_started(client.graph.episode.delete, home.graph, e) for e in episodes))
        if home.user:
            self._leaving[address] = home.graph
            finish(client, [_started(client.user.delete, home.user_uuid)])
        else:
            finish(client, [_started(client.graph.delete, home.graph)])

    def close(self) -> None:
        self._close()

    def _edge(self, home: Home | None, uuid: str) -> Edge | None:
        return fetched(self.client.graph.edge.get, home.graph, uuid) if home else None

    def _threads(self, home: Home) -> list[Thread]:
        """Without a user, the listing is of everyone's."""
        if not (uuid := home.user_uuid):
            return []
        threads = self.client.thread.list(user_uuid=uuid, page_size=PAGE)
        return [thread for thread in threads if thread.user_uuid == uuid]

    def _new_home(self, address: str, options: dict[str, Any]) -> Home | None:
        """Not for a held input or a quarantined fact, which must not bring a deleted user back."""
        if options or not (user_id := Place.at(address).user):
            return None
        user = self.client.user.create(user_id=user_id)
        return Home(user.graph_uuid or "", user)

    def _submit(
        self, address: str, home: Home, held_as: str, value: Any, options: dict[str, Any]
    ) -> None:
        call, (target, *within) = options["call"], options["uuids"]
        theirs = {home.graph, home.user_uuid, *(thread.uuid_ for thread in self._threads(home))}
        if call not in INPUTS or target not in theirs or not all(map(is_uuid, options["uuids"])):
            raise LookupError(f"What this input was for is not at {address}.")
        # An earlier try may have succeeded, and Zep knows a repeat by this key.
        once = {"idempotency_key": str(UUID(hash_of([held_as, value])[:32], version=4))}
        attrgetter(call)(self.client)(target, *within, **options["arguments"] | value | once)


def _started(delete: Callable[..., Any], *uuids: str) -> Task | None:
    answer = fetched(delete, *uuids)
    return answer.task if answer else None
