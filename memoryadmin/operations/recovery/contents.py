"""A whole database as a stream of records, which a backup stores and a copy passes straight on.

First comes a heading. Each table follows as its description, and then its rows in batches.
"""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

from django.core.management import call_command
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from memoryadmin.core.errors import Refused
from memoryadmin.database import search_indexes, squashed_schema, transfer

# Django, the triggers and beat fill these again. Members sign in again.
LEFT_OUT = {
    *("auth", "contenttypes", "sessions"),
    *("database.Total", "operations.Pulse", "accounts.JournalFault"),
}

Records = Iterator[Any]
Migration = tuple[str, str]


def require_installation() -> None:
    if "django_migrations" not in connection.introspection.table_names():
        raise Refused("This database is empty. Check MEMORYADMIN_HOME and DATABASE_URL.")


def require_empty() -> None:
    if tables := connection.introspection.table_names():
        raise Refused(
            f"The database {connection.settings_dict['NAME']} is not empty: it has {len(tables)} "
            "tables. Use a new one, on which no server has been started. Nothing was changed."
        )


def dump(source: BaseDatabaseWrapper) -> Records:
    loader = MigrationLoader(None)  # given a connection, it would still ask the default one
    with source.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        applied = set(cursor.fetchall())
    ours = {key for key in applied if key[0] in loader.migrated_apps}
    replaced = {key for squashed in loader.replacements.values() for key in squashed.replaces}
    _require_known(sorted(ours - replaced), loader)
    latest = sorted(
        key
        for key, node in loader.graph.node_map.items()
        if key in applied
        and not any(c.key in applied and c.key[0] == key[0] for c in node.children)
    )
    yield {"migrations": latest}
    for model in _models(loader, latest):
        yield {
            "table": model._meta.db_table,
            "columns": transfer.columns_of(model),
            "rows": transfer.count_rows(source, model),
            "last_id": transfer.last_id(source, model),
        }
        yield from transfer.read_table(source, model)
        yield None


def load(records: Records) -> int:
    """Into an empty database: the schema as it was, the rows, then the migrations since."""
    migrations = [(app, name) for app, name in next(records)["migrations"]]
    executor, total = MigrationExecutor(connection), 0
    _require_known(migrations, executor.loader)
    squashed_schema.create_tables(executor, migrations)
    executor.migrate(migrations)  # without `post_migrate`, whose triggers need today's schema
    models = {model._meta.db_table: model for model in _models(executor.loader, migrations)}
    for table in records:
        name = table["table"]
        model = models.pop(name, None)
        if model is None or table["columns"] != transfer.columns_of(model):
            raise Refused(f"The table {name} is not as this release's migrations describe it.")
        transfer.fill_table(model, iter(lambda: next(records), None))
        if (count := transfer.count_rows(connection, model)) != table["rows"]:
            raise Refused(f"The table {name} had {table['rows']:,} rows, but {count:,} arrived.")
        if table["last_id"]:
            transfer.continue_ids_after(model, table["last_id"])
        total += count
    if models:
        raise Refused(f"These tables are missing: {', '.join(models)}.")
    call_command("migrate", verbosity=0, skip_checks=True)
    search_indexes.rebuild_indexes()
    return total


def is_carried(model: type[Model]) -> bool:
    meta = model._meta
    return meta.managed and not meta.proxy and not {meta.app_label, meta.label} & LEFT_OUT


def _require_known(migrations: list[Migration], loader: MigrationLoader) -> None:
    if unknown := [".".join(key) for key in migrations if key not in loader.graph.nodes]:
        raise Refused(
            f"This data is from a later release, with the migration {unknown[0]}. Upgrade first."
        )


def _models(loader: MigrationLoader, migrations: list[Migration]) -> list[type[Model]]:
    """As those migrations left them, each after those that it refers to."""
    state: Any = loader.project_state(migrations)
    needs = {
        model: [f.related_model for f in model._meta.fields if getattr(f, "db_constraint", False)]
        for model in state.apps.get_models(include_auto_created=True)
    }
    order = TopologicalSorter({m: [o for o in others if o is not m] for m, others in needs.items()})
    return [model for model in order.static_order() if is_carried(model)]
