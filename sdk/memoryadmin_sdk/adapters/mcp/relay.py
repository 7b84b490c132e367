"""Passes messages between one client and the memory server. Only tool calls are looked into."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    PROTOCOL_VERSION_META_KEY,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from memoryadmin_sdk.adapters.mcp.governed import Failed, Memory, Outcome, logger
from memoryadmin_sdk.adapters.mcp.session import Refused, Reply, Session, meta_of
from memoryadmin_sdk.adapters.mcp.tools import Call, Json, text_result
from memoryadmin_sdk.waiting import TIMEOUT_SECONDS, in_thread

DRAIN_SECONDS = 5  # for the requests that are under way when the client closes its end


class Relay:
    def __init__(self, client: tuple[Any, Any], session: Session, memory: Memory) -> None:
        self._incoming: AsyncIterator[SessionMessage | Exception] = client[0]
        self._outgoing, self._session, self._memory = client[1], session, memory
        self._open: dict[RequestId, SessionMessage] = {}  # the client's requests, until answered
        self._changing: set[RequestId] = set()  # those that write or delete, until they are over
        self._tasks: set[asyncio.Task[None]] = set()
        self._typed: set[str] = set()  # the tools whose results the client checks by a schema
        self._learning = asyncio.Lock()

    async def run(self) -> bool:
        """Until either side ends. Returns whether the client did."""
        client = asyncio.create_task(self._listen())
        server = asyncio.create_task(self._session.listen(self._deliver))
        try:
            await asyncio.wait([client, server], return_when=asyncio.FIRST_COMPLETED)
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=DRAIN_SECONDS)
            return client.done() and not client.exception()
        finally:
            for task in (client, server, *self._tasks):
                task.cancel()

    async def _listen(self) -> None:
        async for received in self._incoming:
            if isinstance(received, Exception):
                continue  # the transport has answered it
            message = received.message
            if isinstance(message, JSONRPCRequest):
                self._open[message.id] = received
                self._start(self._answer(message))
                await asyncio.sleep(0)  # so that it is sent before the next message
                continue
            if not isinstance(message, JSONRPCNotification):
                await self._session.send(message)
            elif message.method.endswith("/cancelled"):
                await self._cancel(message)
            else:
                await self._session.send(message)
                if message.method == "notifications/initialized":
                    self._start(self._learn_early())

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _learn_early(self) -> None:
        """Approvals and erasures must not wait for a client to list or call a tool."""
        async with self._learning:
            if not self._memory.tools:
                with suppress(Exception):  # the client's first call tries again, and is told
                    await in_thread(self._memory.note_tools, await self._session.list_tools())

    async def _cancel(self, notice: JSONRPCNotification) -> None:
        """A change that the server has is seen through, or nobody would know if it was made."""
        request_id = (notice.params or {}).get("requestId")
        if not isinstance(request_id, int | str):
            return
        asked, is_a_change = self._open.pop(request_id, None), request_id in self._changing
        give_up = partial(self._session.abandon, request_id, "The client cancelled the call.")
        if is_a_change:
            asyncio.get_running_loop().call_later(TIMEOUT_SECONDS, give_up)
        else:
            await self._session.send(notice)
            give_up()
        if asked and (end := getattr(asked.metadata, "on_request_unanswered", None)):
            await end()

    async def _answer(self, request: JSONRPCRequest) -> None:
        report = None
        reply: Reply
        try:
            if request.method == "tools/call":
                result, report = await self._call(request)
            elif request.method == "tools/list":
                result = await self._list(request)
            else:
                result = await self._session.exchange(request)
            reply = JSONRPCResponse(jsonrpc="2.0", id=request.id, result=result)
        except Refused as refusal:
            reply = JSONRPCError(jsonrpc="2.0", id=request.id, error=refusal.error)
        except Exception as problem:  # the client must not wait for ever
            error = ErrorData(code=CONNECTION_CLOSED, message=f"memoryadmin's proxy: {problem}")
            reply = JSONRPCError(jsonrpc="2.0", id=request.id, error=error)
        if self._open.pop(request.id, None):
            await self._deliver(reply)
        if report:
            await in_thread(report)

    async def _list(self, request: JSONRPCRequest) -> Json:
        """A client would refuse the notice of a held write as not fitting the tool's schema."""
        result = await self._session.exchange(request)
        await self._learn(request, {tool["name"] for tool in result.get("tools", ())})
        for tool in result.get("tools", ()):
            if self._memory.does(tool["name"]) == "write":
                tool.pop("outputSchema", None)
                self._typed.discard(tool["name"])
            elif "outputSchema" in tool:
                self._typed.add(tool["name"])
        return result

    async def _learn(self, request: JSONRPCRequest, names: set[str]) -> None:
        self._session.follow(request)
        if not names <= self._memory.tools.keys():
            async with self._learning:
                if not names <= self._memory.tools.keys():
                    await in_thread(self._memory.note_tools, await self._session.list_tools())

    async def _call(self, request: JSONRPCRequest) -> tuple[Json, Callable[[], None] | None]:
        """The result, and what to report once the client has it."""
        params, memory, meta = request.params or {}, self._memory, meta_of(request)
        call = Call(str(params.get("name")), params.get("arguments") or {})
        await self._learn(request, {call.tool})
        if memory.does(call.tool) not in ("write", "delete"):
            result = await self._forward(request)
            is_reported = memory.is_reported(call.tool)
            return result, (lambda: memory.report(call, meta, result)) if is_reported else None
        loop = asyncio.get_running_loop()

        def forward(arguments: Json) -> Json:
            changed = request.model_copy(update={"params": params | {"arguments": arguments}})
            return asyncio.run_coroutine_threadsafe(self._forward(changed), loop).result()

        self._changing.add(request.id)
        try:
            outcome = await in_thread(memory.change, call, meta, forward)
        except Failed as failure:
            outcome = failure.outcome
        except Refused:
            raise
        except Exception as error:  # a write that cannot be checked is not made
            logger.warning("A call to %s failed: %s", call.tool, type(error).__name__)
            outcome = Outcome(text_result(f"The call failed. {error}", is_error=True))
        finally:
            self._changing.discard(request.id)
        kind = {"resultType": "complete"} if PROTOCOL_VERSION_META_KEY in meta else {}
        return kind | self._told(call, outcome), None

    async def _forward(self, request: JSONRPCRequest) -> Json:
        if request.id not in self._open:
            raise ConnectionError("The client cancelled the call.")
        return await self._session.exchange(request)

    def _told(self, call: Call, outcome: Outcome) -> Json:
        """Without structured content, which many clients show the model in place of the text."""
        result = outcome.result or {}
        if not outcome.notice:
            return result
        told = text_result(outcome.notice, is_error=call.tool in self._typed)
        told["content"] += result.get("content", ())
        told["isError"] |= bool(result.get("isError"))
        return {k: v for k, v in result.items() if k != "structuredContent"} | told

    async def _deliver(self, message: JSONRPCMessage) -> None:
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError, BrokenPipeError):
            metadata = None if isinstance(message, Reply) else self._route(message)
            await self._outgoing.send(SessionMessage(message, metadata))

    def _route(self, message: JSONRPCRequest | JSONRPCNotification) -> ServerMessageMetadata:
        """Over HTTP, a client is sure to be listening only on the stream of an open request."""
        token = (message.params or {}).get("progressToken")
        related = [
            request_id
            for request_id, asked in self._open.items()
            if isinstance(asked.message, JSONRPCRequest)
            if token is None or meta_of(asked.message).get("progressToken") == token
        ]
        return ServerMessageMetadata(related_request_id=related[-1] if related else None)
