import pytest

from memoryadmin.provenance import embeddings
from tests.privacy.conftest import carry_out, erase_observed  # noqa: F401


@pytest.fixture(params=["with the model", "without"])
def with_and_without_model(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(embeddings, "model", lambda: None)
