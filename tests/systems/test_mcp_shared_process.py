"""One client of a shared server process hears nothing about another's calls."""

import asyncio

from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from memoryadmin_sdk.adapters.mcp.upstreams import Local


def request(method, **params):
    return JSONRPCRequest(jsonrpc="2.0", id=1, method=method, params=params)


def notice(method, **params):
    return JSONRPCNotification(jsonrpc="2.0", method=f"notifications/{method}", params=params)


class Pipe:
    """The server's end: what it has received, and what it says."""

    def __init__(self):
        self.received, self._said = [], asyncio.Queue()

    async def __aenter__(self):
        return self, self

    async def __aexit__(self, *_):
        pass

    async def __aiter__(self):
        while True:
            yield SessionMessage(await self._said.get())
            self._said.task_done()

    async def send(self, sent):
        self.received.append(sent.message)

    async def says(self, message):
        self._said.put_nowait(message)
        await self._said.join()


def heard_by(guest):
    messages = [guest.inbox.get_nowait() for _ in range(guest.inbox.qsize())]
    return [message.params for message in messages if not isinstance(message, JSONRPCResponse)]


def with_two_clients(scene):
    async def main():
        pipe = Pipe()
        local = Local(lambda: pipe)
        async with local.running(), local.join() as (ann, _), local.join() as (bob, _):
            await scene(local, pipe, ann, bob)

    asyncio.run(asyncio.wait_for(main(), 30))


def test_a_cancelled_call_counts_as_open_until_its_answer():
    async def scene(local, server, ann, bob):
        for guest in ann, bob:
            await local.pass_on(guest, request("tools/call", name="search"))
        await local.pass_on(ann, notice("cancelled", requestId=1))
        await server.says(notice("message", data="Ann has diabetes"))
        await server.says(JSONRPCResponse(jsonrpc="2.0", id=server.received[0].id, result={}))
        await server.says(notice("message", data="For Bob"))
        assert heard_by(bob) == [{"data": "For Bob"}]

    with_two_clients(scene)


def test_a_resources_updates_reach_only_its_subscribers():
    async def scene(local, server, ann, bob):
        for guest in ann, bob:
            await local.pass_on(guest, request("resources/subscribe", uri="memory://ann"))
        await local.pass_on(bob, request("resources/unsubscribe", uri="memory://ann"))
        for uri in "memory://ann/health", "memory://anna":
            await server.says(notice("resources/updated", uri=uri))
        assert (heard_by(ann), heard_by(bob)) == ([{"uri": "memory://ann/health"}], [])
        assert {message.method for message in server.received} == {"resources/subscribe"}

    with_two_clients(scene)


def test_a_clients_own_cancelled_call_keeps_nothing_from_it():
    async def scene(local, server, ann, bob):
        await local.pass_on(ann, request("tools/call", name="search"))
        await local.pass_on(ann, notice("cancelled", requestId=1))
        await local.pass_on(ann, request("tools/call", name="save"))
        await server.says(notice("message", data="For Ann"))
        assert heard_by(ann) == [{"data": "For Ann"}]

    with_two_clients(scene)
