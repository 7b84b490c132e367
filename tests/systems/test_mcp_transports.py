"""The command, as a client's configuration starts it, and the traffic that it leaves alone."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.running import CHECKOUT, eventually
from tests.systems.kit import needs

needs("mcp")

from mcp import Client, MCPError
from mcp.client._memory import InMemoryTransport
from mcp.client.stdio import StdioServerParameters
from mcp.types import CreateMessageResult, TextContent

from memoryadmin_sdk.__main__ import main
from memoryadmin_sdk.adapters.mcp.command import upstream_of
from memoryadmin_sdk.adapters.mcp.session import Refused
from memoryadmin_sdk.adapters.mcp.upstreams import Remote
from tests.privacy.asking import request_deletion
from tests.systems.mcp_kit import graph_program, proxied
from tests.systems.mcp_servers import notes_server
from tests.systems.scenes import ORDER

pytestmark = pytest.mark.filterwarnings("ignore:The sampling capability")

NOTES = [sys.executable, str(Path(__file__).with_name("mcp_servers.py"))]
PROXY = [sys.executable, "-m", "memoryadmin_sdk", "mcp", "--name", "notes"]


@pytest.fixture
def variables(transactional_db, live_server, exporter, tmp_path):
    return os.environ | {
        "MEMORYADMIN_URL": live_server.url,
        "MEMORYADMIN_KEY": exporter.token,
        "MEMORYADMIN_SPOOL": str(tmp_path / "spool"),
        "MEMORY_FILE_PATH": str(tmp_path / "graph.jsonl"),
        "PYTHONPATH": str(CHECKOUT / "sdk"),
    }


@contextmanager
def started(command, **more):
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **more)
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def notes_at(port):
    def is_up():
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", port)) == 0

    with started([*NOTES, str(port)]) as server:
        eventually(is_up)
        yield server


async def everything_from(server):
    """Each kind of traffic, in both directions."""
    progress, lingering = [], asyncio.Event()

    async def sample(context, params):
        answer = TextContent(type="text", text=f"{params.messages[0].content.text} Yes.")
        return CreateMessageResult(role="assistant", content=answer, model="scripted")

    async def note(*told):
        progress.append(told)
        lingering.set()

    async with Client(server, mode="legacy", sampling_callback=sample) as client:
        seen = [
            await client.list_tools(),
            await client.read_resource("notes://about"),
            await client.get_prompt("greeting", {"name": "Ann"}),
            await client.call_tool("ponder", progress_callback=note),
            await client.call_tool("scrap", {"number": 1}),
            await client.call_tool("absent"),
        ]
        with pytest.raises(MCPError) as refusal:
            await client.read_resource("notes://absent")
        lingering.clear()
        call = asyncio.create_task(client.call_tool("linger", progress_callback=note))
        await lingering.wait()
        call.cancel()
        while not (status := json.loads((await client.call_tool("status")).content[0].text))[0]:
            await asyncio.sleep(0.05)
    return [*seen, refusal.value.error, progress], status[1]


def traffic_of(server):
    return asyncio.run(asyncio.wait_for(everything_from(server), 120))


def test_other_traffic_is_untouched_over_stdio(variables):
    command = StdioServerParameters(
        command=PROXY[0], args=[*PROXY[1:], "--", *NOTES], env=variables
    )
    seen, our_variables = traffic_of(command)
    assert seen == traffic_of(InMemoryTransport(notes_server({})))[0]
    assert seen[3].content[0].text == "Well? Yes."
    assert our_variables == []


def test_other_traffic_is_untouched_from_http_to_http(variables, connection):
    url = f"http://127.0.0.1:{(port := free_port())}/mcp"

    async def by_default(address):
        async with Client(address) as client:
            return (await client.call_tool("peek", {"user_id": "ann"})).structured_content

    with notes_at(port):
        with started([*PROXY, "--port", "0", url], env=variables) as proxy:
            address = re.search(r"http\S+", proxy.stderr.readline())[0]
            assert traffic_of(address)[0] == traffic_of(InMemoryTransport(notes_server({})))[0]
            assert asyncio.run(by_default(address)) == {"notes": []}
            from_a_page = httpx.post(address, json={}, headers={"Origin": "http://page.example"})
            assert from_a_page.status_code == 403
        with proxied(upstream_of([url], [])(), connection) as proxy:
            assert proxy.client.protocol_version == "2026-07-28"
            assert proxy.call("peek", user_id="ann").structured_content == {"notes": []}


def test_our_session_is_renewed_after_the_server_restarts():
    remote = Remote(upstream_of([f"http://127.0.0.1:{(port := free_port())}/mcp"], []))
    peek = "tools/call", {"name": "peek", "arguments": {"user_id": "ann"}}

    async def across_a_restart():
        async with remote.running():
            with notes_at(port) as server:
                await remote.initialize()
                server.kill()
            with pytest.raises(Refused):
                await remote.ask(*peek)
            with notes_at(port):
                return (await remote.ask(*peek))["structuredContent"]

    assert asyncio.run(asyncio.wait_for(across_a_restart(), 120)) == {"notes": []}


def test_clients_over_http_share_one_process_with_the_commands(variables, api, worker):
    paths = {"hits_path": "result.notes", "content_path": "body", "id_path": "number"}
    api.post("tool-mappings", {"tool": "peek", "does": "search"} | paths)
    api.post("tool-mappings", {"tool": "scrap", "does": "delete", "id_path": "arguments.number"})

    async def talk(address):
        async with Client(address, mode="legacy") as one, Client(address, mode="legacy") as other:
            await one.call_tool("jot", {"lines": ["Figs"], "user_id": "ann"})
            await other.call_tool("jot", {"lines": ["Bees"], "user_id": "bob"})

            async def seen():
                asked = (other, "ann"), (one, "bob")
                calls = (client.call_tool("peek", {"user_id": who}) for client, who in asked)
                found = [result.structured_content for result in await asyncio.gather(*calls)]
                return [[note["body"] for note in each["notes"]] for each in found]

            assert await seen() == [["Figs"], ["Bees"]]
            await asyncio.to_thread(request_deletion, api, "ann")
            while await seen() != [[], ["Bees"]]:
                await asyncio.to_thread(worker.sweeps)
                await asyncio.sleep(0.2)

    with started([*PROXY, "--port", "0", "--", *NOTES], env=variables) as proxy:
        address = re.search(r"http\S+", proxy.stderr.readline())[0]
        asyncio.run(asyncio.wait_for(talk(address), 120))
        assert traffic_of(address)[0] == traffic_of(InMemoryTransport(notes_server({})))[0]


def test_a_personal_server_is_governed_in_the_clients_trace(variables, api, worker, tmp_path):
    arguments = [*PROXY[1:], "--user", "ann", "--", graph_program()]
    meta = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    me = {"name": "default_user", "entityType": "person", "observations": ["Likes figs", ORDER]}

    async def talk():
        server = StdioServerParameters(command=PROXY[0], args=arguments, env=variables)
        async with Client(server) as client:
            saved = await client.call_tool("create_entities", {"entities": [me]}, meta=meta)
            await client.call_tool("search_nodes", {"query": "figs"}, meta=meta)
            return saved.content[0].text

    def active():
        worker.sweeps()
        found = api.list("memories?state=active")
        return [(m["subject"], m["content"], m["use_count"]) for m in found]

    assert "awaits a person's review" in asyncio.run(talk())
    assert ORDER not in (tmp_path / "graph.jsonl").read_text()
    eventually(lambda: active() == [("ann", "Likes figs", 1)])
    assert len(api.list("traces")) == 1
    assert api.get(f"traces/{'ab' * 16}")


def test_the_store_is_served_before_the_client_asks_and_despite_half_an_emoji(
    variables, api, tmp_path
):
    me = {"type": "entity", "name": "me", "entityType": "person", "observations": ["Hi \ud83d!"]}
    (tmp_path / "graph.jsonl").write_text(json.dumps(me))
    arguments = [*PROXY[1:], "--", graph_program()]

    async def idle():
        server = StdioServerParameters(command=PROXY[0], args=arguments, env=variables)
        async with Client(server) as client:
            await asyncio.to_thread(eventually, lambda: api.list("stores"))
            return (await client.call_tool("read_graph")).structured_content

    assert asyncio.run(idle())["entities"][0]["observations"] == ["Hi \ufffd!"]
    assert [store["name"] for store in api.list("stores")] == ["notes"]


def test_a_port_in_use_is_named_without_a_traceback(variables):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*PROXY, "--port", str(taken.getsockname()[1]), "--", graph_program()]
        ran = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, "Traceback" in ran.stderr) == (2, False)
    assert "Address already in use" in ran.stderr


def test_the_proxy_ends_with_its_server_and_answers_the_open_call(variables):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started([*PROXY, "--", *NOTES], env=variables, **pipes) as proxy:

        def ask(method, params):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=proxy.stdin, flush=True)
            return json.loads(proxy.stdout.readline())

        print("not JSON", file=proxy.stdin, flush=True)
        assert json.loads(proxy.stdout.readline())["error"]["code"] == -32700
        assert "result" in ask("initialize", hello)
        assert "has ended" in ask("tools/call", {"name": "crash"})["error"]["message"]
        assert proxy.wait(60) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "no-such-program"], "There is no command “no-such-program”"),
        (["--header", "token", "http://127.0.0.1:1/mcp"], "'Name: value'"),
        (["--person-entity", "user", "--", sys.executable], "needs one *"),
    ],
)
def test_a_wrong_option_is_named(arguments, cause, capsys):
    assert main(["mcp", "--name", "notes", *arguments]) == 2
    assert cause in capsys.readouterr().err
