"""Full-text search: FTS5 on SQLite, a GIN index on PostgreSQL."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import TypeVar

from django.db import connection, transaction
from django.db.models import BooleanField, Model, Q, QuerySet
from django.db.models.expressions import RawSQL

M = TypeVar("M", bound=Model)

# Each index, with its table and columns.
INDEXES = {
    "memory_search": ("ledger_memory", ["content"]),
    "subject_search": ("ledger_subject", ["external_id"]),
    "decision_search": ("investigate_decision", ["name", "arguments", "result", "request"]),
}
FEW = 2000

_QUERY = "to_tsquery('simple', %s)"


def install_indexes() -> None:
    tables = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for index in (index for index, (table, _) in INDEXES.items() if table in tables):
            for statement in _schema(index):
                cursor.execute(statement)


def matching(index: str, text: str) -> RawSQL:
    """Ids of the rows that have a word starting with each word of `text`."""
    if connection.vendor == "postgresql":
        return RawSQL(f"SELECT id FROM {INDEXES[index][0]} WHERE words @@ {_QUERY}", [_words(text)])
    return RawSQL(f"SELECT rowid FROM {index} WHERE {index} MATCH %s", [_words(text)])


def search(rows: QuerySet[M], index: str, text: str, *alternatives: Q) -> QuerySet[M]:
    """The rows `matching`, and those that meet an alternative. See `any_of`."""
    ids, table = matching(index, text), INDEXES[index][0]
    with _by_index_only(), connection.cursor() as cursor:
        cursor.execute(f"{ids.sql} LIMIT {FEW + 1}", list(ids.params))
        found = [pk for (pk,) in cursor.fetchall()]
    # Written so that no index serves it.
    test = f"+{table}.id IN ({ids.sql})"
    if connection.vendor == "postgresql":
        test = f"coalesce({table}.words @@ {_QUERY}, false)"
    return _narrowed(rows, found, Q(RawSQL(test, ids.params, BooleanField())), alternatives)


def any_of(rows: QuerySet[M], *alternatives: Q) -> QuerySet[M]:
    """Quick for a page of rows in any order, if an index serves each alternative.

    A planner cannot tell a rare value from a common one, so we look. Few matches are fetched by
    their ids and sorted. With many, reading the table in the page's order soon meets enough.
    """
    return _narrowed(rows, [], Q(), alternatives)


def _narrowed(
    rows: QuerySet[M], found: list[int], test: Q, alternatives: tuple[Q, ...]
) -> QuerySet[M]:
    for alternative in alternatives:
        if len(found) <= FEW:
            with _by_index_only():
                found += rows.filter(alternative).order_by().values_list("pk", flat=True)[: FEW + 1]
    if len(found) > FEW:
        return rows.filter(reduce(or_, alternatives, test))
    listed = "SELECT value FROM json_each(%s)"  # in one parameter, of which SQLite may take 999
    return rows.filter(
        pk__in=RawSQL(listed, [json.dumps(found)]) if connection.vendor == "sqlite" else found
    )


@contextmanager
def _by_index_only() -> Iterator[None]:
    """PostgreSQL overrates every prefix, and with a LIMIT would read the table to find one."""
    if connection.vendor != "postgresql":
        yield
        return
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")
        yield


def _words(text: str) -> str:
    words = re.findall(r"[^\W_]+", text)[:20]
    if connection.vendor == "postgresql":
        return " & ".join(f"{word[:200]}:*" for word in words)
    return " ".join(f'"{word}"*' for word in words) or '""'


def _schema(index: str) -> list[str]:
    table, columns = INDEXES[index]
    if connection.vendor == "postgresql":
        # It would keep an email address or a path as one word, and drop a tag. FTS5 splits.
        text = " || ' ' || ".join(columns)
        vector = f"to_tsvector('simple', translate(left({text}, 100000), '@./-_:+<>', '         '))"
        return [
            f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS words tsvector "
            f"GENERATED ALWAYS AS (strip({vector})) STORED",
            f"CREATE INDEX IF NOT EXISTS {index} ON {table} USING gin (words)",
        ]
    names, new, old = (", ".join(row + name for name in columns) for row in ("", "new.", "old."))
    add = f"INSERT INTO {index} (rowid, {names}) VALUES (new.id, {new});"
    remove = f"INSERT INTO {index} ({index}, rowid, {names}) VALUES ('delete', old.id, {old});"
    trigger = f"CREATE TRIGGER IF NOT EXISTS {index}"
    return [
        f"CREATE VIRTUAL TABLE IF NOT EXISTS {index} "
        f"USING fts5({names}, content={table}, content_rowid=id)",
        f"{trigger}_added AFTER INSERT ON {table} BEGIN {add} END",
        f"{trigger}_removed AFTER DELETE ON {table} BEGIN {remove} END",
        f"{trigger}_changed AFTER UPDATE OF {names} ON {table} "
        f"WHEN ({old}) != ({new}) BEGIN {remove} {add} END",
    ]
