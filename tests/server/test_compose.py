"""The commands and environment of `compose.yaml`, without a container engine."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.cluster import Caller, Cluster
from tests.running import eventually
from tests.spans import Run, request_of

pytestmark = pytest.mark.skipif(
    not (os.environ.get("DATABASE_URL") and os.environ.get("CELERY_BROKER_URL")),
    reason="It needs DATABASE_URL and CELERY_BROKER_URL.",
)

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())["services"]
ADDRESSES = ("DATABASE_URL", "CELERY_BROKER_URL")


def environment_of(service, dot_env):
    def value_of(found):
        name, operator, otherwise = found.groups()
        assert name in dot_env or operator == "-", f"{name}: {otherwise}"
        return dot_env.get(name, otherwise)

    assert service["env_file"] == ".env"
    return dot_env | {
        name: re.sub(r"\$\{(\w+):([-?])(.*?)\}", value_of, value)
        for name, value in service["environment"].items()
    }


@pytest.mark.slow
def test_its_services_start_together_on_an_empty_database_and_do_their_work(server, tmp_path):
    (stores := tmp_path / "stores").mkdir()
    dot_env = {"POSTGRES_PASSWORD": "5eed", "MEMORYADMIN_SECRET_KEY": "5eed" * 16}
    dot_env["MEMORYADMIN_ALLOWED_PATHS"] = str(stores)
    on_loopback = {name: server.environment[name] for name in ADDRESSES}

    with Cluster(tmp_path, **dot_env, **on_loopback) as cluster:
        for name, service in SERVICES.items():
            if "build" not in service:
                continue
            environment = environment_of(service, dot_env)
            for address in ADDRESSES:
                assert re.search(r"//(?:.*@)?(\w+)", environment[address])[1] in SERVICES
            command, *arguments = [w.replace("0.0.0.0", "127.0.0.1") for w in service["command"]]
            if command == "web":
                url = cluster.start_web(name, *arguments, **environment | on_loopback)
            else:
                cluster.start(name, command, *arguments, **environment | on_loopback)
        cluster.wait_until_ready()
        api, exporter = (Caller([url], cluster.key(role)) for role in ("admin", "agent"))

        with closing(sqlite3.connect(stores / "notes.db", isolation_level=None)) as store:
            store.execute("CREATE TABLE notes (id TEXT PRIMARY KEY, user_id, content)")
            store.execute("INSERT INTO notes VALUES ('a', 'ann', 'Tea'), ('b', 'bob', 'Coffee')")
            settings = {"path": str(stores / "notes.db"), "table": "notes"}
            api.post("connections", {"name": "notes", "system": "sql", "settings": settings})
            exporter.export(request_of(Run("cy", says="I like tea").writes("c", "Likes tea").spans))
            request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})

            eventually(lambda: api.get("status")["backlog"] == 0)
            [memory] = api.list("memories?subject=cy")
            assert memory["source"] == {"type": "user_message", "inferred": True}
            eventually(lambda: api.get(f"privacy-requests/{request['id']}")["completed_at"], 120)
            assert store.execute("SELECT user_id FROM notes").fetchall() == [("bob",)]
