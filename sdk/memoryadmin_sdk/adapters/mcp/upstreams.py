"""How a proxy with several clients keeps its hold on the memory server."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from mcp.shared.message import SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from memoryadmin_sdk.adapters.mcp.session import Refused, Reply, Session, meta_of
from memoryadmin_sdk.adapters.mcp.tools import Json

Upstream = Callable[[], AbstractAsyncContextManager[tuple[Any, Any]]]

WINDING_DOWN = 60  # seconds for which a server may still speak of a call that was given up


class Remote:
    """A server at a URL. Each client has a session, and ours is renewed when it is lost."""

    def __init__(self, upstream: Upstream) -> None:
        self.join, self._renewing = upstream, asyncio.Lock()
        self._ends = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self.session: Session

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Future[None]]:
        """Yields what is done once the server is gone for good, which this one never is."""
        try:
            yield asyncio.get_running_loop().create_future()
        finally:
            self._ends.set()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def ask(self, method: str, params: Json) -> Json:
        session = self.session
        try:
            return await session.ask(method, params)
        except (Refused, ConnectionError) as problem:
            async with self._renewing:
                if session is self.session:
                    if await _answers(session):
                        raise
                    await self.initialize()
            if isinstance(problem, Refused) and problem.error.code == CONNECTION_CLOSED:
                raise  # the server may have carried it out
        return await self.session.ask(method, params)

    async def initialize(self) -> None:
        self._ends.set()
        self._ends = ends = asyncio.Event()
        opened = asyncio.Future[Session]()

        async def keep() -> None:  # a transport must be left in the task that entered it
            async with self.join() as streams:
                listening = asyncio.create_task((session := Session(streams)).listen())
                opened.set_result(session)
                await ends.wait()
                listening.cancel()

        self._tasks.add(task := asyncio.create_task(keep()))
        task.add_done_callback(self._tasks.discard)
        either: list[asyncio.Future[Any]] = [opened, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()
        await opened.result().initialize({})
        self.session = opened.result()


async def _answers(session: Session) -> bool:
    with suppress(Refused, ConnectionError):
        await session.ask("ping", {})
        return True
    return False


class _Guest:
    """Both streams of one client's session with a `Local` server."""

    def __init__(self, server: "Local") -> None:
        self._server, self.inbox = server, asyncio.Queue[JSONRPCMessage]()
        self.resources = set[str]()  # that it has subscribed to

    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        while True:
            yield SessionMessage(await self.inbox.get())

    async def send(self, sent: SessionMessage) -> None:
        await self._server.pass_on(self, sent.message)


class _Asked(NamedTuple):
    guest: _Guest
    id: RequestId
    token: Any  # for progress


class Local:
    """One process for all. A second could keep an erased record in memory, and write it back."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream, self._numbers = upstream, count()
        self._guests: set[_Guest] = set()
        self._asked: dict[object, _Asked] = {}  # by the id under which the server knows it
        self._given_up: dict[object, tuple[_Guest, float]] = {}  # and until when it counts as open
        self._hello: Json = {}
        self.session: Session

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Future[None]]:
        """Yields what is done once the server is gone for good."""
        async with self._upstream() as streams:
            self.session = Session(streams)
            listening = asyncio.create_task(self.session.listen(self._deliver))
            try:
                yield listening
            finally:
                listening.cancel()  # or it would fail on the closed streams, with a traceback

    async def initialize(self) -> None:
        self._hello = await self.session.initialize({"sampling": {}})

    async def ask(self, method: str, params: Json) -> Json:
        return await self.session.ask(method, params)

    @asynccontextmanager
    async def join(self) -> AsyncIterator[tuple[Any, Any]]:
        self._guests.add(guest := _Guest(self))
        try:
            yield guest, guest
        finally:
            self._guests.remove(guest)
            self._give_up([key for key, asked in self._asked.items() if asked.guest is guest])

    async def pass_on(self, guest: _Guest, message: JSONRPCMessage) -> None:
        """Clients number their requests alike, so each gets a number of ours."""
        match message:
            case JSONRPCRequest(method="initialize"):
                hello = self._hello_to((message.params or {}).get("protocolVersion"))
                guest.inbox.put_nowait(JSONRPCResponse(jsonrpc="2.0", id=message.id, result=hello))
            case JSONRPCRequest() if self._keeps_subscription(guest, message):
                guest.inbox.put_nowait(JSONRPCResponse(jsonrpc="2.0", id=message.id, result={}))
            case JSONRPCRequest():
                number, meta = f"client-{next(self._numbers)}", meta_of(message)
                self._asked[number] = _Asked(guest, message.id, meta.get("progressToken"))
                if "progressToken" in meta:
                    message = _with(message, _meta=meta | {"progressToken": number})
                await self.session.send(message.model_copy(update={"id": number}))
            case JSONRPCNotification(method="notifications/cancelled"):
                meant = guest, (message.params or {}).get("requestId")
                self._give_up(keys := [k for k, asked in self._asked.items() if asked[:2] == meant])
                for key in keys:
                    await self.session.send(_with(message, requestId=key))
            case JSONRPCNotification(method="notifications/initialized"):
                pass
            case _:
                await self.session.send(message)

    def _keeps_subscription(self, guest: _Guest, request: JSONRPCRequest) -> bool:
        """Notes who follows a resource. True if the request would end another's subscription."""
        uri = str((request.params or {}).get("uri"))
        if request.method == "resources/subscribe":
            guest.resources.add(uri)
        if request.method != "resources/unsubscribe":
            return False
        guest.resources.discard(uri)
        return any(uri in other.resources for other in self._guests)

    def _give_up(self, keys: list[object]) -> None:
        now = time.monotonic()
        self._given_up = {key: call for key, call in self._given_up.items() if call[1] > now}
        for key in keys:
            self._given_up[key] = self._asked.pop(key).guest, now + WINDING_DOWN

    def _hello_to(self, version: Any) -> Json:
        """A client hangs up on a version that is newer than its own."""
        is_older = (
            version in HANDSHAKE_PROTOCOL_VERSIONS and version < self._hello["protocolVersion"]
        )
        return self._hello | {"protocolVersion": version} if is_older else self._hello

    async def _deliver(self, message: JSONRPCMessage) -> None:
        if isinstance(message, Reply):
            self._given_up.pop(message.id, None)
            if asked := self._asked.pop(message.id, None):
                asked.guest.inbox.put_nowait(message.model_copy(update={"id": asked.id}))
        elif message.method == "notifications/progress":
            if asked := self._asked.get(str((message.params or {}).get("progressToken"))):
                asked.guest.inbox.put_nowait(_with(message, progressToken=asked.token))
        elif message.method.endswith("/list_changed"):
            for guest in self._guests:
                guest.inbox.put_nowait(message)
        elif message.method == "notifications/resources/updated":
            uri = str((message.params or {}).get("uri"))
            for guest in self._guests:
                if any(uri == r or uri.startswith(f"{r.rstrip('/')}/") for r in guest.resources):
                    guest.inbox.put_nowait(message)
        elif guest_alone := self._only_asker():
            guest_alone.inbox.put_nowait(message)
        else:
            await self.session.decline(message)

    def _only_asker(self) -> _Guest | None:
        """A pipe does not say which call a message is about, and it may quote that call."""
        askers = {asked.guest for asked in self._asked.values()}
        lingering = {guest for guest, end in self._given_up.values() if end > time.monotonic()}
        is_busy = self.session.is_waiting or lingering - askers
        return askers.pop() if len(askers) == 1 and not is_busy else None


def _with(message: JSONRPCRequest | JSONRPCNotification, **params: Any) -> JSONRPCMessage:
    return message.model_copy(update={"params": (message.params or {}) | params})
