"""Schemathesis against a real server with the demo's data."""

import sqlite3
from collections import Counter
from contextlib import closing, suppress

import hypothesis
import pytest
import requests
import schemathesis
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from memoryadmin.provenance import embeddings
from tests.fuzz.hostile import SCALE, SEED
from tests.fuzz.shop import Shop
from tests.notifications.receivers import Receiver
from tests.running import eventually

EXAMPLES = round(4 * SCALE)  # of each operation, in each mode


def cases_of(operation):
    cases = []
    for mode in GenerationMode:

        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=EXAMPLES,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def collect(case):
            cases.append(case)

        with suppress(Unsatisfiable):  # an operation without input has no wrong input
            collect()
    return cases


@pytest.fixture
def shop(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where Hypothesis and Schemathesis keep their caches
    (table := tmp_path / "stores" / "notes.db").parent.mkdir()
    with closing(sqlite3.connect(table)) as db, db:
        db.execute("CREATE TABLE notes (id TEXT PRIMARY KEY, user_id, content)")
        db.execute("INSERT INTO notes VALUES ('n1', 'ann', 'Likes tea')")
    server.environment |= {
        "MEMORYADMIN_ALLOWED_NETWORKS": "127.0.0.1/32",
        "MEMORYADMIN_ALLOWED_PATHS": str(table.parent),
        "MEMORYADMIN_EMAIL_URL": "",
        "MEMORYADMIN_MODEL": str(embeddings.folder()) if embeddings.is_present() else "off",
    }
    with Receiver() as receiver:
        yield Shop(server.start("--demo"), receiver, table)
        server.stop()


@pytest.mark.fuzz
def test_no_request_gives_a_server_error(server, shop):
    schema = schemathesis.openapi.from_dict(shop.admin.get("/api/v1/schema").json())
    schema.config.generation.update(with_security_parameters=False)
    operations = sorted((result.ok() for result in schema.get_all_operations()), key=turn_of)
    statuses, succeeded, failures = Counter(), set(), {}

    with requests.Session() as session:
        for operation in operations:
            for case, key in shop.aimed(operation, cases_of(operation)):
                headers = {"Authorization": f"Bearer {key}"}
                answer = case.call(server.url, session, headers, timeout=60, allow_redirects=False)
                statuses[answer.status_code] += 1
                if answer.status_code < 300:
                    succeeded.add(operation.label)
                elif answer.status_code >= 500:
                    failures[operation.label] = f"{case.query!a:.200} {case.body!a:.500}"

    print(f"{len(operations)} operations, {statuses.total():,} requests: {dict(statuses)}")
    print("Never succeeded:", sorted({operation.label for operation in operations} - succeeded))
    assert failures == {}, f"See {server.log}"
    assert 401 not in statuses
    assert len(succeeded) > 0.8 * len(operations), "Too few requests got past validation."
    eventually(lambda: shop.admin.get("/api/v1/status").json()["backlog"] == 0, 180)
    assert "Traceback" not in server.output, f"See {server.log}"


def turn_of(operation):
    """Rows are made, changed, read with whatever got into them, and removed."""
    late = "{" in operation.path or "/commands/" in operation.path
    return ["post", "put", "patch", "get", "delete"].index(operation.method), late
