"""Bulk reads and writes for ingest, where the ORM would cost more than the database does.

Columns go by the model's attribute names. Times must be in UTC.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeVar
from uuid import UUID

import orjson
from django.db import DEFAULT_DB_ALIAS, connection, models

from memoryadmin.core.encryption import EncryptedJSONField

ROWS_A_STATEMENT = 32  # keeps within the 999 parameters of the oldest SQLite that Django takes

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)
Row = Mapping[str, Any]
Converters = dict[str, Callable[[Any], Any]]

_decrypted = EncryptedJSONField().from_db_value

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
        "encrypted": _decrypted,
    },
    "postgresql": {"JSONField": orjson.loads, "encrypted": _decrypted},
}


def insert_rows(model: type[models.Model], rows: Sequence[Row], *, replace_on: str = "") -> None:
    """The rows all have the same keys."""
    if not rows:
        return
    names = list(rows[0])
    if not replace_on:  # binding a NULL is slow, and is what an omitted column gets anyway
        names = [n for n in names if rows[0][n] is not None or any(r[n] is not None for r in rows)]
    conflict = ""
    if replace_on:
        changing = [name for name in names if name not in replace_on.split(", ")]
        updates = ", ".join(f'"{name}" = excluded."{name}"' for name in changing)
        conflict = f"ON CONFLICT ({replace_on}) DO UPDATE SET {updates}"
    _insert(model, names, rows, conflict)


def insert_new_rows(model: type[models.Model], rows: Sequence[Row]) -> int:
    """Leaves out those that break a unique constraint. Returns how many it has inserted."""
    return _insert(model, list(rows[0]), rows, "ON CONFLICT DO NOTHING") if rows else 0


def _insert(model: type[models.Model], names: list[str], rows: Sequence[Row], conflict: str) -> int:
    table = f"""{model._meta.db_table} ("{'", "'.join(names)}")"""
    values, inserted = _values(model, names, rows), 0
    with _cursor() as cursor:
        if connection.vendor == "sqlite":
            # Many rows a statement: a trigger's full-text index is flushed at the end of each.
            for chunk in chunks(values, ROWS_A_STATEMENT):
                marks = ", ".join([f"({_marks(len(names))})"] * len(chunk))
                cursor.execute(f"INSERT INTO {table} VALUES {marks} {conflict}", [*chain(*chunk)])
                inserted += cursor.rowcount
        elif conflict:
            sql = f"INSERT INTO {table} SELECT * FROM {_unnested(model, names)} {conflict}"
            cursor.execute(sql, _columns(values))
            inserted = cursor.rowcount
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
    return inserted


def update_rows(
    model: type[models.Model], rows: Sequence[Row], *, by: Sequence[str] = ("id",)
) -> None:
    """Set the other columns wherever the columns `by` match."""
    if not rows:
        return
    names = [name for name in rows[0] if name not in by]
    table, values = model._meta.db_table, _values(model, [*names, *by], rows)
    given = {name: "?" if connection.vendor == "sqlite" else f'given."{name}"' for name in rows[0]}
    changes = ", ".join(f'"{name}" = {given[name]}' for name in names)
    matches = " AND ".join(f'{table}."{name}" = {given[name]}' for name in by)
    with _cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"UPDATE {table} SET {changes} WHERE {matches}", values)
        else:
            source = _unnested(model, [*names, *by])
            sql = f"UPDATE {table} SET {changes} FROM {source} WHERE {matches}"
            cursor.execute(sql, _columns(values))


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
    with _cursor() as cursor:
        for chunk in chunks(among):
            [keys] = _converted(_TO_DATABASE, model, [key], [chunk])
            cursor.execute(
                f"SELECT {', '.join(selected)} FROM {model._meta.db_table} "
                f'WHERE "{key}" IN ({_marks(len(keys))}) {rest}',
                keys,
            )
            rows += cursor.fetchall()
    return (
        list(zip(*_converted(_FROM_DATABASE, model, names, zip(*rows, strict=True)), strict=True))
        if rows
        else []
    )


def select_models(model: type[M], key: str, among: Collection[Any], rest: str = "") -> list[M]:
    """As `select_rows`, with every column, for a lookup that each request makes."""
    names = list(_types(model))
    rows = select_rows(model, names, key, among, rest)
    return [model.from_db(DEFAULT_DB_ALIAS, names, row) for row in rows]


def lock_rows(
    model: type[models.Model], columns: Sequence[str], key: str, among: Collection[Any]
) -> list[tuple[Any, ...]]:
    """As `select_rows`, and nobody else changes them until the commit. Sort a long `among`."""
    in_order = f'ORDER BY "{key}" FOR NO KEY UPDATE' if connection.vendor == "postgresql" else ""
    return select_rows(model, columns, key, among, in_order)


def sql_time(at: datetime) -> str:
    """For the `rest` of `select_rows`."""
    return f"'{at.astimezone(UTC).replace(tzinfo=None)}'"


def chunks(items: Iterable[T], size: int = 900) -> Iterable[list[T]]:
    """Pieces small enough for an IN list on any SQLite build."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


@contextmanager
def _cursor() -> Iterator[Any]:
    """On SQLite the driver's own, which spares Django's rewriting of every placeholder."""
    with connection.cursor() as cursor, connection.wrap_database_errors:
        yield cursor.connection.cursor() if connection.vendor == "sqlite" else cursor


def _marks(count: int) -> str:
    return ", ".join(["?" if connection.vendor == "sqlite" else "%s"] * count)


def _unnested(model: type[models.Model], names: Sequence[str]) -> str:
    """A table made of `_columns`, so that one statement and one trigger call serve all rows."""
    types = {field.attname: field.cast_db_type(connection) for field in model._meta.fields}
    arrays = ", ".join(f"%s::{types[name]}[]" for name in names)
    return f"""unnest({arrays}) AS given ("{'", "'.join(names)}")"""


def _columns(values: Sequence[Sequence[Any]]) -> list[list[Any]]:
    return [list(column) for column in zip(*values, strict=True)]


def _values(model: type[models.Model], names: list[str], rows: Sequence[Row]) -> list[Any]:
    columns = zip(*map(itemgetter(*names), rows), strict=True)
    return list(zip(*_converted(_TO_DATABASE, model, names, columns), strict=True))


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
        field.attname: "encrypted"
        if isinstance(field, EncryptedJSONField)
        else getattr(field, "target_field", field).get_internal_type()
        for field in model._meta.fields
    }
