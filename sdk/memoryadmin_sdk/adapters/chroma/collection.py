"""A point's payload is the record's metadata, with its document and its URI."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx

from memoryadmin_sdk import files
from memoryadmin_sdk.adapters import points
from memoryadmin_sdk.adapters.chroma import CHROMA, DOCUMENT
from memoryadmin_sdk.adapters.chroma.storage import Storage
from memoryadmin_sdk.adapters.embeddings import NO_EMBEDDER, plain
from memoryadmin_sdk.adapters.points import Payload, Point

URI = "#uri"
TIMEOUT_SECONDS = 30
DEFAULT_DIMENSIONS = 384  # of the model that Chroma downloads if a collection names none


class ChromaCollection(points.Collection):
    system = CHROMA

    def __init__(self, storage: Storage) -> None:
        super().__init__()
        self._storage, self.keeps = storage, storage.keeps

    @abstractmethod
    def call(self, method: str, **arguments: Any) -> Any: ...

    def scan(self, key: str = "", values: Sequence[str | int] = ()) -> Iterator[Point]:
        # A key may hold a list, which only `$contains` matches.
        either = [{key: {test: value}} for value in values for test in ("$eq", "$contains")]
        return self.matching(where={"$or": either} if key else None)

    def matching(self, **query: Any) -> Iterator[Point]:
        for offset in count(0, points.PAGE):
            yield from (page := self._get(**query, limit=points.PAGE, offset=offset))
            if len(page) < points.PAGE:
                return

    def get(self, ids: Sequence[str], *, with_vectors: bool = False) -> list[Point]:
        return self._get(with_vectors=with_vectors, ids=list(ids)) if ids else []

    def put(self, point: Point) -> str:
        # Chroma merges metadata, and deletes each key that is set to None.
        stale = {key: None for old in self.get([point.id]) for key in old.payload}
        metadata = stale | point.payload
        document, uri = metadata.pop(DOCUMENT, None), metadata.pop(URI, None)
        self.call(
            "upsert",
            ids=[point.id],
            embeddings=[point.vector] if point.vector else None,
            metadatas=[metadata] if metadata else None,
            documents=None if document is None else [document],
            uris=None if uri is None else [uri],
        )
        return point.id

    def delete(self, ids: Sequence[str]) -> None:
        self.call("delete", ids=list(ids))

    def purge(self) -> str:
        return self._storage.purge()

    def _get(self, *, with_vectors: bool = False, **query: Any) -> list[Point]:
        include = ["metadatas", "documents", "uris", *["embeddings"] * with_vectors]
        return points_in(self.call("get", **query, include=include))


class InProcess(ChromaCollection):
    """The application's own collection, which may be async."""

    def __init__(self, collection: Any) -> None:
        super().__init__(storage := Storage.of(collection._client))
        self._collection = collection
        if storage.folder:
            self.copy = files.copy_at(storage.folder)
        elif not storage.is_server:
            self.copy = files.copy_in_memory(collection._client)

    def call(self, method: str, **arguments: Any) -> Any:
        return self.loop.result(getattr(self._collection, method)(**arguments))

    def vector_without_embed(self, original: Point | None) -> None:
        """None leaves it to the collection's function, if that is what made the old vector."""
        if original and original.vector and not self._has_embedded(original):
            raise ValueError(NO_EMBEDDER)

    def _has_embedded(self, point: Point) -> bool:
        named = self._collection.configuration_json.get("embedding_function") or {}
        given = type(self._collection._embedding_function).__name__
        is_default = given in ("NoneType", "DefaultEmbeddingFunction")
        is_default &= named.get("name") in (None, "default")
        may_be_default = given != "NoneType" and len(point.vector) == DEFAULT_DIMENSIONS
        if DOCUMENT not in point.payload or (is_default and not may_be_default):
            return False
        [again] = plain(self._collection._embed([point.payload[DOCUMENT]]))
        return len(again) == len(point.vector) and _cosine(again, point.vector) > 0.99


class Connected(ChromaCollection):
    """Over Chroma's HTTP API. Its client would take settings from this machine's environment,
    and run whichever embedding function the server names, with this machine's keys."""

    def __init__(self, settings: dict[str, str]) -> None:
        super().__init__(Storage(is_server=True))
        tenant, database, self._name = (
            quote(settings[name], safe="") for name in ("chroma_tenant", "database", "collection")
        )
        root = f"{settings['url'].rstrip('/')}/api/v2/tenants/{tenant}/databases/{database}"
        headers = {"X-Chroma-Token": settings["api_key"]} if settings["api_key"] else {}
        self._http = httpx.Client(
            base_url=f"{root}/collections/",
            headers=headers,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )
        self._id = ""

    def call(self, method: str, **arguments: Any) -> Any:
        self._id = self._id or quote(self._ask("GET", self._name)["id"], safe="")
        return self._ask("POST", f"{self._id}/{method}", json=arguments)

    def vector_without_embed(self, original: Point | None) -> list[float]:
        """Only the contract's throwaway records have no original. Any vector does for those."""
        if original or not (dimensions := self._ask("GET", self._name).get("dimension")):
            raise ValueError(NO_EMBEDDER)
        return [1.0] * int(dimensions)

    def close(self) -> None:
        self._http.close()

    def _ask(self, method: str, path: str, **body: Any) -> Any:
        answer = self._http.request(method, path, **body)
        if not answer.is_success:
            raise ValueError(f"Chroma answered {answer.status_code}: {answer.text[:300]}")
        return answer.json()


def points_in(columns: Any) -> list[Point]:
    """From Chroma's form, which has a list for each column."""
    names = "metadatas", "documents", "uris", "embeddings"
    given = (columns.get(name) for name in names)
    lists = [[None] * len(columns["ids"]) if each is None else each for each in given]
    return [
        Point(id_, _payload(metadata, document, uri), plain(vector))
        for id_, metadata, document, uri, vector in zip(columns["ids"], *lists, strict=True)
    ]


def _payload(metadata: Payload | None, document: str | None, uri: str | None) -> Payload:
    own = {key: value for key, value in ((DOCUMENT, document), (URI, uri)) if value is not None}
    items = (metadata or {}).items()  # a sparse vector is an object
    return {k: v.to_dict() if hasattr(v, "to_dict") else v for k, v in items} | own


def _cosine(one: list[float], other: list[float]) -> float:
    lengths = math.hypot(*one) * math.hypot(*other)
    return sum(a * b for a, b in zip(one, other, strict=True)) / lengths if lengths else 0
