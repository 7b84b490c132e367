import os
import sqlite3
import uuid
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest


def sqlite_rows(path):
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return [db.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables]


def postgresql_rows(url):
    with psycopg.connect(url) as db:
        tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return [db.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables.fetchall()]


@contextmanager
def scratch_database():
    """The URL of an empty PostgreSQL database."""
    if not (url := os.environ.get("DATABASE_URL")):
        pytest.skip("PostgreSQL is tested by `.ci/with-services make test-systems`")
    name = f"store_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def pgvector_database():
    with scratch_database() as url:
        with psycopg.connect(url) as db:
            if not db.execute(
                "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
            ).rowcount:
                pytest.skip("this PostgreSQL has no pgvector")
        yield url


@contextmanager
def without_table(table, path="", url=""):
    """As when a migration has moved it, or the application was pointed at another database."""

    def rename(old, new):
        with closing(psycopg.connect(url) if url else sqlite3.connect(path)) as db, db:
            db.execute(f"ALTER TABLE {old} RENAME TO {new}")

    rename(table, "elsewhere")
    try:
        yield
    finally:
        rename("elsewhere", table)
