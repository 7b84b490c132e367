from pathlib import Path

from django.db import connection


def is_embedded() -> bool:
    return connection.vendor == "sqlite"


def database_bytes() -> int:
    if is_embedded():
        file = Path(connection.settings_dict["NAME"])
        return sum(path.stat().st_size for path in (file, Path(f"{file}-wal")) if path.exists())
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_database_size(current_database())")
        return int(cursor.fetchone()[0])
