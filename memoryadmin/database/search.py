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
GLANCE, COMMON = 5000, 100  # a word is common if that many of the newest rows have it

# A tool's name is in a great many calls and in no answer, so on PostgreSQL each has an index.
_PARTS = {"decision_search": ["name = ''", "name != ''"]}
_LISTED = "SELECT value FROM json_each(%s)"  # one parameter, of which SQLite may take only 999


def install_indexes() -> None:
    tables = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for index in (index for index, (table, _) in INDEXES.items() if table in tables):
            for statement in _schema(index):
                cursor.execute(statement)


def matching(index: str, text: str) -> RawSQL:
    """Ids of the rows that have a word starting with each word of `text`."""
    if connection.vendor == "postgresql":
        return RawSQL(f"SELECT id FROM {INDEXES[index][0]} WHERE {_match(index)}", [_words(text)])
    return RawSQL(f"SELECT rowid FROM {index} WHERE {index} MATCH %s", [_words(text)])


def search(rows: QuerySet[M], index: str, text: str, *alternatives: Q) -> QuerySet[M]:
    """The rows `matching`, and those that meet an alternative. See `any_of`."""
    look = _look_in_postgresql if connection.vendor == "postgresql" else _look_in_sqlite
    return _narrowed(rows, *look(rows, index, text), alternatives)


def any_of(rows: QuerySet[M], *alternatives: Q) -> QuerySet[M]:
    """Quick for a page of rows in any order, if an index serves each alternative.

    A planner cannot tell a rare value from a common one, so we look. Few matches are fetched by
    their ids and sorted. With many, reading the table in the page's order soon meets enough.
    """
    return _narrowed(rows, [], Q(), alternatives)


def _narrowed(
    rows: QuerySet[M], found: list[int] | None, test: Q, alternatives: tuple[Q, ...]
) -> QuerySet[M]:
    """`found` is None where there are many, and `test` then tells them without an index."""
    for alternative in alternatives:
        if found is not None:
            more = _few_of(rows.filter(alternative))
            found = None if more is None else found + more
    if found is None:
        return rows.filter(reduce(or_, alternatives, test))
    if connection.vendor == "sqlite":
        return rows.filter(pk__in=RawSQL(_LISTED, [json.dumps(found)]))
    return rows.filter(_where(f"{rows.model._meta.db_table}.id = ANY(%s::bigint[])", found))


def _few_of(rows: QuerySet[M]) -> list[int] | None:
    with _by_bitmap_only():
        found = list(rows.order_by().values_list("pk", flat=True)[: FEW + 1])
    return found if len(found) <= FEW else None


def _look_in_sqlite(rows: QuerySet[M], index: str, text: str) -> tuple[list[int] | None, Q]:
    ids, column = matching(index, text), f"{INDEXES[index][0]}.id"
    with connection.cursor() as cursor:
        cursor.execute(f"{ids.sql} ORDER BY rowid DESC LIMIT {FEW + 1}", [*ids.params])
        newest = [pk for (pk,) in cursor.fetchall()]
    if len(newest) <= FEW:
        return newest, _where(f"+{column} IN ({_LISTED})", json.dumps(newest))
    # All matches are gathered only if the page reaches back beyond the newest.
    test = f"CASE WHEN {column} >= %s THEN {column} IN ({_LISTED}) ELSE {column} IN ({ids.sql}) END"
    return None, _where(test, newest[-1], json.dumps(newest), *ids.params)


def _look_in_postgresql(rows: QuerySet[M], index: str, text: str) -> tuple[list[int] | None, Q]:
    """The index gathers every match before it yields one, so a glance at the newest comes first."""
    test = _where(f"coalesce({_match(index)}, false)", _words(text))
    newest = rows.model._default_manager.order_by("-pk").values_list("pk", flat=True)
    for floor in newest[GLANCE : GLANCE + 1]:
        with _by_bitmap_only():
            if len(rows.filter(test, pk__gt=floor).order_by().values("pk")[:COMMON]) == COMMON:
                return None, test
    return _few_of(rows.filter(_where(_match(index), _words(text)))), test


def _match(index: str) -> str:
    table = INDEXES[index][0]
    parts = " OR ".join(f"{table}.{part}" for part in _PARTS.get(index, ()))
    return f"{table}.words @@ to_tsquery('simple', %s)" + (parts and f" AND ({parts})")


def _where(sql: str, *params: object) -> Q:
    return Q(RawSQL(sql, params, BooleanField()))


@contextmanager
def _by_bitmap_only() -> Iterator[None]:
    """PostgreSQL overrates every prefix, and with a LIMIT would read the table to find one."""
    if connection.vendor != "postgresql":
        yield
        return
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off")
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
            *(
                f"CREATE INDEX IF NOT EXISTS {index}_{n} ON {table} USING gin (words) WHERE {part}"
                for n, part in enumerate(_PARTS.get(index, ["true"]))
            ),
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
