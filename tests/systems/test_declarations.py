import re
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

from memoryadmin_sdk.adapters import systems

PROJECT = tomllib.loads((Path(__file__).parents[2] / "sdk/pyproject.toml").read_text("utf-8"))
EXTRAS = PROJECT["project"]["optional-dependencies"]


@pytest.mark.parametrize("key", systems())
def test_a_declaration_names_a_module_that_exists(key):
    assert find_spec(systems()[key].module)


def test_each_extra_installs_what_its_pages_systems_ask_for():
    asked = {}
    for system in systems().values():
        for package in system.package.split():
            asked.setdefault(system.page, set()).add(package)
    installed = {
        page: {re.split("[<>=]", requirement)[0] for requirement in requirements}
        for page, requirements in EXTRAS.items()
    }
    assert installed == asked
