import pytest


@pytest.fixture
def analysed(exporter, worker):
    def send(*runs, **options):
        exporter.export(*runs, **options)
        worker.sweeps()

    return send
