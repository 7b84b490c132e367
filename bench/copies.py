"""Grows a ledger by copying what ingest and analysis made of a seed, which is far quicker.

Each copy has people, ids and threads of its own, and lies further back in time and in its ids.
As a script it works on whichever version of memoryadmin is on the path, so it imports no other.
"""

import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

import django
from django.apps import apps
from django.db import connection, models, transaction

STRIDE = 1_000_000  # more than any of the seed's ids
MAX_COPIES = 2000
SECONDS_APART = 18_000  # 400 copies span 83 days
LEAD_SECONDS = 80_000  # the first copies are later than the seed, which is a day old
MAX_ARRIVAL_SECONDS = 20 * 86_400  # so that no span is due to expire

# The slowest first. Without their apps' labels. Labels and models differ between versions.
_COPIED = (
    *("Decision", "Event", "Span", "Memory", "Trace", "Subject", "Derivation", "Checkpoint"),
    *("Judgement", "Promotion", "Quotation", "Finding", "Occurrence", "Command"),
)
_NAMES = {"external_id", "record_id", "thread", "user", "checkpoint_id"}


def multiply(copies: range) -> None:
    """Numbered from 1. The seed itself is copy 0."""
    from memoryadmin.database import rollups

    if copies.stop > MAX_COPIES:
        raise ValueError(f"The ids have room for {MAX_COPIES:,} copies, not {copies.stop:,}.")
    named = {model.__name__: model for model in apps.get_models()}
    tables = [named[name] for name in _COPIED if name in named]
    if connection.vendor == "sqlite":
        _on_sqlite(copies, tables)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(partial(_on_postgresql, copies), tables))
        rollups.recount()
        _run("ANALYZE database_total; CHECKPOINT")
    connection.close()


def _insert(copies: range, model: type[models.Model], *as_they_are: str) -> None:
    fields, table, key = model._meta.fields, model._meta.db_table, model._meta.pk.column
    columns = ", ".join([*(f'"{field.column}"' for field in fields), *as_they_are])
    _run(f"CREATE TEMP TABLE seed AS SELECT * FROM {table} WHERE {key} < {STRIDE} ORDER BY {key}")
    for copy in reversed(copies):
        values = ", ".join([*(_in_copy(field, copy) for field in fields), *as_they_are])
        _run(f"INSERT INTO {table} ({columns}) SELECT {values} FROM seed")
    _run("DROP TABLE seed")


def _in_copy(field: "models.Field[Any, Any]", copy: int) -> str:
    column, is_sqlite = f'"{field.column}"', connection.vendor == "sqlite"
    kind, seconds = (
        getattr(field, "target_field", field).get_internal_type(),
        LEAD_SECONDS - copy * SECONDS_APART,
    )
    if field.name == "kept_since":
        seconds = -min(copy * SECONDS_APART, MAX_ARRIVAL_SECONDS)
    if kind == "UUIDField" or field.name == "otel_id":
        return f"md5({column} || '{copy}')" + "::uuid" * (kind == "UUIDField" and not is_sqlite)
    if field.primary_key or (field.is_relation and field.related_model.__name__ in _COPIED):
        return f"{column} + {(MAX_COPIES - copy) * STRIDE}"
    if field.name in _NAMES and not field.is_relation:
        return f"CASE {column} WHEN '' THEN '' ELSE {column} || 'x{copy}' END"
    if field.name.endswith("_ns"):
        return f"{column} + {seconds * 10**9}"
    if kind == "DateTimeField" and is_sqlite:
        return f"datetime({column}, '{seconds:+} seconds') || substr({column}, 20)"
    return f"{column} + interval '{seconds} seconds'" if kind == "DateTimeField" else column


def _on_sqlite(copies: range, tables: list[type[models.Model]]) -> None:
    from memoryadmin.database.search_indexes import INDEXES

    _run("PRAGMA cache_size = -2000000")
    connection.connection.create_function(
        "md5", 1, lambda text: text and hashlib.md5(text.encode()).hexdigest()
    )
    with transaction.atomic():
        for model in tables:
            _insert(copies, model)
    for index in INDEXES:
        _run(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    _run("PRAGMA wal_checkpoint(TRUNCATE)")


def _on_postgresql(copies: range, model: type[models.Model]) -> None:
    """Edits the catalogue, to load with no triggers, no indexes and no parsing of texts."""
    table, key = model._meta.db_table, model._meta.pk.column
    parts = f"SELECT '{table}'::regclass UNION SELECT relid FROM pg_partition_tree('{table}')"
    indexed = f"indrelid IN (SELECT oid FROM pg_class WHERE relkind = 'r' AND oid IN ({parts}))"
    # A subject's words are its id, which differs in each copy.
    words = ["words"] if model.__name__ in ("Decision", "Memory") else []
    generated = "UPDATE pg_attribute SET attgenerated = %s WHERE attname = ANY(%s) AND attrelid = "
    generated += f"'{table}'::regclass"
    with closing(connection):
        _run("SET session_replication_role = replica; SET maintenance_work_mem = '1GB'")
        _run("SET temp_buffers = '128MB'")
        with transaction.atomic():
            # With `wal_level=minimal`, what goes into a table just rewritten is not logged.
            for part, index in _run(
                "SELECT DISTINCT ON (1) indrelid::regclass::text, indexrelid::regclass::text "
                f"FROM pg_index WHERE {indexed} AND indisunique AND indpred IS NULL"
            ):
                _run(f"CLUSTER {part} USING {index}")
            _run(f"UPDATE pg_index SET indisready = false WHERE {indexed}")
            _run(generated, "", words)
            _insert(copies, model, *words)
            _run(generated, "s", words)
        _run(f"VACUUM {table}")
        _run(f"REINDEX TABLE {table}")
        _run(f"ANALYZE {table}")
        _run(f"SELECT setval(pg_get_serial_sequence('{table}', '{key}'), max({key})) FROM {table}")


def _run(statement: str, *values: object) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryadmin.settings"
    django.setup()
    multiply(range(1, int(sys.argv[1])))
    print("Done.")
