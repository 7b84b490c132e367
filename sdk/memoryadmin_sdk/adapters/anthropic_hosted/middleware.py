"""Stands in a client's own chain, so every way to make a call passes it, sync or async."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple, TypeVar

import httpx2
from anthropic import (
    Anthropic,
    APIRequest,
    APIResponse,
    AsyncAnthropic,
    AsyncAPIResponse,
    Middleware,
)

from memoryadmin_sdk.adapters.intercepting import Method, Pace, Steps

Json = dict[str, Any]
Client = Anthropic | AsyncAnthropic
C = TypeVar("C", Anthropic, AsyncAnthropic)


class AttemptFailed(Exception):
    """Marks a span. The client gets the response, and retries or raises as usual."""


class Plan(NamedTuple):
    """What to do about one attempt at a call."""

    instead: tuple[int, Json] | None = None  # a status and a body, and nothing is sent
    span: AbstractContextManager[object] = nullcontext()
    on_body: Callable[[Json], None] | None = None
    on_stream: Callable[[httpx2.Response], httpx2.Response] | None = None


class Watcher(Middleware):
    def __init__(self, client: Client, key: object) -> None:
        self._client, self.key = client, key

    def planner(self, request: APIRequest) -> Plan | Callable[[], Plan] | None:
        """None for a call that is not ours, and a function where planning has to wait."""
        raise NotImplementedError

    def added_to(self, client: C) -> C:
        """A copy of the client. This takes the place of an earlier watcher of the same thing."""
        others: list[Any] = [entry for entry in client.middleware if not self._replaces(entry)]
        return client.with_options(middleware=[*others, self])

    def handle(self, request: APIRequest, call_next: Any) -> Any:
        pace = Pace(is_async=False)
        return pace.run(self._attempt(request, call_next, pace))

    async def handle_async(self, request: APIRequest, call_next: Any) -> Any:
        pace = Pace(is_async=True)
        return await pace.run(self._attempt(request, call_next, pace))

    def _attempt(self, request: APIRequest, call_next: Method, pace: Pace) -> Steps:
        if (planned := self.planner(request)) is None:
            return (yield call_next(request))
        plan: Plan = (yield pace.aside(planned)) if callable(planned) else planned
        if plan.instead:
            kind = AsyncAPIResponse if pace.is_async else APIResponse
            return self._made_up(kind, request, *plan.instead)
        with suppress(AttemptFailed), plan.span:
            response = yield call_next(request)
            if _has_body(request, response, plan) and plan.on_body:
                body = yield response.json()
                yield pace.aside(plan.on_body, body)
        return response

    def _replaces(self, entry: object) -> bool:
        return isinstance(entry, Watcher) and entry.key == self.key

    def _made_up(self, kind: Any, request: APIRequest, status: int, body: Json) -> Any:
        sent = httpx2.Request(request.method, self._client.base_url.join(request.url))
        headers = {"x-should-retry": "false"}
        return kind(
            raw=httpx2.Response(status, json=body, headers=headers, request=sent),
            cast_to=request.cast_to,
            client=self._client,
            stream=False,
            stream_cls=None,
            options=request.options,
        )


def unwatched(client: C) -> C:
    """A copy for our own calls, which are no use of a memory."""
    theirs = [entry for entry in client.middleware if not isinstance(entry, Watcher)]
    return client.with_options(middleware=theirs, open_telemetry=False)


def body_of(request: APIRequest) -> Json:
    """By now it is plain data, with `extra_body` merged in."""
    return request.json if isinstance(request.json, dict) else {}


def _has_body(request: APIRequest, response: Any, plan: Plan) -> bool:
    """A stream has none yet, and is tapped instead."""
    if not response.http_response.is_success:
        raise AttemptFailed
    if request.stream and plan.on_stream:
        response.http_response = plan.on_stream(response.http_response)
    return not request.stream
