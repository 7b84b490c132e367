import pytest

from memoryadmin.core.environment import allowed_networks
from tests.cast import EMAIL, PLANTED
from tests.documents.conftest import connection, hold_outside_text  # noqa: F401
from tests.notifications.conftest import clock  # noqa: F401
from tests.privacy.conftest import carry_out, erase_observed  # noqa: F401
from tests.privacy.test_parts_of_a_person import erase_parts, team  # noqa: F401
from tests.replays.scripted import KEY, Case, Model, delivery
from tests.spans import Run


@pytest.fixture(autouse=True)
def loopback_is_allowed(settings):
    settings.ALLOWED_NETWORKS = allowed_networks("127.0.0.1/32")


@pytest.fixture
def idle_model():
    with Model() as server:
        yield server


@pytest.fixture
def configure(api, idle_model):
    def put(expect=200, **more):
        return api.put(
            "language-model", {"address": idle_model.url, "model": "small"} | more, expect
        )

    return put


@pytest.fixture
def model(idle_model, configure):
    configure(key=KEY)
    return idle_model


@pytest.fixture
def case_of(exporter, worker, api):
    def analyse(*runs):
        exporter.export(*runs)
        worker.sweeps()
        return Case(api, runs[-1])

    return analyse


@pytest.fixture
def case(case_of):
    return case_of(delivery())


@pytest.fixture
def replay(worker):
    def run(case, **more):
        case.start(**more)
        worker.sweeps()
        return case.latest()

    return run


@pytest.fixture
def conflict(exporter, worker, api):
    exporter.export(
        Run(days_ago=2).writes("a", "Lives in Leeds"), Run().writes("b", "Lives in York")
    )
    worker.sweeps()
    [finding] = api.list("findings", type="conflict")
    return finding["id"]


@pytest.fixture
def hold(exporter):
    def write(content=PLANTED, source=EMAIL):
        context = [{"type": "tool_result", "name": "read_ticket", "text": source}]
        body = {"store": "notes", "subject": "ann", "content": content, "context": context}
        return exporter.post("gate", body)["promotion"]

    return write
