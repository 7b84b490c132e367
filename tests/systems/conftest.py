import os

import pytest

from tests.systems.kit import run_example
from tests.systems.scenes import trial_in

# Before any framework is imported: none may report its use, or look for cloud credentials.
os.environ |= {
    "AGNO_TELEMETRY": "false",
    "ANONYMIZED_TELEMETRY": "False",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",  # or its first run offers to upload a trace
    "GRAPHITI_TELEMETRY_ENABLED": "false",
    "MEM0_DIR": os.path.join(os.environ["MEMORYADMIN_HOME"], "mem0"),  # noqa: PTH118
    "MEM0_TELEMETRY": "False",
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


@pytest.fixture
def passes_the_four_checks(transactional_db, live_server, exporter, tmp_path):
    return lambda page: run_example(page, live_server.url, exporter.token, tmp_path)


@pytest.fixture
def connection(transactional_db, live_server, exporter, tmp_path):
    """To the real server, with no thread: call `attend`."""
    from memoryadmin_sdk import Connection

    opened = Connection(
        live_server.url, exporter.token, spool_dir=tmp_path / "spool", interval=None
    )
    yield opened
    opened.close()


@pytest.fixture
def trial(tmp_path):
    """Gives orders to whatever is governed on `trial.connection`."""
    with trial_in(tmp_path) as (made, connection):
        made.connection = connection
        yield made
