"""A Chroma collection of Mem0's."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from chromadb.errors import NotFoundError

from memoryadmin_sdk.adapters.chroma.storage import Storage
from memoryadmin_sdk.adapters.mem0 import vectors
from memoryadmin_sdk.adapters.mem0.payloads import Point

MAX_PAGE = 250  # Chroma Cloud refuses more than 300


class ChromaCollection(vectors.Collection):
    title = "Chroma"

    def __init__(self, driver: Any, name: str) -> None:
        self._client, self._name = driver.client, name
        self._is_optional = name != driver.collection_name
        self._storage = Storage.of(self._client)
        self.keeps = self._storage.keeps

    def matching(self, ids: dict[str, str]) -> Iterator[Point]:
        conditions = [{name: {"$eq": value}} for name, value in ids.items()]
        where = {"$and": conditions} if len(conditions) > 1 else next(iter(conditions), None)
        limit = min(vectors.PAGE, MAX_PAGE)
        for offset in count(0, limit):
            yield from (page := self._get(where=where, limit=limit, offset=offset))
            if len(page) < limit:
                return

    def probe(self) -> None:
        self._get(limit=1)

    def get(self, point_id: str) -> Point | None:
        return next(iter(self._get(ids=[point_id])), None)

    def delete(self, point_id: str) -> None:
        self._opened().delete(ids=[point_id])

    def relink(self, entity: Point, links: list[str]) -> None:
        self._opened().update(ids=[entity.id], metadatas=[{"linked_memory_ids": links}])

    def purge(self) -> str:
        return "" if self._is_optional else self._storage.purge()  # once for both collections

    def _opened(self) -> Any:
        return self._client.get_collection(self._name, embedding_function=None)

    def _get(self, **query: Any) -> list[Point]:
        try:
            found = self._opened().get(**query, include=["metadatas"])
        except NotFoundError:
            if self._is_optional:
                return []
            raise
        pairs = zip(found["ids"], found["metadatas"], strict=True)
        return [Point(point_id, payload or {}) for point_id, payload in pairs]
