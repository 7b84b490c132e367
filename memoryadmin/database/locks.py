from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def writing(project_id: int) -> Iterator[None]:
    """A transaction that is the project's only writer, so what it reads stays true.

    SQLite has one writer anyway. On PostgreSQL, projects write side by side.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [project_id])
        yield
