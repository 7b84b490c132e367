"""What the wrappers of vector stores do around a write, a delete and a read."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.intercepting import Pace, Steps
from memoryadmin_sdk.adapters.points import PAGE, Collection, Point, PointAdapter, value_at
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.governor import Governor
from memoryadmin_sdk.writes import Write

Scores = dict[str, float | None]  # by id


class PointHooks:
    def __init__(self, governor: Governor[PointAdapter], pace: Pace, points: Collection) -> None:
        self._governor, self._adapter, self._pace = governor, governor.adapter, pace
        self._points = points

    def aside(self, blocking: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._adapter.points.loop.note()
        return self._pace.aside(blocking, *args, **kwargs)

    def stored(self, ids: Iterable[str], *, with_vectors: bool = False) -> dict[str, Point]:
        unique, get = list(dict.fromkeys(ids)), self._points.get
        pages = (unique[start : start + PAGE] for start in range(0, len(unique), PAGE))
        return {p.id: p for page in pages for p in get(page, with_vectors=with_vectors)}

    def changes(self, old: Point, new: Point) -> bool:
        """Whether the text or the owner differs."""
        return self._adapter.record_of(old)[:3] != self._adapter.record_of(new)[:3]

    def write(
        self, points: Sequence[Point], old: dict[str, Point], send: Callable[[set[str]], Any]
    ) -> Steps:
        """`send` makes the application's call without the ids that the gate withheld."""
        key = self._adapter.keys.text_key
        for point in points:
            if value_at(point.payload, key) is None:
                raise ValueError(
                    f"The record “{point.id}” has no text under “{key}”, so it cannot be reviewed. "
                    "If its text is under another key, give govern() that `text_key`."
                )
        writes = yield self.aside(lambda: [self._propose(p, old.get(p.id)) for p in points])
        with ExitStack() as spans:
            for write in filter(None, writes):
                if (earlier := write.value["options"]["from"]) != write.address:
                    spans.enter_context(self._governor.deleting(earlier, write.record_id))
                spans.enter_context(self._governor.writing(write))
            return (yield send({p.id for p, w in zip(points, writes, strict=True) if not w}))

    def delete(self, points: Iterable[Point], send: Callable[[], Any]) -> Steps:
        with ExitStack() as spans:
            for record in map(self._adapter.record_of, points):
                spans.enter_context(self._governor.deleting(record.address, record.id))
            return (yield send())

    def read(
        self, send: Callable[[], Any], hits_of: Callable[[Any], Scores], query: str | None = None
    ) -> Steps:
        """Returns the store's answer, and the ids in it whose use is restricted."""
        with self._governor.searching(self._adapter.address_at({}), query) as used:
            scores = hits_of(answer := (yield send()))
            # The application may have asked for only part of each payload.
            found = yield self.aside(self.stored, scores)
            records: list[Record] = [
                self._adapter.record_of(found[id_])._replace(score=score)
                for id_, score in scores.items()
                if id_ in found
            ]
            used += [record for record in records if not self._governor.hides(record.address)]
        return answer, scores.keys() - {record.id for record in used}

    def _propose(self, point: Point, old: Point | None) -> Write | None:
        new, was = self._adapter.record_of(point), old and self._adapter.record_of(old)
        options = {"payload": point.payload, "vector": point.vector, "from": (was or new).address}
        if old and was:  # which may change again before this is approved
            options["changes"] = [*self._adapter.changes_between(old.payload, point.payload)]
            options["base_hash"] = hash_of(was.value)
            if point.vector is old.vector:  # only the payload was given
                del options["vector"]
        replaces = was.value if was and was.address == new.address else None
        return self._governor.propose(
            new.address, new.value, record_id=new.id, replaces=replaces, options=options
        )
