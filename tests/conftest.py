import gc
import itertools
import os
import random
import shutil
import threading
from functools import cache as remembered
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import pytest
from django.core.cache import cache
from django.db import connection
from django.test.testcases import LiveServerThread
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from memoryadmin.accounts.actions import create_project
from tests.cast import Agent, Key, Member, Worker
from tests.live_server import PooledServer
from tests.running import RunningServer, migrated_database, migrated_file

LiveServerThread.server_class = PooledServer

PLACED = ("smoke", "browser", "faults", "fuzz", "node", "package")


def pytest_sessionstart(session):
    if session.config.pluginmanager.has_plugin("dsession"):
        threading.Thread(target=migrated_database).start()  # while xdist's workers collect


def pytest_itemcollected(item):
    """A test that commits for another thread or process to see takes four times as long."""
    marks = {mark.name: mark for mark in item.iter_markers()}
    commits = "django_db" in marks and marks["django_db"].kwargs.get("transaction")
    if (commits or "transactional_db" in item.fixturenames) and marks.keys().isdisjoint(PLACED):
        item.add_marker("slow")


def pytest_collection_finish():
    """What is imported by now stays, so the collector need not walk it again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


if connection.vendor == "sqlite":

    @pytest.fixture(scope="session")
    def django_db_setup(django_test_environment):
        connection.settings_dict["NAME"] = connection.settings_dict["TEST"]["NAME"]
        shutil.copy(migrated_file(), connection.settings_dict["NAME"])

else:

    @pytest.fixture(scope="session")
    def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix):
        connection.settings_dict["TEST"]["TEMPLATE"] = migrated_database()

    @pytest.fixture(scope="session", autouse=True)
    def _flush_deletes_rows():
        """TRUNCATE makes new files for every table and index, however few rows there are."""

        def statements(_operations, _style, tables, **_):
            deletions = "".join(f'DELETE FROM "{table}";' for table in tables)
            return [f"SET LOCAL session_replication_role = replica; {deletions}"]  # no triggers

        with patch.object(type(connection.ops), "sql_flush", statements):
            yield


@pytest.fixture(scope="session", autouse=True)
def _certificates_are_read_once():
    """httpx reads every root certificate for each client, even one that speaks plain HTTP."""

    @remembered
    def context(_roots, **options):
        return httpx.create_ssl_context(**options)

    def shared(**options):
        return context((os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")), **options)

    with patch("httpx._transports.default.create_ssl_context", shared):
        yield


@pytest.fixture(scope="session", autouse=True)
def _flush_only_deletes():
    """Triggers and statistics outlast a flush, and no test uses Django's own permissions."""
    with patch("django.core.management.commands.flush.emit_post_migrate_signal"):
        yield


@pytest.fixture(autouse=True)
def _checkpoint_ids_start_from_now(monkeypatch):
    """LangGraph's ids never go back, so one test's journey in time would date the next one's."""
    monkeypatch.setattr("langgraph.checkpoint.base.id._last_v6_timestamp", None)


@pytest.fixture(autouse=True)
def _keys_and_ids_follow_the_hash_seed(request, monkeypatch):
    """Their hashes order rows that tie, so a failure would otherwise not repeat."""
    chance = random.Random(hash(request.node.nodeid))
    keys = SimpleNamespace(token_hex=lambda size: chance.randbytes(size).hex())
    monkeypatch.setattr("memoryadmin.accounts.models.secrets", keys)
    monkeypatch.setattr("tests.spans._ids", itertools.count(chance.getrandbits(48)))


@pytest.fixture(autouse=True)
def _nothing_is_cached():
    cache.clear()


@pytest.fixture
def project(db):
    return create_project("Shop")


@pytest.fixture
def exporter(project):
    return Key(project, "agent")


@pytest.fixture
def api(project):
    return Key(project, "admin")


@pytest.fixture
def administrator(project):
    return Member(project, "administrator")


@pytest.fixture
def reviewer(project):
    return Member(project, "reviewer")


@pytest.fixture
def worker():
    return Worker()


@pytest.fixture
def start_agent(transactional_db, live_server, exporter, tmp_path):
    started = []

    def start(name="agent", url=live_server.url):
        started.append(Agent(url, exporter.token, tmp_path / name))
        return started[-1]

    yield start
    for agent in started:
        agent.close()


@pytest.fixture
def agent(start_agent):
    return start_agent()


@pytest.fixture
def trace_with_openinference():
    """Switches OpenInference on, and returns the function that flushes its spans."""
    provider = TracerProvider()

    def start(url, key):
        exporter = OTLPSpanExporter(f"{url}/v1/traces", headers={"Authorization": f"Bearer {key}"})
        provider.add_span_processor(BatchSpanProcessor(exporter))
        LangChainInstrumentor().instrument(tracer_provider=provider)
        return provider.force_flush

    yield start
    if LangChainInstrumentor().is_instrumented_by_opentelemetry:
        LangChainInstrumentor().uninstrument()
    provider.shutdown()


@pytest.fixture
def server(tmp_path):
    """`memoryadmin serve`, not yet started."""
    with RunningServer(tmp_path / "home", migrated=True) as running:
        yield running
