"""Serves the proxy over Streamable HTTP, to this machine alone."""

import asyncio
import socket
import sys
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import uvicorn
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import Message, Receive, Scope, Send

MAX_SESSIONS, IDLE_SECONDS = 100, 1800

# Otherwise a web page could reach the server's tools through its visitor's browser.
_HOSTS = ["127.0.0.1:*", "localhost:*"]
_LOCAL = TransportSecuritySettings(
    allowed_hosts=_HOSTS, allowed_origins=[f"http://{host}" for host in _HOSTS]
)

Serve = Callable[[tuple[Any, Any]], Awaitable[object]]  # runs one client's session


class Listener:
    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._sessions: dict[str, StreamableHTTPServerTransport] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, port: int) -> None:
        with socket.create_server(("127.0.0.1", port)) as sock:
            address = f"http://127.0.0.1:{sock.getsockname()[1]}/mcp"
            print(f"The proxy is at {address}", file=sys.stderr, flush=True)
            config = uvicorn.Config(
                self, lifespan="off", log_level="warning", timeout_graceful_shutdown=1
            )
            await uvicorn.Server(config).serve([sock])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        session_id = request.headers.get(MCP_SESSION_ID_HEADER)
        if refusal := await TransportSecurityMiddleware(_LOCAL).validate_request(request):
            await refusal(scope, receive, send)
        elif transport := self._sessions.get(session_id or ""):
            await transport.handle_request(scope, receive, send)
        elif session_id:
            await PlainTextResponse("There is no such session.", 404)(scope, receive, send)
        elif request.headers.get("mcp-method", "initialize") != "initialize":
            # A client of the protocol that has no sessions then falls back to the handshake.
            await PlainTextResponse("Start with `initialize`.", 400)(scope, receive, send)
        elif len(self._sessions) >= MAX_SESSIONS:
            await PlainTextResponse("Too many sessions are open.", 503)(scope, receive, send)
        else:
            await self._open(scope, receive, send)

    async def _open(self, scope: Scope, receive: Receive, send: Send) -> None:
        session_id, connected = uuid.uuid4().hex, asyncio.Event()
        transport = StreamableHTTPServerTransport(session_id, idle_timeout=IDLE_SECONDS)

        async def run() -> None:
            try:
                async with transport.connect() as streams:
                    connected.set()
                    with transport.idle_scope or anyio.CancelScope():
                        await self._serve(streams)
            finally:
                del self._sessions[session_id]
                await transport.terminate()

        async def end_if_refused(message: Message) -> None:
            await send(message)
            if message.get("status", 200) >= 400:
                await transport.terminate()

        self._sessions[session_id] = transport
        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._tasks.discard)
        await connected.wait()
        await transport.handle_request(scope, receive, end_if_refused)
