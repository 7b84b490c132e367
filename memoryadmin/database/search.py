"""Finds rows by their words, quickly whether few or many have them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import TypeVar

from django.db import connection, transaction
from django.db.models import BooleanField, Model, Q, QuerySet
from django.db.models.expressions import RawSQL

from memoryadmin.database.search_indexes import INDEXES, PARTS

M = TypeVar("M", bound=Model)

FEW = 2000
GLANCE, COMMON = 5000, 100  # a word is common if that many of the newest rows have it

_LISTED = "SELECT value FROM json_each(%s)"  # one parameter, of which SQLite may take only 999


def matching(index: str, text: str, part: str = "") -> RawSQL:
    """Ids of the rows that have each word of `text`. The last may be the beginning of one."""
    if connection.vendor == "postgresql":
        return RawSQL(f"SELECT id FROM {INDEXES[index][0]} WHERE {_match(index)}", [_words(text)])
    query = f"(- part : ({_words(text)}))" + (part and f" AND part : {part}")
    return RawSQL(f"SELECT rowid FROM {index} WHERE {index} MATCH %s", [query])


def having_any(index: str, texts: Sequence[str], most: int) -> list[int]:
    """Ids of the rows that have the longest words of any of these texts."""
    longest = (sorted(re.findall(r"[^\W_]+", text)[:12], key=len)[-3:] for text in texts)
    if not (wanted := [words for words in longest if words]):
        return []
    if connection.vendor == "postgresql":
        query = " | ".join(" & ".join(word[:200] for word in words) for words in wanted)
        sql = f"SELECT id FROM {INDEXES[index][0]} WHERE {_match(index)} LIMIT {most:d}"
    else:
        query = " OR ".join(f"""("{'" "'.join(words)}")""" for words in wanted)
        sql = f"SELECT rowid FROM {index} WHERE {index} MATCH %s ORDER BY rowid DESC LIMIT {most:d}"
    with _by_bitmap_only(), connection.cursor() as cursor:
        cursor.execute(sql, [query])
        return [pk for (pk,) in cursor.fetchall()]


def search(
    rows: QuerySet[M], index: str, text: str, *alternatives: Q, part: str = ""
) -> QuerySet[M]:
    """The rows `matching`, and those that meet an alternative. See `any_of`.

    `part` is the one of the index's `PARTS` that `rows` are all in, if any.
    """
    if connection.vendor == "postgresql":
        return _narrowed(rows, *_look_in_postgresql(rows, index, text), alternatives)
    return _narrowed(rows, *_look_in_sqlite(index, matching(index, text, part)), alternatives)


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


def _look_in_sqlite(index: str, ids: RawSQL) -> tuple[list[int] | None, Q]:
    column = f"{INDEXES[index][0]}.id"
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
    parts = " OR ".join(f"{table}.{part}" for part in PARTS.get(index, {}).values())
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
    """An index can skip through a whole word's rows, but must gather all of a prefix's."""
    words = re.findall(r"[^\W_]+", text)[:20]
    if connection.vendor == "postgresql":
        return " & ".join(word[:200] for word in words) + ":*" * bool(words)
    return " ".join(f'"{word}"' for word in words) + "*" if words else '""'
