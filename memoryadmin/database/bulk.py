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
    columns = [f'"{name}"' for name in rows[0]]
    sql = (
        f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    if replace_on:
        updates = ", ".join(f"{column} = excluded.{column}" for column in columns)
        sql += f" ON CONFLICT ({replace_on}) DO UPDATE SET {updates}"
    _execute(sql, model, list(rows[0]), rows)


def update_rows(model: type[models.Model], rows: Sequence[Mapping[str, Any]]) -> None:
    """Set columns on the rows that have these `id`s."""
    if rows:
        names = [name for name in rows[0] if name != "id"]
        changes = ", ".join(f'"{name}" = %s' for name in names)
        sql = f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s"
        _execute(sql, model, [*names, "id"], rows)


def _execute(
    sql: str, model: type[models.Model], names: list[str], rows: Sequence[Mapping[str, Any]]
) -> None:
    connection = connections["default"]
    fields = {field.attname: field for field in model._meta.fields}
    values = [list(row) for row in map(itemgetter(*names), rows)]
    for position, name in enumerate(names):
        if adapt := _adapter(fields[name]):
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
