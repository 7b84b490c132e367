import time

from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from memoryadmin.database import rollups, transfer
from memoryadmin.database.apps import install
from memoryadmin.database.locks import try_lock
from memoryadmin.database.purge import allow_shrinking
from memoryadmin.database.squashed_schema import create_tables
from memoryadmin.operations.recovery.secret_rotation import check_secret


def migrate() -> None:
    """Bring the database up to date, quietly, and quickly when it already is."""
    try:
        while not _migrated():
            time.sleep(0.1)
        check_secret()
    except OperationalError as error:
        raise CommandError(f"Cannot open the database: {error}") from None


def _migrated() -> bool:
    """False while another process is at it."""
    with try_lock("migrate") as is_ours:
        if is_ours:
            executor = MigrationExecutor(connection)
            if executor.migration_plan(latest := executor.loader.graph.leaf_nodes()):
                allow_shrinking()
                with transfer.schema_transaction():
                    create_tables(executor, latest)
                    call_command("migrate", verbosity=0, skip_checks=True)
            elif rollups.install_triggers():  # Django's own `migrate` was killed at its last step
                install()
    return is_ours
