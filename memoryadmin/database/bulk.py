"""Bulk writes for ingest, where building model instances costs more than the database does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

from django.db import connections, models

T = TypeVar("T")

_ADAPTED = {"DateTimeField", "UUIDField", "JSONField", "ForeignKey"}


def insert_rows(
    model: type[models.Model], rows: Sequence[Mapping[str, Any]], *, replace_on: str = ""
) -> None:
    """Insert rows that all have the same keys, which are the model's attribute names."""
    if not rows:
        return
    connection = connections["default"]
    by_name = {field.attname: field for field in model._meta.fields}
    fields = [by_name[name] for name in rows[0]]
    columns = [connection.ops.quote_name(str(field.column)) for field in fields]
    sql = (
        f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    if replace_on:
        updates = ", ".join(f"{column} = excluded.{column}" for column in columns)
        sql += f" ON CONFLICT ({replace_on}) DO UPDATE SET {updates}"

    values = [list(row) for row in map(itemgetter(*rows[0]), rows)]
    for position, field in enumerate(fields):
        if adapt := _adapter(field):
            for row in values:
                if row[position] is not None:
                    row[position] = adapt(row[position], connection)
    with connection.cursor() as cursor:
        cursor.executemany(sql, values)


def _adapter(field: "models.Field[Any, Any]") -> Callable[[Any, Any], Any] | None:
    if isinstance(field, models.ForeignKey):
        return _adapter(field.target_field)
    return field.get_db_prep_value if field.get_internal_type() in _ADAPTED else None


def chunks(items: Iterable[T], size: int = 900) -> Iterable[list[T]]:
    """Pieces small enough for an IN list on any SQLite build."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
