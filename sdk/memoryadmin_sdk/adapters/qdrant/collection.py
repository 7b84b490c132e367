import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from qdrant_client import AsyncQdrantClient, QdrantClient, models

from memoryadmin_sdk import files
from memoryadmin_sdk.adapters import points
from memoryadmin_sdk.adapters.points import Point
from memoryadmin_sdk.adapters.qdrant import QDRANT, clients


class QdrantCollection(points.Collection):
    """The client may be async."""

    system, is_nested = QDRANT, True

    def __init__(self, client: Any, name: str, *, is_ours: bool = False) -> None:
        super().__init__()
        self._client, self.name, self._is_ours = client, name, is_ours
        clients.make_thread_safe(client)
        if folder := clients.folder_of(client):
            is_on_disk = folder != ":memory:"
            self.copy = files.copy_at(folder) if is_on_disk else files.copy_in_memory(client)

    def blocking(self) -> "QdrantCollection":
        """To be closed. An async client's connections serve only the loop that opened them."""
        if clients.folder_of(self._client) or not isinstance(self._client, AsyncQdrantClient):
            return self
        options: dict[str, Any] = self._client.init_options | {"check_compatibility": False}
        return QdrantCollection(QdrantClient(**options), self.name, is_ours=True)

    def exists(self) -> bool:
        return bool(self._call("collection_exists"))

    def scan(self, key: str = "", values: Sequence[str | int] = ()) -> Iterator[Point]:
        either: list[models.Condition] = [
            models.FieldCondition(key=key, match=models.MatchValue(value=value)) for value in values
        ]
        return self.matching(models.Filter(should=either) if key else None)

    def matching(self, only: Any, *, with_vectors: bool = False) -> Iterator[Point]:
        offset = None
        while True:
            page, offset = self._call(
                "scroll", only, limit=points.PAGE, offset=offset, with_vectors=with_vectors
            )
            yield from map(self.point_of, page)
            if offset is None:
                return

    def get(self, ids: Sequence[str], *, with_vectors: bool = False) -> list[Point]:
        rows = self._call("retrieve", [*map(self.native_id, ids)], with_vectors=with_vectors)
        return [self.point_of(row) for row in rows]

    def put(self, point: Point) -> str:
        id_ = self.native_id(point.id)
        whole = models.PointStruct(id=id_, vector=point.vector, payload=point.payload)
        self._call("upsert", [whole])
        return str(id_)

    def delete(self, ids: Sequence[str]) -> None:
        self._call("delete", models.PointIdsList(points=[*map(self.native_id, ids)]))

    def vector_without_embed(self, original: Point | None) -> Any:
        return {}

    def purge(self) -> str:
        return clients.purge(self._client, self._unaliased_name())

    def close(self) -> None:
        if self._is_ours:
            self._client.close()

    def point_of(self, row: Any) -> Point:
        plain = row.model_dump(mode="json", include={"payload", "vector"})
        return Point(self.id_of(row.id), plain["payload"] or {}, plain["vector"])

    def id_of(self, given: object) -> str:
        return str(self.native_id(str(given)))

    def native_id(self, record_id: str) -> Any:
        """Qdrant takes only a number or a UUID, so any other id stands for a UUID made from it."""
        if record_id.isdecimal() and len(record_id) <= 20 and int(record_id) < 2**64:
            return int(record_id)
        try:
            canonical = str(uuid.UUID(record_id))
        except ValueError:
            return str(uuid.uuid5(uuid.NAMESPACE_OID, record_id))
        # A server answers in one spelling. An embedded Qdrant keeps the one that it was given.
        return record_id if clients.folder_of(self._client) else canonical

    def _unaliased_name(self) -> str:
        aliases: dict[str, str] = getattr(self._client._client, "aliases", {})  # if embedded
        return aliases.get(self.name, self.name)

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        return self.loop.result(getattr(self._client, method)(self.name, *args, **kwargs))
