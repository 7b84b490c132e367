"""Full-text search: FTS5 on SQLite, a GIN index on PostgreSQL."""

import re

from django.db import connection
from django.db.models.expressions import RawSQL

# Each index, with its table and columns.
INDEXES = {
    "memory_search": ("ledger_memory", ["content"]),
    "decision_search": ("investigate_decision", ["name", "arguments", "result", "request"]),
}


def install_index(**_: object) -> None:
    """Runs after every migration, since SQLite drops triggers when Django rebuilds a table."""
    tables = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for index in (index for index, (table, _) in INDEXES.items() if table in tables):
            for statement in _schema(index):
                cursor.execute(statement)


def matching(index: str, text: str) -> RawSQL:
    """Ids of the rows that have a word starting with each word of `text`."""
    words = re.findall(r"[^\W_]+", text)[:20]
    if connection.vendor == "postgresql":
        query = " & ".join(f"{word}:*" for word in words)
        sql = (
            f"SELECT id FROM {INDEXES[index][0]} WHERE {_vector(index)} @@ to_tsquery('simple', %s)"
        )
    else:
        query = " ".join(f'"{word}"*' for word in words) or '""'
        sql = f"SELECT rowid FROM {index} WHERE {index} MATCH %s"
    return RawSQL(sql, [query])


def _vector(index: str) -> str:
    """PostgreSQL would keep an email address or a path as one word, and drop a tag. FTS5 splits."""
    text = " || ' ' || ".join(INDEXES[index][1])
    return f"to_tsvector('simple', translate(left({text}, 100000), '@./-_:+<>', '         '))"


def _schema(index: str) -> list[str]:
    table, columns = INDEXES[index]
    if connection.vendor == "postgresql":
        return [f"CREATE INDEX IF NOT EXISTS {index} ON {table} USING gin ({_vector(index)})"]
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
