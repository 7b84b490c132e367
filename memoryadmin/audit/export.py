from collections.abc import Iterator, Mapping
from datetime import UTC

import orjson
from django.db.models import QuerySet

from memoryadmin.audit.models import Entry

COLUMNS = ("number", "at", "action", "actor", "actor_name", "ids", "hash")


def rows_of(entries: QuerySet[Entry], names: Mapping[str, str]) -> Iterator[list[object]]:
    """The time and the ids are written as they are hashed."""
    for entry in entries.order_by("number").iterator():
        at = entry.at.astimezone(UTC).isoformat()
        ids = orjson.dumps(entry.ids, option=orjson.OPT_SORT_KEYS).decode()
        name = names.get(entry.actor, "")
        yield [entry.number, at, entry.action, entry.actor, name, ids, entry.hash]
