import time
from contextlib import suppress

from django.db import OperationalError, connection


def checkpoint_forever() -> None:
    """Copy SQLite's write-ahead log into the database, so that no request has to wait for that."""
    while connection.vendor == "sqlite":
        time.sleep(1)
        with suppress(OperationalError), connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
