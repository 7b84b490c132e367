"""Full-text search over memories: FTS5 on SQLite, a GIN index on PostgreSQL."""

import re

from django.db import connection
from django.db.models.expressions import RawSQL

# PostgreSQL would keep an email address or a path as one word, and drop a tag. FTS5 splits them.
_VECTOR = "to_tsvector('simple', translate(left(content, 100000), '@./-_:+<>', '         '))"

_ADD = "INSERT INTO memory_search (rowid, content) VALUES (new.id, new.content);"
_REMOVE = (
    "INSERT INTO memory_search (memory_search, rowid, content) "
    "VALUES ('delete', old.id, old.content);"
)
_SCHEMA = {
    "postgresql": [
        f"CREATE INDEX IF NOT EXISTS memory_search ON ledger_memory USING gin ({_VECTOR})"
    ],
    "sqlite": [
        "CREATE VIRTUAL TABLE IF NOT EXISTS memory_search "
        "USING fts5(content, content=ledger_memory, content_rowid=id)",
        f"CREATE TRIGGER IF NOT EXISTS memory_added AFTER INSERT ON ledger_memory BEGIN {_ADD} END",
        "CREATE TRIGGER IF NOT EXISTS memory_removed AFTER DELETE ON ledger_memory "
        f"BEGIN {_REMOVE} END",
        "CREATE TRIGGER IF NOT EXISTS memory_changed AFTER UPDATE OF content ON ledger_memory "
        f"WHEN old.content != new.content BEGIN {_REMOVE} {_ADD} END",
    ],
}


def install_index(**_: object) -> None:
    """Runs after every migration, since SQLite drops triggers when Django rebuilds a table."""
    with connection.cursor() as cursor:
        for statement in _SCHEMA[connection.vendor]:
            cursor.execute(statement)


def memories_matching(text: str) -> RawSQL:
    """Ids of the memories that have a word starting with each word of `text`."""
    words = re.findall(r"[^\W_]+", text)[:20]
    if connection.vendor == "postgresql":
        query = " & ".join(f"{word}:*" for word in words)
        sql = f"SELECT id FROM ledger_memory WHERE {_VECTOR} @@ to_tsquery('simple', %s)"
    else:
        query = " ".join(f'"{word}"*' for word in words) or '""'
        sql = "SELECT rowid FROM memory_search WHERE memory_search MATCH %s"
    return RawSQL(sql, [query])
