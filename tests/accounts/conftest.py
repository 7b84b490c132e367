import secrets

import pytest

from memoryadmin.core.environment import identity_provider
from tests.accounts.provider import running_company


@pytest.fixture
def company(settings, db):
    with running_company() as company:
        # Its own name, or an earlier test's keys would be remembered if the port came round again.
        name = {"MEMORYADMIN_OIDC_NAME": secrets.token_hex(4)}
        settings.OIDC = identity_provider(company.environment | name)
        yield company
