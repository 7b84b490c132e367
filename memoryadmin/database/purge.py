from django.db import connection


def purge_deleted_bytes() -> bool:
    """Remove deleted rows from the database's files. False means: busy, try again.

    On SQLite the order matters: the search index keeps deleted words until it is merged, pages
    keep fragments until VACUUM, and the write-ahead log keeps old pages until it is truncated.
    PostgreSQL reclaims dead rows by itself, on its own schedule.
    """
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO memory_search (memory_search) VALUES ('optimize')")
        cursor.execute("PRAGMA temp_store=FILE")  # VACUUM copies the whole database
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA temp_store=MEMORY")
        busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy
