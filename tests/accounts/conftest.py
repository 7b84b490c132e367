import pytest

from memoryadmin.core.environment import identity_provider
from tests.accounts.people import running_company


@pytest.fixture(scope="module")
def provider():
    with running_company() as company:
        yield company


@pytest.fixture
def company(provider, settings, db):
    settings.OIDC = identity_provider(provider.environment)
    return provider
