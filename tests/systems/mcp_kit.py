"""The proxy in this process, between the real client and a server."""

import asyncio
import subprocess
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import cache

from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.shared.memory import create_client_server_memory_streams

from memoryadmin_sdk.adapters.mcp.adapter import Options
from memoryadmin_sdk.adapters.mcp.command import memory_on
from memoryadmin_sdk.adapters.mcp.relay import Relay
from memoryadmin_sdk.adapters.mcp.session import Session

GRAPH_PACKAGE = "@modelcontextprotocol/server-memory@2026.8.31"


@cache
def graph_program():
    """Installed once, since npx takes longer to start than the server."""
    command = ["npx", "-y", "-p", GRAPH_PACKAGE, "which", "mcp-server-memory"]
    return subprocess.check_output(command, text=True).strip()


class Proxied:
    def __init__(self, portal, client, memory, relay):
        self.portal, self.client, self.memory, self._relay = portal, client, memory, relay

    def call(self, tool, meta=None, **arguments):
        result = self.portal.call(lambda: self.client.call_tool(tool, arguments, meta=meta))
        self.portal.call(self._reported)
        return result

    def text(self, tool, meta=None, **arguments):
        return "\n".join(block.text for block in self.call(tool, meta, **arguments).content)

    async def _reported(self):
        await asyncio.gather(*self._relay._tasks)


@contextmanager
def proxied(upstream, connection, **options):
    @asynccontextmanager
    async def joined():
        async with upstream as streams, create_client_server_memory_streams() as (near, far):
            memory = memory_on(session := Session(streams), Options("mcp", **options), connection)
            running = asyncio.create_task((relay := Relay(far, session, memory)).run())

            @asynccontextmanager
            async def transport():
                yield near

            async with Client(transport()) as client:
                await client.list_tools()
                yield client, memory, relay
            running.cancel()

    with start_blocking_portal() as portal, ExitStack() as stack:
        parts = stack.enter_context(portal.wrap_async_context_manager(joined()))
        try:
            yield Proxied(portal, *parts)
        finally:
            stack.close()  # or the task groups would wrap a test's own error
