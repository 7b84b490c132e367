import re

import pytest
from django.db import connection

from memoryadmin.database import transfer
from memoryadmin.database.config import database_config
from memoryadmin.operations.server import schema
from tests.running import RunningServer


def described(table, cursor):
    """Without the order of columns, and the names that Django or PostgreSQL makes up."""
    look = connection.introspection
    constraints = [
        str(
            [
                "" if re.search(r"[0-9a-f]{8}|_p?key|_check|^__|^fk_", name) else name,
                sorted(of.items()),
            ]
        )
        for name, of in look.get_constraints(cursor, table).items()
    ]
    cursor.execute(f'SELECT count(*) FROM "{table}"')
    rows = cursor.fetchone()
    return sorted(look.get_table_description(cursor, table)), sorted(constraints), rows


@pytest.mark.slow
def test_it_is_what_replaying_every_migration_gives(django_db_blocker, tmp_path, monkeypatch):
    def built(name):
        with RunningServer(tmp_path / name) as server, django_db_blocker.unblock():
            config = database_config(server.environment.get("DATABASE_URL"), server.home)
            with transfer.using(config):
                schema.migrate()
                with connection.cursor() as cursor:
                    tables = connection.introspection.table_names()
                    return {table: described(table, cursor) for table in tables}

    squashed = built("squashed")
    monkeypatch.setattr(schema, "create_tables", lambda *_: None)
    replayed = built("replayed")

    assert squashed.keys() == replayed.keys()
    for table in replayed:
        assert squashed[table] == replayed[table], table
