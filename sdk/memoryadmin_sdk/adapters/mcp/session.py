"""One session with the memory server, shared by a client's requests and the proxy's own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from itertools import count
from typing import Any

import anyio
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    METHOD_NOT_FOUND,
    PROTOCOL_VERSION_META_KEY,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)
from mcp.types.version import LATEST_HANDSHAKE_VERSION

from memoryadmin_sdk.adapters.mcp.tools import Json

Reply = JSONRPCResponse | JSONRPCError
Deliver = Callable[[JSONRPCMessage], Awaitable[None]]

ENDED = "The memory server has ended."
_OURS = "memoryadmin-"
_ENVELOPE = "io.modelcontextprotocol/"


class Refused(Exception):
    """The server answered a request with a JSON-RPC error, or will never answer."""

    def __init__(self, error: ErrorData) -> None:
        super().__init__(error.message)
        self.error = error


class Session:
    def __init__(self, streams: tuple[Any, Any]) -> None:
        self._incoming: AsyncIterator[SessionMessage | Exception] = streams[0]
        self._outgoing = streams[1]
        self._waiting: dict[RequestId, asyncio.Future[Json]] = {}
        self._numbers, self._version, self._has_ended = count(), "", False
        self._envelope: Json = {}  # which takes the handshake's place in the newer protocol
        self.tools: dict[str, Json] = {}

    async def listen(self, deliver: Deliver | None = None) -> None:
        """Until the server ends. `deliver` gets every message that nobody here waits for."""
        try:
            async for received in self._incoming:
                if isinstance(received, Exception):
                    continue  # the transport has logged it
                message = received.message
                if not (isinstance(message, Reply) and self._settle(message)):
                    await (deliver or self.decline)(message)
                if getattr(received.metadata, "error_type", None) is SessionNotFoundError:
                    return  # it has restarted, and only a new session will be served
        finally:
            self._has_ended = True
            for request_id in list(self._waiting):
                self.abandon(request_id, ENDED)

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    async def decline(self, message: JSONRPCMessage) -> None:
        """For a message of the server's that has no client to go to."""
        if isinstance(message, JSONRPCRequest) and message.method == "ping":
            await self.send(JSONRPCResponse(jsonrpc="2.0", id=message.id, result={}))
        elif isinstance(message, JSONRPCRequest):
            error = ErrorData(code=METHOD_NOT_FOUND, message="No one client can be asked.")
            await self.send(JSONRPCError(jsonrpc="2.0", id=message.id, error=error))

    async def send(self, message: JSONRPCMessage) -> None:
        if self._has_ended:
            raise ConnectionError(ENDED)
        metadata = ClientMessageMetadata(headers=self._headers(message))
        try:
            await self._outgoing.send(SessionMessage(message, metadata))
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise ConnectionError(ENDED) from None

    async def exchange(self, request: JSONRPCRequest) -> Json:
        self._waiting[request.id] = answer = asyncio.get_running_loop().create_future()
        try:
            await self.send(request)
            result: Json = await answer
        finally:
            self._waiting.pop(request.id, None)
        if request.method == "initialize":
            self._version = result.get("protocolVersion", "")
        return result

    def abandon(self, request_id: RequestId, why: str) -> None:
        error = ErrorData(code=CONNECTION_CLOSED, message=why)
        self._settle(JSONRPCError(jsonrpc="2.0", id=request_id, error=error))

    def follow(self, request: JSONRPCRequest) -> None:
        """Our own requests must speak the version of the protocol that the client chose."""
        told = meta_of(request).items()
        self._envelope = {name: value for name, value in told if name.startswith(_ENVELOPE)}

    async def ask(self, method: str, params: Json) -> Json:
        if PROTOCOL_VERSION_META_KEY in self._envelope:
            params = params | {"_meta": self._envelope}
        number = f"{_OURS}{next(self._numbers)}"
        request = JSONRPCRequest(jsonrpc="2.0", id=number, method=method, params=params)
        return await self.exchange(request)

    async def initialize(self, capabilities: Json) -> Json:
        """For a session that has no client."""
        us = {"name": "memoryadmin", "version": "1"}
        hello = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "clientInfo": us}
        answer = await self.ask("initialize", hello | {"capabilities": capabilities})
        await self.send(JSONRPCNotification(jsonrpc="2.0", method="notifications/initialized"))
        return answer

    async def list_tools(self) -> dict[str, Json]:
        tools: dict[str, Json] = {}
        cursor: Json = {}
        while True:
            page = await self.ask("tools/list", cursor)
            tools |= {tool["name"]: tool for tool in page["tools"]}
            if not page.get("nextCursor"):
                self.tools = tools
                return tools
            cursor = {"cursor": page["nextCursor"]}

    def _settle(self, reply: Reply) -> bool:
        answer = None if reply.id is None else self._waiting.pop(reply.id, None)
        if answer and not answer.done():
            if isinstance(reply, JSONRPCError):
                answer.set_exception(Refused(reply.error))
            else:
                answer.set_result(reply.result)
        return bool(answer) or str(reply.id).startswith(_OURS)

    def _headers(self, message: JSONRPCMessage) -> dict[str, str]:
        """What a client of an HTTP server would have sent. A pipe ignores them."""
        if not isinstance(message, JSONRPCRequest | JSONRPCNotification):
            return {}
        if not (version := meta_of(message).get(PROTOCOL_VERSION_META_KEY)):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        params, method = message.params or {}, message.method
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and isinstance(given := params.get("arguments"), dict):
                marked = inbound.x_mcp_header_map(self.tools.get(name, {}).get("inputSchema"))
                headers |= inbound.mcp_param_headers(marked, given)
        return headers


def meta_of(message: JSONRPCRequest | JSONRPCNotification) -> Json:
    meta = (message.params or {}).get("_meta")
    return meta if isinstance(meta, dict) else {}
