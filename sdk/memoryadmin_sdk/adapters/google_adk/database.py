"""A service's tables. The service itself can neither list users nor remove a state key."""

from typing import Any

from memoryadmin_sdk import files
from memoryadmin_sdk.adapters.databases import Database, Rows, SqliteFile, database_behind
from memoryadmin_sdk.waiting import Loop


def database_of(service: Any, loop: Loop) -> Database:
    if engine := getattr(service, "db_engine", None):
        return database_behind(engine, loop)
    if service._db_path in ("", ":memory:"):
        return _SqliteInMemory(service, loop)
    return SqliteFile(service._db_path)


class _SqliteInMemory(Database):
    """Only the service's own connection reaches it."""

    def __init__(self, service: Any, loop: Loop) -> None:
        super().__init__()
        self._service, self._loop, self.copy = service, loop, files.copy_in_memory(service)

    def run(self, statement: str, **values: Any) -> Rows:
        async def execute() -> Rows:
            async with self._service._get_db_connection() as db:
                rows = await db.execute_fetchall(statement, values)
                await db.commit()
                return [tuple(row) for row in rows]

        return self._loop.run(execute())
