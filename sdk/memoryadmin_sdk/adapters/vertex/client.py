"""The governed client, and ADK's service with that client inside it."""

import asyncio
import copy
import inspect
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

import wrapt

from memoryadmin_sdk.adapters.vertex import calls
from memoryadmin_sdk.adapters.vertex.bank import BankAdapter
from memoryadmin_sdk.adapters.vertex.signing_in import api_client
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Ownership

_BANK = re.compile(
    r"(projects/[\w.:-]+/locations/[\w-]+/)?(?:reasoningEngines|memoryBanks)/([\w-]+)", re.ASCII
)
_LEADS_TO_MEMORIES = ("aio", "memory_banks", "memories")
_READS = (calls.retrieve, calls.retrieve_profiles)
_WRITES = (calls.create, calls.generate, calls.ingest_events, calls.delete)
_MEMORIES = {step.__name__: step for step in (*_READS, *_WRITES)}
_STEPS = {"memory_banks": {"ingest_events": calls.ingest_events}, "memories": _MEMORIES}


def wrap(target: Any, setup: Setup, *, bank: str = "", user_key: str = "user_id") -> Any:
    """A client needs `bank`, the resource name that its calls give as `name`."""

    def governor(api: Callable[[], Any], bank: str, filters_reads: bool) -> calls.Bank:
        if not (named := _BANK.fullmatch(bank)):
            raise ValueError("`bank` must be a resource name, such as reasoningEngines/123.")
        adapter = BankAdapter(api, bank, user_key, setup.name, setup.ownership)
        adapter.filters_reads = True
        found = setup.governor(("vertex", named[2]), lambda: adapter)
        found.adapter.filters_reads &= filters_reads
        return found

    if not hasattr(target, "_agent_engine_id"):
        client = getattr(target, "__wrapped__", target)
        # Its `get` and `list` are not filtered.
        return _Governed(client, governor(lambda: client._api_client, bank, False), {})

    # ADK drops the ids of what it retrieves, so the client inside it is what gets governed.
    service = copy.copy(target)
    bank = f"reasoningEngines/{service._agent_engine_id}"
    of_service = governor(lambda: service._build_api_client()._api_client, bank, True)
    client_of = type(service)._get_api_client
    service._get_api_client = lambda: _Governed(client_of(service), of_service, {})
    return service


def connect(settings: dict[str, str], name: str) -> BankAdapter:
    bank = settings["bank"]
    if not ((named := _BANK.fullmatch(bank)) and named[1]):
        raise ValueError("Name the bank as projects/PROJECT/locations/REGION/reasoningEngines/ID.")
    _, project, _, location, *_ = bank.split("/")
    api = api_client(settings["url"], project, location, settings["key"])
    return BankAdapter(lambda: api, bank, settings["user_key"], name, Ownership())


class _Governed(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The client, or a part of it on the way to the memories."""

    def __init__(self, part: Any, bank: calls.Bank, steps: dict[str, Any]) -> None:
        super().__init__(part)
        self._self_bank, self._self_steps = bank, steps

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        if name in _LEADS_TO_MEMORIES:
            return _Governed(found, self._self_bank, _STEPS.get(name, {}))
        step = self._self_steps.get(name)
        return _around(found, step, self._self_bank) if step else found


def _around(method: Any, step: Any, bank: calls.Bank) -> Any:
    def is_ours(arguments: dict[str, Any]) -> bool:
        """By the id alone: a project goes by its name, its number, or neither."""
        named = _BANK.search(arguments.get("name", ""))
        return bool(named and named[2] == bank.adapter.bank.rpartition("/")[2])

    @wraps(method)
    def governed(**arguments: Any) -> Any:
        if not is_ours(arguments):
            return method(**arguments)
        with step(bank, call := calls.Call(arguments)):
            if call.answer is None:
                call.answer = method(**call.arguments)
        return call.answer

    @wraps(method)
    async def agoverned(**arguments: Any) -> Any:
        if not is_ours(arguments):
            return await method(**arguments)
        with ExitStack() as stack:
            around = step(bank, call := calls.Call(arguments))
            if step in _READS:
                stack.enter_context(around)
            else:
                await asyncio.to_thread(stack.enter_context, around)
            if call.answer is None:
                call.answer = await method(**call.arguments)
        return call.answer

    return agoverned if inspect.iscoroutinefunction(method) else governed
