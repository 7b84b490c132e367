import pytest

from tests.documents.conftest import connection, hold_outside_text  # noqa: F401
from tests.privacy.asking import request_deletion


@pytest.fixture
def carry_out(api, worker):
    def run(request, *agents):
        for _ in range(3):
            worker.sweeps()
            for agent in agents:
                agent.attends()
        return api.get(f"privacy-requests/{request}")

    return run


@pytest.fixture
def erase_observed(api, worker, carry_out):
    """Erase someone whose stores are only observed, attesting each manual task."""

    def run(subject, **more):
        request = request_deletion(api, subject, **more)
        for task in carry_out(request)["waiting_for"]:
            api.post(f"commands/{task['id']}/attest")
        return carry_out(request)

    return run


@pytest.fixture
def told(project):
    """What the privacy officer's channel has been sent."""
    project.channels.create(name="Officer", kind="email", address="o@x.example", topics=["privacy"])
    return lambda: list(project.deliveries.order_by("pk").values_list("text", flat=True))
