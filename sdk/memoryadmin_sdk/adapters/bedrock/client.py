"""What both services need of a boto3 client."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import wrapt
from botocore.config import Config
from botocore.session import Session

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.conversation import RECENT, Said
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Owner

Json = dict[str, Any]
Send = Callable[..., Json]

# Each is (name in a config file, environment variable, default, conversion).
_NO_PROFILE = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}


def opened(service: str, settings: dict[str, str]) -> Any:
    """A client that takes no profile, credentials or proxy from the machine that it runs on."""
    return Session(_NO_PROFILE).create_client(
        service,
        region_name=settings["region"],
        endpoint_url=settings["url"],
        aws_access_key_id=settings["access_key_id"],
        aws_secret_access_key=settings["secret_access_key"],
        aws_session_token=settings["session_token"] or None,
        config=Config(
            connect_timeout=10,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": 4},
            proxies={},
            signature_version="v4",  # and not a bearer token from the environment
            defaults_mode="standard",  # "auto" asks the instance's metadata service
        ),
    )


def all_pages(call: Send, key: str, **request: Any) -> Iterator[Json]:
    while True:
        page = call(**request)
        yield from page.get(key, ())
        if not page.get("nextToken"):
            return
        request["nextToken"] = page["nextToken"]


def suitable(client: Any, service: str, setup: Setup) -> Any:
    """The client without our wrapper, once it is known to suit."""
    if (found := client.meta.service_model.service_name) != service:
        raise TypeError(f"This needs a “{service}” client, not one for “{found}”.")
    if isinstance(setup.ownership.subject, str):
        raise TypeError("This client reaches everyone's memory, so `subject` must be a function.")
    return bare(client)


def appending(governor: Governor[Any], session: str, owner: Owner, said: Iterable[Said]) -> Any:
    """A span for a turn. `Governor.threading` would take the session's id for an address."""
    setting = governor.setting(owner)
    setting = replace(setting, thread=session, user=owner.subject or setting.user)
    RECENT.add(setting.tenant, setting.user, said)
    tracer, store = governor.connection.tracer, governor.adapter.name
    return reporting.operation(tracer, "append_session", store, setting)


def governed(method: Callable[..., Json]) -> Callable[..., Json]:
    """The method gets its governor, the real call and the request. Other resources pass by."""

    def call(client: "GovernedClient", **request: Any) -> Json:
        send: Send = getattr(client.__wrapped__, method.__name__)
        governor = client._self_governors.get(client.resource_of(request))
        return method(client, governor, send, request) if governor else send(**request)

    call.__name__ = method.__name__
    return call


class GovernedClient(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """One client can reach several memories or agents. Each `govern` adds one."""

    def __init__(self, client: Any, resource: Hashable, governor: Governor[Any]) -> None:
        super().__init__(bare(client))
        earlier = client._self_governors if isinstance(client, GovernedClient) else {}
        self._self_governors: dict[Hashable, Governor[Any]] = earlier | {resource: governor}

    def resource_of(self, request: Json) -> Hashable:
        raise NotImplementedError

    def get_paginator(self, operation_name: str) -> Any:
        """Bound to this wrapper, or its pages would go unseen."""
        return type(self.__wrapped__).get_paginator(self, operation_name)
