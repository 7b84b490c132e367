"""One collection of a vector store. Mem0's own `get_all` stops at 20, and cannot list users."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from qdrant_client import QdrantClient, models

from memoryadmin_sdk.adapters.mem0.payloads import Point
from memoryadmin_sdk.adapters.mem0.scopes import ids_of, is_uuid
from memoryadmin_sdk.adapters.qdrant import clients

PAGE = 500


class Collection(ABC):
    """Each call raises if the store fails."""

    title: str
    lag: float = 0
    keeps = ""  # a copy that is known to outlast a delete, as a sentence

    @abstractmethod
    def probe(self) -> None: ...

    @abstractmethod
    def matching(self, ids: dict[str, str]) -> Iterator[Point]:
        """At least those with these ids. A store may take `*` for anything, or ignore case."""

    @abstractmethod
    def get(self, point_id: str) -> Point | None: ...

    @abstractmethod
    def delete(self, point_id: str) -> None: ...

    @abstractmethod
    def relink(self, entity: Point, links: list[str]) -> None: ...

    def gap(self, ids: dict[str, str]) -> str:
        """Why `matching` may leave out some with these ids, if it may."""
        return ""

    def purge(self) -> str:
        """A sentence for the receipt."""
        return f"The files of the vector store ({self.title}) were not rewritten or searched."

    def vector_of(self, point_id: str) -> Any:
        """As JSON, if the store hands it out."""
        return None

    def at(self, address: str) -> list[Point]:
        return [point for point in self.matching(ids_of(address)) if point.address == address]


Collections = tuple[Collection, Collection]  # of the memories, and of their entities


class QdrantCollection(Collection):
    """Mem0 makes the entities' collection on first use, so that one is `optional`."""

    title = "Qdrant"

    def __init__(self, client: QdrantClient, name: str, *, optional: bool = False) -> None:
        self._client, self._name, self._optional = client, name, optional

    @property
    def folder(self) -> str | None:
        return clients.folder_of(self._client)

    def matching(self, ids: dict[str, str]) -> Iterator[Point]:
        if self._optional and not self._client.collection_exists(self._name):
            return
        conditions: list[models.Condition] = [
            models.FieldCondition(key=name, match=models.MatchValue(value=value))
            for name, value in ids.items()
        ]
        only, offset = models.Filter(must=conditions) if ids else None, None
        while True:
            page, offset = self._client.scroll(self._name, only, limit=PAGE, offset=offset)
            yield from (Point(str(row.id), row.payload or {}) for row in page)
            if offset is None:
                return

    def probe(self) -> None:
        self._client.scroll(self._name, limit=1, with_payload=False)

    def get(self, point_id: str) -> Point | None:
        rows = self._client.retrieve(self._name, [point_id]) if is_uuid(point_id) else []
        return Point(point_id, rows[0].payload or {}) if rows else None

    def delete(self, point_id: str) -> None:
        self._client.delete(self._name, models.PointIdsList(points=[point_id]))

    def relink(self, entity: Point, links: list[str]) -> None:
        self._client.set_payload(self._name, {"linked_memory_ids": links}, [entity.id])

    def vector_of(self, point_id: str) -> Any:
        rows = self._client.retrieve(self._name, [point_id], with_vectors=True)
        return rows[0].model_dump(mode="json")["vector"] if rows else None

    def put(self, point: Point, vector: Any) -> None:
        whole = models.PointStruct(id=point.id, vector=vector, payload=point.payload)
        self._client.upsert(self._name, [whole])

    def purge(self) -> str:
        return clients.purge(self._client, self._name)


def qdrant_collections(
    client: QdrantClient, name: str
) -> tuple[QdrantCollection, QdrantCollection]:
    """Of the memories, and of their entities."""
    memories = QdrantCollection(client, name)
    clients.make_thread_safe(client)
    return memories, QdrantCollection(client, f"{name}_entities", optional=True)
