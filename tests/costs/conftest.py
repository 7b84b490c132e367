import pytest


@pytest.fixture
def spent(exporter, worker, api):
    """Sends the runs, and returns what the API then says of model calls."""

    def send(*runs, **query):
        if runs:
            exporter.export(*runs)
        worker.sweeps()
        return api.get("costs", **query)["model_calls"]

    return send
