"""Keeps the totals that models declare in `rolled_up`, so that no page has to count a table.

Triggers do it, in the transaction of the change: no writer can forget to, and no total is stale.
On PostgreSQL each connection adds to rows of its own, so that none waits for another's commit.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Model

from memoryadmin.database.models import Total

NO_DAY = date(1970, 1, 1)

_TOTALS = Total._meta.db_table
_KEY = "project_id, name, day, store_id, label, writer"
_INSERT = f"INSERT INTO {_TOTALS} ({_KEY}, count, size)"
_ADDING = (
    f"ON CONFLICT ({_KEY}) DO UPDATE SET "
    f"count = {_TOTALS}.count + excluded.count, size = {_TOTALS}.size + excluded.size"
)


@dataclass(frozen=True)
class Rollup:
    """All but the name are SQL, in which `@` is the row. Changing one needs a migration."""

    name: str
    where: str = "1 = 1"
    day: str = "NULL"  # a time
    store: str = "0"
    label: str = "''"
    size: str = "0"
    project: str = "@.project_id"

    def key(self, row: str) -> str:
        day = f"substr({self.day}, 1, 10)"
        if connection.vendor == "postgresql":
            day = f"(({self.day})::timestamptz AT TIME ZONE 'UTC')::date"
        parts = self.project, f"'{self.name}'", f"coalesce({day}, '{NO_DAY}')", self.store
        writer = "pg_backend_pid()" if connection.vendor == "postgresql" else "0"
        return ", ".join([*parts, self.label, writer]).replace("@", row)

    def size_of(self, row: str) -> str:
        return f"coalesce({self.size}, 0)".replace("@", row)

    def holds_for(self, row: str) -> str:
        return f"({self.where})".replace("@", row)


def install_triggers() -> bool:
    """Whether any were new, as their names tell. Their tables are then counted afresh."""
    tables, were_new = connection.introspection.table_names(), False
    for model, rollups in _declared():
        table = model._meta.db_table
        if not {table, _TOTALS} <= set(tables):
            continue
        write = _for_statements if connection.vendor == "postgresql" else _for_rows
        digest = hashlib.sha256("".join(write("", table, rollups)).encode()).hexdigest()[:8]
        prefix = f"total_{table}_{digest}"
        if not any(name.startswith(prefix) for name in _triggers_on(table)):
            with transaction.atomic(), connection.cursor() as cursor:
                drop_triggers(table)
                for statement in write(prefix, table, rollups):
                    cursor.execute(statement)
                _recount(table, rollups)
            were_new = True
    return were_new


def drop_triggers(table: str) -> None:
    drop = "DROP FUNCTION {} CASCADE" if connection.vendor == "postgresql" else "DROP TRIGGER {}"
    with connection.cursor() as cursor:
        for name in _triggers_on(table):
            cursor.execute(drop.format(name))


def recount() -> None:
    """For rows that were loaded with the triggers off."""
    with transaction.atomic():
        for model, rollups in _declared():
            _recount(model._meta.db_table, rollups)


def compact() -> None:
    """Adds the connections' rows up into one for each total."""
    if connection.vendor == "postgresql":
        idle = f"SELECT id FROM {_TOTALS} WHERE writer != 0 FOR UPDATE SKIP LOCKED"
        sort = _KEY.removesuffix(", writer")
        with connection.cursor() as cursor:
            cursor.execute(
                f"WITH taken AS (DELETE FROM {_TOTALS} WHERE id IN ({idle}) RETURNING *) {_INSERT} "
                f"SELECT {sort}, 0, sum(count), sum(size) FROM taken GROUP BY {sort} {_ADDING}"
            )


def _declared() -> list[tuple[type[Model], Sequence[Rollup]]]:
    return [(m, found) for m in apps.get_models() if (found := getattr(m, "rolled_up", None))]


def _recount(table: str, rollups: Sequence[Rollup]) -> None:
    Total.objects.filter(name__in=[rollup.name for rollup in rollups]).delete()
    with connection.cursor() as cursor:
        cursor.execute(_adding_up(rollups, {table: 1}))


def _triggers_on(table: str) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = %s"
    if connection.vendor == "postgresql":
        query = "SELECT tgname FROM pg_trigger WHERE tgrelid = %s::regclass"
    with connection.cursor() as cursor:
        cursor.execute(query, [table])
        return [name for (name,) in cursor.fetchall() if name.startswith("total_")]


def _adding_up(rollups: Sequence[Rollup], signs: dict[str, int]) -> str:
    """Adds each of these tables' rows to the totals, or with -1 takes them off."""
    changes = " UNION ALL ".join(
        f"SELECT {rollup.key('r')}, {sign}, {sign} * {rollup.size_of('r')} "
        f"FROM {table} r WHERE {rollup.holds_for('r')}"
        for rollup in rollups
        for table, sign in signs.items()
    )
    return (
        f"WITH changes ({_KEY}, count, size) AS ({changes}) "
        f"{_INSERT} SELECT {_KEY}, sum(count), sum(size) FROM changes WHERE project_id IS NOT NULL "
        f"GROUP BY {_KEY} HAVING sum(count) != 0 OR sum(size) != 0 ORDER BY {_KEY} {_ADDING}"
    )


def _for_statements(prefix: str, table: str, rollups: Sequence[Rollup]) -> Iterator[str]:
    events = {"insert": {"new": 1}, "delete": {"old": -1}, "update": {"old": -1, "new": 1}}
    for event, signs in events.items():
        name = f"{prefix}_{event}"
        body = _adding_up(rollups, {f"{age}_rows": sign for age, sign in signs.items()})
        yield (
            f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN {body}; RETURN NULL; END $$"
        )
        seen = " ".join(f"{age} TABLE AS {age}_rows" for age in signs)
        yield (
            f"CREATE TRIGGER {name} AFTER {event} ON {table} REFERENCING {seen} "
            f"FOR EACH STATEMENT EXECUTE FUNCTION {name}()"
        )


def _for_rows(prefix: str, table: str, rollups: Sequence[Rollup]) -> Iterator[str]:
    for r in rollups:
        trigger = f"CREATE TRIGGER {prefix}_{r.name}"
        add = f"{_INSERT} VALUES ({r.key('new')}, 1, {r.size_of('new')}) {_ADDING};"
        take = (
            f"UPDATE {_TOTALS} SET count = count - 1, size = size - {r.size_of('old')} "
            f"WHERE ({_KEY}) = ({r.key('old')});"
        )
        was, now = (
            f"({r.key(row)}, {r.size_of(row)}, {r.holds_for(row)})" for row in ("old", "new")
        )
        columns = ", ".join(sorted(set(re.findall(r"@\.(\w+)", str(vars(r))))))
        changed = f"AFTER UPDATE OF {columns} ON {table} WHEN {was} IS NOT {now} AND"
        yield f"{trigger}_added AFTER INSERT ON {table} WHEN {r.holds_for('new')} BEGIN {add} END"
        yield f"{trigger}_gone AFTER DELETE ON {table} WHEN {r.holds_for('old')} BEGIN {take} END"
        yield f"{trigger}_joined {changed} {r.holds_for('new')} BEGIN {add} END"
        yield f"{trigger}_left {changed} {r.holds_for('old')} BEGIN {take} END"
