"""`memoryadmin-sdk mcp`: joins a client, the memory server and memoryadmin."""

import argparse
import asyncio
import logging
import os
import shutil
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import Any

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from memoryadmin_sdk.adapters.mcp.adapter import Options
from memoryadmin_sdk.adapters.mcp.governed import Memory
from memoryadmin_sdk.adapters.mcp.relay import Relay
from memoryadmin_sdk.adapters.mcp.session import ENDED, Refused, Session
from memoryadmin_sdk.adapters.mcp.stdio import Stdio
from memoryadmin_sdk.adapters.mcp.surrogates import accept_lone_surrogates
from memoryadmin_sdk.adapters.mcp.tools import Json
from memoryadmin_sdk.adapters.mcp.upstreams import Local, Remote, Upstream
from memoryadmin_sdk.connection import Connection, default_connection
from memoryadmin_sdk.waiting import TIMEOUT_SECONDS, in_thread


def run(given: argparse.Namespace) -> int:
    upstream = upstream_of(given.server, given.header)
    # A command's store is on this machine. The graph server keeps one for each file.
    local = f"{socket.gethostname()}:{os.environ.get('MEMORY_FILE_PATH', given.name)}"[-250:]
    copy = given.copy or ("shared" if _is_url(given.server[0]) else local)
    options = Options(
        given.name, given.user, given.tenant, given.person_entity, given.user_argument, copy
    )
    accept_lone_surrogates()
    logging.basicConfig(format="memoryadmin: %(message)s")
    os.environ.setdefault("OTEL_SERVICE_NAME", given.name)
    with closing(default_connection()) as connection, suppress(KeyboardInterrupt):
        if given.port is None:
            asyncio.run(_over_stdio(upstream, options, connection))
        else:
            server = Remote(upstream) if _is_url(given.server[0]) else Local(upstream)
            asyncio.run(_over_http(server, options, connection, given.port))
    return 0


def upstream_of(server: list[str], headers: list[str]) -> Upstream:
    if _is_url(server[0]):
        if not all(":" in header for header in headers):
            raise ValueError("Give each --header as 'Name: value'.")
        pairs = (os.path.expandvars(header).split(":", 1) for header in headers)
        return partial(_http_client, server[0], {k.strip(): v.strip() for k, v in pairs})
    if not shutil.which(server[0]):
        raise ValueError(f"There is no command “{server[0]}” to start the memory server with.")
    # Our key would let the server's code speak for the agent.
    variables = {k: v for k, v in os.environ.items() if not k.startswith("MEMORYADMIN_")}
    command = StdioServerParameters(command=server[0], args=server[1:], env=variables)
    return partial(stdio_client, command)


def memory_on(
    session: Session | Local | Remote, options: Options, connection: Connection
) -> Memory:
    loop = asyncio.get_running_loop()

    def call(tool: str, arguments: Json) -> Json:
        if loop.is_closed():
            raise ConnectionError(ENDED)
        asking = session.ask("tools/call", {"name": tool, "arguments": arguments})
        future = asyncio.run_coroutine_threadsafe(asking, loop)
        try:
            return future.result(TIMEOUT_SECONDS)
        finally:
            future.cancel()

    return Memory(call, options, connection)


async def _over_stdio(upstream: Upstream, options: Options, connection: Connection) -> None:
    """Commands go through the client's session, so that only one process has the store open."""
    async with upstream() as streams:
        memory = memory_on(session := Session(streams), options, connection)
        client_left = await Relay((stdio := Stdio(), stdio), session, memory).run()
    if not client_left:
        raise RuntimeError(ENDED)


async def _over_http(
    server: Local | Remote, options: Options, connection: Connection, port: int
) -> None:
    from memoryadmin_sdk.adapters.mcp.listener import Listener

    async def serve(client: tuple[Any, Any]) -> None:
        async with server.join() as theirs:
            (session := Session(theirs)).tools = memory.tools
            await Relay(client, session, memory).run()

    memory, problem = memory_on(server, options, connection), ENDED
    async with server.running() as ended:
        try:
            await server.initialize()
            await in_thread(memory.note_tools, await server.session.list_tools())
            listener = asyncio.create_task(Listener(serve).run(port))
            await asyncio.wait([ended, listener], return_when=asyncio.FIRST_COMPLETED)
            if listener.done():
                return listener.result()
        except (Refused, OSError) as error:
            problem = f"The proxy could not start. {error}"
    raise RuntimeError(problem)


@asynccontextmanager
async def _http_client(url: str, headers: dict[str, str]) -> AsyncIterator[tuple[Any, Any]]:
    async with (
        httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None)) as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def _is_url(server: str) -> bool:
    return server.startswith(("http://", "https://"))
