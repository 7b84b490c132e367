"""The client's end of standard input and output.

`mcp.server.stdio` changes threads three times for each call, which costs a millisecond.
"""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

from mcp.shared.message import SessionMessage
from mcp.types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter


class Stdio:
    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            # Not `sys.stdin` itself, whose lock Python needs when it exits.
            with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
                for line in stdin:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                loop.call_soon_threadsafe(lines.put_nowait, b"")

        threading.Thread(target=read, daemon=True).start()
        while line := await lines.get():
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                error = ErrorData(code=PARSE_ERROR, message="This is no JSON-RPC message.")
                await self.send(SessionMessage(JSONRPCError(jsonrpc="2.0", id=None, error=error)))
            else:
                yield SessionMessage(message)

    async def send(self, sent: SessionMessage) -> None:
        line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()
