"""What a server must have installed to connect each system."""

import re
from dataclasses import replace

import pytest

from memoryadmin.stores.connections.actions import connectable
from memoryadmin_sdk.adapters import systems
from tests.cast import text_of
from tests.running import CHECKOUT


def names_in(lock):
    return set(re.findall(r"^([\w.-]+)==", (CHECKOUT / lock).read_text(), re.M))


[IMAGE_LOCK] = re.findall(r"pip install .*-r (\S+)", (CHECKOUT / "Dockerfile").read_text())


@pytest.mark.parametrize("key", connectable())
def test_the_image_has_what_each_system_connects_with(key):
    needed = {name.partition("[")[0] for name in systems()[key].connection_packages}
    assert needed <= names_in(IMAGE_LOCK), "Add it to the `image` group, and run `make lock`."


def test_the_image_has_what_the_server_needs():
    assert names_in("requirements/run.txt") <= names_in(IMAGE_LOCK)
    assert f"!{IMAGE_LOCK}" in (CHECKOUT / ".dockerignore").read_text().split()


def test_the_form_names_only_the_packages_that_are_missing(administrator, monkeypatch):
    assert "pip install" not in text_of(administrator.opens("/stores/new", system="sql"))
    lacking = replace(systems()["sql"], package="sqlalchemy absent-driver[binary]")
    monkeypatch.setitem(systems(), "sql", lacking)
    shown = text_of(administrator.opens("/stores/new", system="sql"))
    assert "pip install 'absent-driver[binary]'" in shown
