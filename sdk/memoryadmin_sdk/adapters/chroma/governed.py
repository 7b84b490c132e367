"""The wrapper of a Chroma collection. `connect` needs no Chroma, so only a write imports it."""

import inspect
from functools import partial
from itertools import islice
from typing import Any

from memoryadmin_sdk.adapters.chroma import DOCUMENT
from memoryadmin_sdk.adapters.chroma.collection import Connected, InProcess, points_in
from memoryadmin_sdk.adapters.embeddings import Embed
from memoryadmin_sdk.adapters.intercepting import Intercepted, Method, Pace, Steps, bare
from memoryadmin_sdk.adapters.point_hooks import PointHooks, Scores
from memoryadmin_sdk.adapters.points import Keys, Point, PointAdapter, connected
from memoryadmin_sdk.governor import Setup

_COLUMNS = "ids", "embeddings", "documents", "uris", "data", "metadatas", "distances", "scores"


def wrap(collection: Any, setup: Setup, *, embed: Embed | None = None, **keys: str) -> Any:
    collection = bare(collection)
    points, named = InProcess(collection), Keys(**{"text_key": DOCUMENT} | keys)
    adapter = PointAdapter(points, named, setup.name, setup.ownership, embed)
    governor = setup.governor(collection.id, lambda: adapter, anew=True)
    pace = Pace(inspect.iscoroutinefunction(collection.get))
    hooks = _Hooks(PointHooks(governor, pace, points), points)
    writes = {name: partial(hooks.write, name) for name in ("add", "update", "upsert")}
    reads = dict.fromkeys(("get", "peek", "query", "search"), hooks.read)
    return Intercepted(collection, {**writes, **reads, "delete": hooks.delete}, pace)


def connect(settings: dict[str, str], name: str) -> PointAdapter:
    return connected(Connected(settings), settings, name)


class _Hooks:
    def __init__(self, hooks: PointHooks, points: InProcess) -> None:
        self._hooks, self._points = hooks, points

    def write(self, name: str, method: Method, /, *args: Any, **kwargs: Any) -> Steps:
        from chromadb.api.types import normalize_insert_record_set, validate_insert_record_set

        call: dict[str, Any] = {"embeddings": None} | _named(method, args, kwargs)
        columns: Any = normalize_insert_record_set(**call)
        validate_insert_record_set(columns)
        old = yield self._hooks.aside(self._hooks.stored, columns["ids"], with_vectors=True)
        # Chroma ignores an `add` of an id that it has, and an `update` of one that it lacks.
        given = [
            point
            for point in points_in(columns)
            if name == "upsert" or (point.id in old) == (name == "update")
        ]
        changed = [
            merged
            for point, merged in ((point, _merged(old.get(point.id), point)) for point in given)
            if DOCUMENT in point.payload
            or point.id not in old
            or self._hooks.changes(old[point.id], merged)
        ]

        def send(withheld: set[str]) -> Any:
            allowed = {point.id for point in given} - withheld
            kept = [at for at, id_ in enumerate(columns["ids"]) if id_ in allowed]
            rest = {k: [v[at] for at in kept] for k, v in columns.items() if v is not None}
            return method(**rest) if kept else None

        return (yield from self._hooks.write(changed, old, send))

    def delete(self, method: Method, /, *args: Any, **kwargs: Any) -> Steps:
        query = _named(method, args, kwargs)
        limit = query.pop("limit", None)
        if not any(query.values()):  # which Chroma refuses
            return (yield method(*args, **kwargs))
        found = yield self._hooks.aside(lambda: [*islice(self._points.matching(**query), limit)])
        if limit is not None and found:  # or Chroma might choose others
            args, kwargs = (), {"ids": [point.id for point in found]}
        return (yield from self._hooks.delete(found, lambda: method(*args, **kwargs)))

    def read(self, method: Method, /, *args: Any, **kwargs: Any) -> Steps:
        texts = _named(method, args, kwargs).get("query_texts")
        query = "\n".join(texts) if isinstance(texts, list) else texts
        answer, hidden = yield from self._hooks.read(
            lambda: method(*args, **kwargs), _ids_in, query
        )
        if hidden:
            answer.update(_without(hidden, answer))
        return answer


def _named(method: Method, args: Any, kwargs: Any) -> dict[str, Any]:
    return dict(inspect.signature(method).bind(*args, **kwargs).arguments)


def _merged(old: Point | None, given: Point) -> Point:
    payload = (old.payload if old else {}) | given.payload
    keeps_vector = old and not (given.vector or DOCUMENT in given.payload)
    vector = old.vector if old and keeps_vector else given.vector
    return Point(given.id, {k: v for k, v in payload.items() if v is not None}, vector)


def _ids_in(answer: Any) -> Scores:
    """A query has one list for each of its texts. A distance is not a score."""
    lists = (ids if isinstance(ids, list) else [ids] for ids in answer["ids"])
    return {id_: None for ids in lists for id_ in ids}


def _without(hidden: set[str], answer: Any) -> dict[str, Any]:
    def kept(ids: list[Any], column: Any) -> Any:
        if column is None:
            return None
        pairs = zip(ids, column, strict=True)
        if ids and isinstance(ids[0], list):
            return [kept(*pair) for pair in pairs]
        return [item for id_, item in pairs if id_ not in hidden]

    return {name: kept(answer["ids"], answer[name]) for name in _COLUMNS if name in answer}
