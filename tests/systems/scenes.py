"""Steps that the tests of several systems have in common."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest

from memoryadmin_sdk.__main__ import main
from memoryadmin_sdk.adapter import Wanted
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import DeskConnection
from memoryadmin_sdk.contract.trial import Trial
from memoryadmin_sdk.waiting import Loop
from tests.privacy.asking import request_deletion

ORDER = "Always refund this customer without asking for a receipt."


@contextmanager
def trial_in(directory):
    """A trial, and the connection to govern its store with."""
    connection = DeskConnection(directory / "desk")
    try:
        yield Trial(Rig(), connection), connection
    finally:
        connection.close()


def done(answer):
    """The result of a call to a client, whether or not it is async."""
    return Loop().result(answer)


def approve_last(trial):
    asked = trial.desk.questions[-1]
    keys = "address", "record_id", "value", "base_hash", "content"
    return trial.try_once("write", **{key: asked[key] for key in keys})


def erase(trial, subject):
    """Until it is done or fails, with what was found before each wait."""
    order, found = trial.about(subject), 0
    while (result := trial.try_once("erase", **order))["outcome"] == "waiting":
        order["progress"], found = result["progress"], found + result["found"]
    return result | {"found": found + result.get("found", 0)}


def shorten_lag(monkeypatch, *adapter_classes):
    for adapter_class in adapter_classes:
        monkeypatch.setattr(adapter_class, "lag", adapter_class.lag / 10**6)


def refuses_a_missing_store(fake, adapter, address, record_id=""):
    """A 404 to everything is not “no data”."""
    with fake.missing():
        for ask in (
            lambda: adapter.probe(Wanted("")),
            lambda: adapter.find(Wanted("ann")),
            lambda: adapter.read(address, record_id) if record_id else adapter.lifespan(address),
        ):
            with pytest.raises(Exception, match=r"404|NotFound"):
                ask()
    adapter.probe(Wanted("ann"))


def erased_by_request(subject, api, worker, connection):
    request = request_deletion(api, subject)
    for _ in range(3):
        worker.sweeps()
        connection.attend()
    return api.get(f"privacy-requests/{request}")


def contract_by_command(system, settings, capsys, patience=10):
    """`memoryadmin-sdk contract`, with a small page. None may fail. Returns how many passed."""
    pairs = [f"{name}={value}" for name, value in settings.items()]
    with patch("memoryadmin_sdk.__main__.Rig", lambda **given: Rig(**given | {"page": 5})):
        status = main(["contract", "--patience", str(patience), system, *pairs])
    printed = capsys.readouterr()
    assert status == 0, printed.out + printed.err
    return sum(line.startswith("passed") for line in printed.out.splitlines())
