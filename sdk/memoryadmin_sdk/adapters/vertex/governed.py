"""The governed client, and ADK's service with that client inside it."""

import copy
from collections.abc import Callable
from typing import Any

from agentplatform._genai.client import Client

from memoryadmin_sdk.adapters.intercepting import Intercepted, Pace, bare
from memoryadmin_sdk.adapters.vertex.adapter import BANK, BankAdapter
from memoryadmin_sdk.adapters.vertex.hooks import Hooks
from memoryadmin_sdk.adapters.vertex.signing_in import api_client
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Ownership


def wrap(target: Any, setup: Setup, *, bank: str = "", user_key: str = "user_id") -> Any:
    """A client needs `bank`, the resource name that its calls give as `name`."""

    def governor(api: Callable[[], Any], bank: str, filters_reads: bool) -> Governor[BankAdapter]:
        if not (named := BANK.fullmatch(bank)):
            raise ValueError("`bank` must be a resource name, such as reasoningEngines/123.")
        adapter = BankAdapter(api, bank, user_key, setup.name, setup.ownership)
        adapter.filters_reads = True
        found = setup.governor(("vertex", named[2]), lambda: adapter)
        found.adapter.filters_reads &= filters_reads
        return found

    if not hasattr(target, "_agent_engine_id"):
        client = bare(target)
        # Its `get` and `list` are not filtered.
        return _Governed(client, governor(lambda: client._api_client, bank, False))

    # ADK drops the ids of what it retrieves, so the client inside it is what gets governed.
    service = copy.copy(target)
    bank = f"reasoningEngines/{service._agent_engine_id}"
    of_service = governor(lambda: service._build_api_client()._api_client, bank, True)
    client_of = type(service)._get_api_client
    if client_of.__module__.partition(".")[0] != "google":
        raise TypeError("A service that supplies a client of its own could go around the gate.")
    service._get_api_client = lambda: _Governed(client_of(service), of_service)
    return service


def connect(settings: dict[str, str], name: str) -> BankAdapter:
    bank = settings["bank"]
    if not ((named := BANK.fullmatch(bank)) and named[1]):
        raise ValueError("Name the bank as projects/PROJECT/locations/REGION/reasoningEngines/ID.")
    _, project, _, location, *_ = bank.split("/")
    api = api_client(settings["url"], project, location, settings["key"])
    return BankAdapter(lambda: api, bank, settings["user_key"], name, Ownership())


class _Governed(Intercepted):
    def __init__(self, client: Any, governor: Governor[BankAdapter]) -> None:
        pace = Pace(is_async=not isinstance(client, Client))
        super().__init__(client, Hooks(governor, pace).by_name(), pace)
        self._self_governor = governor

    @property
    def aio(self) -> "_Governed":
        return _Governed(self.__wrapped__.aio, self._self_governor)
