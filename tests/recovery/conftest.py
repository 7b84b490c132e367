import io

import pytest
from django.core.management import call_command

from tests.privacy.conftest import carry_out, connection, erase_observed  # noqa: F401


@pytest.fixture(autouse=True)
def journal(transactional_db, settings, tmp_path):
    settings.JOURNAL = tmp_path / "journal"
    return settings.JOURNAL


@pytest.fixture
def run():
    def command(*arguments):
        return call_command(*map(str, arguments), stdout=io.StringIO())

    return command


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "shop.backup"
