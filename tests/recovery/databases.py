"""Empty databases for a test to restore into, of the kind that the suite runs on."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

from memoryadmin.database.config import database_config
from memoryadmin.database.transfer import using


@contextmanager
def new_postgresql_url():
    name, url = f"memoryadmin_{uuid.uuid4().hex}", os.environ["DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def on_a_new_database(directory):
    """Meanwhile it is the one that this thread's clients and sweeps use."""
    directory.mkdir(exist_ok=True)
    if "DATABASE_URL" in os.environ:
        with new_postgresql_url() as url, using(database_config(url, directory)):
            yield
    else:
        with using(database_config(None, directory)):
            yield
