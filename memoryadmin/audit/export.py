import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC

import orjson
from django.db.models import QuerySet

from memoryadmin.audit.models import Entry
from memoryadmin.database.bulk import chunks

COLUMNS = ("number", "at", "action", "actor", "actor_name", "ids", "hash")

# Some spreadsheets split at semicolons and tabs, so a cell may also begin after one.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])')


def as_csv(entries: QuerySet[Entry], names: Mapping[str, str]) -> Iterator[str]:
    yield "\ufeff" + _lines([COLUMNS])  # without the mark, Excel does not read UTF-8
    for chunk in chunks(entries.order_by("number").iterator()):
        yield _lines(_cells(entry, names) for entry in chunk)


def _cells(entry: Entry, names: Mapping[str, str]) -> list[str]:
    """The time and the ids are written as they are hashed."""
    at = entry.at.astimezone(UTC).isoformat()
    ids = orjson.dumps(entry.ids, option=orjson.OPT_SORT_KEYS).decode()
    name = names.get(entry.actor, "")
    return [str(entry.number), at, entry.action, entry.actor, name, ids, entry.hash]


def _lines(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_FORMULA.sub("'", cell) for cell in row] for row in rows)
    return text.getvalue()
