"""The wrapper of a Qdrant client. Calls about other collections pass through untouched."""

import inspect
import uuid
from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from functools import partial
from itertools import repeat
from typing import Any

from qdrant_client import AsyncQdrantClient, models
from qdrant_client.http.exceptions import UnexpectedResponse
from qdrant_client.local.json_path_parser import parse_json_path
from qdrant_client.local.payload_value_setter import delete_value_by_key, set_value_by_key

from memoryadmin_sdk.adapters.embeddings import Embed, plain
from memoryadmin_sdk.adapters.intercepting import Hook, Intercepted, Method, Pace, Steps
from memoryadmin_sdk.adapters.point_hooks import PointHooks
from memoryadmin_sdk.adapters.points import Keys, Payload, Point, PointAdapter, connected
from memoryadmin_sdk.adapters.qdrant.clients import client_for
from memoryadmin_sdk.adapters.qdrant.collection import QdrantCollection
from memoryadmin_sdk.governor import Setup

Call = dict[str, Any]  # the application's arguments, by name

_READS = ("query_points", "query_batch_points", "query_points_groups", "retrieve", "scroll")
_PAYLOAD_EDITS = ("set_payload", "overwrite_payload", "delete_payload", "clear_payload")
_NOTHING_SENT = models.UpdateResult(operation_id=None, status=models.UpdateStatus.COMPLETED)


def wrap(
    client: Any, setup: Setup, *, collection: str = "", embed: Embed | None = None, **keys: str
) -> Any:
    if not collection:
        raise ValueError('Name the collection that holds memory, such as collection="memories".')
    points, named = (
        QdrantCollection(inspect.unwrap(client), collection),
        Keys(**{"text_key": "text"} | keys),
    )
    adapter = PointAdapter(points, named, setup.name, setup.ownership, embed)
    governor = setup.governor((adapter.copy, collection), lambda: adapter, anew=True)
    pace, blocking = Pace(isinstance(client, AsyncQdrantClient)), Pace(False)
    hooks = _Hooks(PointHooks(governor, pace, points), points)
    table: dict[str, Hook] = {
        "upsert": hooks.upsert,
        "delete": hooks.delete,
        **dict.fromkeys(("delete_collection", "recreate_collection"), hooks.drop),
        "batch_update_points": hooks.batch,
        **dict.fromkeys(_READS, hooks.read),
        **{name: partial(hooks.edit_payload, name) for name in _PAYLOAD_EDITS},
    }

    def upload(hook: Hook, method: Method, call: Call) -> Steps:
        with closing(points.blocking()) as own:
            return (yield from hook(_Hooks(PointHooks(governor, blocking, own), own), method, call))

    # These two block, even on an async client.
    loads: dict[str, Hook] = {
        "upload_points": partial(upload, _Hooks.upsert),
        "upload_collection": partial(upload, _Hooks.upload_collection),
    }
    inner = Intercepted(client, {name: hooks.only_ours(h) for name, h in loads.items()}, blocking)
    return Intercepted(inner, {name: hooks.only_ours(hook) for name, hook in table.items()}, pace)


def connect(settings: dict[str, str], name: str) -> PointAdapter:
    points = QdrantCollection(client_for(settings), settings["collection"], is_ours=True)
    try:
        return connected(points, settings, name)
    except UnexpectedResponse as error:
        if error.status_code != 404:
            raise
        raise ValueError(f"The server has no collection “{points.name}”.") from None


class _Hooks:
    def __init__(self, hooks: PointHooks, points: QdrantCollection) -> None:
        self._hooks, self._points = hooks, points

    def only_ours(self, hook: Hook) -> Hook:
        def steps(method: Method, /, *args: Any, **kwargs: Any) -> Steps:
            call = dict(zip(inspect.signature(method).parameters, args, strict=False)) | kwargs
            if call.get("collection_name") != self._points.name:
                return (yield method(*args, **kwargs))
            return (yield from hook(method, call))

        return steps

    def upsert(self, method: Method, call: Call) -> Steps:
        given = _structs(call["points"])
        return (yield from self._write(given, call, lambda k: method(**call | {"points": k})))

    def upload_collection(self, method: Method, call: Call) -> Steps:
        ids = iter(lambda: str(uuid.uuid4()), None) if call.get("ids") is None else call["ids"]
        given = _zipped(ids, call["vectors"], call.get("payload"))

        def send(kept: list[models.PointStruct]) -> Any:
            ids, vectors, payload = zip(*((p.id, p.vector, p.payload) for p in kept), strict=True)
            return method(**call | {"ids": ids, "vectors": vectors, "payload": payload})

        return (yield from self._write(given, call, send))

    def edit_payload(self, name: str, method: Method, call: Call) -> Steps:
        selector = "points" if "points" in call else "points_selector"
        old = yield self._hooks.aside(self._selected, call[selector], with_vectors=True)
        new = (p._replace(payload=_edited(name, p.payload, call)) for p in old.values())
        changed = [point for point in new if self._hooks.changes(old[point.id], point)]

        def send(withheld: set[str]) -> Any:
            if not withheld:
                return method(**call)
            ids = [self._points.native_id(id_) for id_ in old if id_ not in withheld]
            return method(**call | {selector: ids}) if ids else _NOTHING_SENT

        return (yield from self._hooks.write(changed, old, send))

    def delete(self, method: Method, call: Call) -> Steps:
        found = yield self._hooks.aside(self._selected, call["points_selector"])
        return (yield from self._hooks.delete(found.values(), lambda: method(**call)))

    def drop(self, method: Method, call: Call) -> Steps:
        points = self._points
        found = yield self._hooks.aside(lambda: [*points.scan()] if points.exists() else [])
        return (yield from self._hooks.delete(found, lambda: method(**call)))

    def batch(self, method: Method, call: Call) -> Steps:
        harmless = models.UpdateVectorsOperation, models.DeleteVectorsOperation
        if not all(isinstance(operation, harmless) for operation in call["update_operations"]):
            raise ValueError(
                "On a governed collection, batch_update_points may change only vectors. "
                "Call upsert, set_payload or delete instead."
            )
        return (yield method(**call))

    def read(self, method: Method, call: Call) -> Steps:
        def scores(answer: Any) -> dict[str, float | None]:
            hits = (hit for hits in _lists_in(answer) for hit in hits)
            return {str(hit.id): getattr(hit, "score", None) for hit in hits}

        query = getattr(call.get("query"), "text", None)
        answer, hidden = yield from self._hooks.read(lambda: method(**call), scores, query)
        for hits in _lists_in(answer):
            hits[:] = [hit for hit in hits if str(hit.id) not in hidden]
        if isinstance(answer, models.GroupsResult):
            answer.groups = [group for group in answer.groups if group.hits]
        return answer

    def _write(self, given: list[models.PointStruct], call: Call, send: Method) -> Steps:
        # Qdrant keeps the last point of each id, so only that one is judged and sent.
        given = [*{self._points.id_of(struct.id): struct for struct in given}.values()]
        points = [self._points.point_of(struct) for struct in given]
        old = yield self._hooks.aside(self._hooks.stored, [point.id for point in points])
        replaceable = set() if call.get("update_mode") == "insert_only" else set(old)
        if replaceable and call.get("update_filter"):
            ours = models.HasIdCondition(has_id=[*map(self._points.native_id, old)])
            only = models.Filter(must=[call["update_filter"], ours])
            replaceable = set((yield self._hooks.aside(self._selected, only)))
        may_insert = call.get("update_mode") != "update_only"
        written = [p for p in points if (p.id in replaceable if p.id in old else may_insert)]

        def send_allowed(withheld: set[str]) -> Any:
            allowed = {point.id for point in written} - withheld
            kept = [struct for struct in given if self._points.id_of(struct.id) in allowed]
            return send(kept) if kept else _NOTHING_SENT

        return (yield from self._hooks.write(written, old, send_allowed))

    def _selected(self, selector: Any, *, with_vectors: bool = False) -> dict[str, Point]:
        if isinstance(selector, models.FilterSelector | models.Filter):
            only = getattr(selector, "filter", selector)
            return {p.id: p for p in self._points.matching(only, with_vectors=with_vectors)}
        ids = selector.points if isinstance(selector, models.PointIdsList) else selector
        return self._hooks.stored(map(self._points.id_of, ids), with_vectors=with_vectors)


def _structs(points: Any) -> list[models.PointStruct]:
    if isinstance(points, models.Batch):
        return _zipped(points.ids, points.vectors, points.payloads)
    given = list(points)
    if not all(isinstance(point, models.PointStruct) for point in given):
        given = [models.PointStruct.model_validate(p, from_attributes=True) for p in given]
    return given


def _zipped(ids: Any, vectors: Any, payloads: Any) -> list[models.PointStruct]:
    if isinstance(vectors, dict):  # each name has a vector for each point
        rows = zip(*vectors.values(), strict=True)
        vectors = [dict(zip(vectors, row, strict=True)) for row in rows]
    return [
        models.PointStruct(id=plain(id_), vector=plain(vector), payload=payload)
        for id_, vector, payload in zip(ids, vectors, payloads or repeat(None), strict=False)
    ]


def _edited(method: str, payload: Payload, call: Call) -> Payload:
    if method in ("overwrite_payload", "clear_payload"):
        return dict(call.get("payload", {}))
    payload = deepcopy(payload)
    if method == "delete_payload":
        for key in call["keys"]:
            delete_value_by_key(payload, parse_json_path(key))
    elif call.get("key"):
        set_value_by_key(payload, parse_json_path(call["key"]), call["payload"])
    else:
        payload |= call["payload"]
    return payload


def _lists_in(answer: Any) -> Iterator[list[Any]]:
    """Each list of points in the answer to a read."""
    if isinstance(answer, tuple):
        yield answer[0]
    elif isinstance(answer, models.GroupsResult):
        yield from (group.hits for group in answer.groups)
    elif not isinstance(answer, list):
        yield answer.points
    elif answer and hasattr(answer[0], "points"):
        yield from (each.points for each in answer)
    else:
        yield answer
