"""The full-text indexes: FTS5 on SQLite, GIN on PostgreSQL."""

from django.db import connection

# Each index, with its table and columns.
INDEXES = {
    "memory_search": ("ledger_memory", ["content"]),
    "subject_search": ("ledger_subject", ["external_id"]),
    "decision_search": ("investigate_decision", ["name", "arguments", "result", "request"]),
}
# A tool's name is in a great many calls and in no answer, so on PostgreSQL each has an index.
PARTS = {"decision_search": ["name = ''", "name != ''"]}


def install_indexes() -> None:
    tables = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for index in (index for index, (table, _) in INDEXES.items() if table in tables):
            for statement in _schema(index):
                cursor.execute(statement)


def rebuild_indexes() -> None:
    """FTS5 knows nothing of the rows that were there before its triggers."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            for index in INDEXES:
                cursor.execute(f"INSERT INTO {index} ({index}) VALUES ('rebuild')")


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
                for n, part in enumerate(PARTS.get(index, ["true"]))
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
