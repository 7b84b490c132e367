"""Bulk reads and writes for ingest, where the ORM would cost more than the database does.

Columns go by the model's attribute names. Times must be in UTC.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar
from uuid import UUID

import orjson
from django.db import connection, models

T = TypeVar("T")
Row = Mapping[str, Any]
Converters = dict[str, Callable[[Any], Any]]

# The forms in which Django's backends store each type.
_TO_DATABASE: dict[str, Converters] = {
    "sqlite": {
        "DateTimeField": lru_cache(4096)(lambda at: at.isoformat(" ")[:-6]),
        "UUIDField": lambda uid: f"{uid.int:032x}",
        "BooleanField": int,
        "JSONField": lambda value: orjson.dumps(value).decode(),
    },
    "postgresql": {"JSONField": lambda value: orjson.dumps(value).decode()},
}
_FROM_DATABASE: dict[str, Converters] = {
    "sqlite": {
        "DateTimeField": lambda at: datetime.fromisoformat(f"{at}Z"),
        "UUIDField": lambda digits: UUID(int=int(digits, 16)),
        "JSONField": orjson.loads,
        "BooleanField": bool,
    },
    "postgresql": {"JSONField": orjson.loads},
}


def insert_rows(model: type[models.Model], rows: Sequence[Row], *, replace_on: str = "") -> None:
    """The rows all have the same keys."""
    if not rows:
        return
    names = list(rows[0])
    if not replace_on:  # binding a NULL is slow, and is what an omitted column gets anyway
        names = [n for n in names if rows[0][n] is not None or any(r[n] is not None for r in rows)]
    columns = [f'"{name}"' for name in names]
    sql = (
        f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    if replace_on:
        changing = [column for column in columns if column.strip('"') not in replace_on.split(", ")]
        updates = ", ".join(f"{column} = excluded.{column}" for column in changing)
        sql += f" ON CONFLICT ({replace_on}) DO UPDATE SET {updates}"
    _execute(sql, model, names, rows)


def update_rows(
    model: type[models.Model], rows: Sequence[Row], *, by: Sequence[str] = ("id",)
) -> None:
    """Set the other columns wherever the columns `by` match."""
    if rows:
        names = [name for name in rows[0] if name not in by]
        changes = ", ".join(f'"{name}" = %s' for name in names)
        matches = " AND ".join(f'"{name}" = %s' for name in by)
        sql = f"UPDATE {model._meta.db_table} SET {changes} WHERE {matches}"
        _execute(sql, model, [*names, *by], rows)


def select_rows(
    model: type[models.Model],
    columns: Sequence[str],
    key: str,
    among: Collection[Any],
    rest: str = "",
) -> list[tuple[Any, ...]]:
    """The rows whose `key` is among these. A column may be `min(name)` or the like.

    `rest` is SQL to append, and so must never hold a user's text.
    """
    names = [column.rpartition("(")[2].rstrip(")") for column in columns]
    selected = [c if "(" in c else f'"{c}"' for c in columns]
    if connection.vendor == "sqlite":  # a bare column would be parsed by Django, far more slowly
        selected = [f"+{column}" for column in selected]
    rows: list[Any] = []
    with connection.cursor() as cursor:
        for chunk in chunks(among):
            [keys] = _converted(_TO_DATABASE, model, [key], [chunk])
            cursor.execute(
                f"SELECT {', '.join(selected)} FROM {model._meta.db_table} "
                f'WHERE "{key}" IN ({", ".join(["%s"] * len(keys))}) {rest}',
                keys,
            )
            rows += cursor.fetchall()
    return (
        list(zip(*_converted(_FROM_DATABASE, model, names, zip(*rows, strict=True)), strict=True))
        if rows
        else []
    )


def chunks(items: Iterable[T], size: int = 900) -> Iterable[list[T]]:
    """Pieces small enough for an IN list on any SQLite build."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def _execute(sql: str, model: type[models.Model], names: list[str], rows: Sequence[Row]) -> None:
    columns = zip(*map(itemgetter(*names), rows), strict=True)
    with connection.cursor() as cursor:
        cursor.executemany(
            sql, list(zip(*_converted(_TO_DATABASE, model, names, columns), strict=True))
        )


def _converted(
    direction: dict[str, Converters],
    model: type[models.Model],
    names: Sequence[str],
    columns: Iterable[Sequence[Any]],
) -> list[Sequence[Any]]:
    converters, types = direction[connection.vendor], _types(model)
    return [
        [None if value is None else convert(value) for value in column]
        if (convert := converters.get(types.get(name, "")))
        else column
        for name, column in zip(names, columns, strict=True)
    ]


@cache
def _types(model: type[models.Model]) -> dict[str, str]:
    return {
        field.attname: getattr(field, "target_field", field).get_internal_type()
        for field in model._meta.fields
    }
