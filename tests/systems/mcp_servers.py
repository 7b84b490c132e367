"""MCP servers to put behind the proxy. Run this file for the notes server, over stdio."""

import json
import os
import sys
from contextlib import suppress

import anyio
import httpx
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import SamplingMessage, TextContent


def notes_server(rows):
    """A home-made one, with tools that no preset or name explains."""
    server, state = MCPServer("notes", log_level="CRITICAL"), {"last": 0, "cancelled": False}

    @server.tool()
    def jot(lines: list[str], user_id: str) -> dict[str, list[int]]:
        made = range(state["last"] + 1, state["last"] + 1 + len(lines))
        state["last"] += len(lines)
        rows.update({n: (user_id, line) for n, line in zip(made, lines, strict=True)})
        return {"numbers": list(made)}

    @server.tool()
    def peek(user_id: str, query: str = "", limit: int = 2) -> dict[str, list[dict]]:
        found = [(n, text) for n, (who, text) in rows.items() if who == user_id and query in text]
        return {"notes": [{"number": n, "body": text} for n, text in found[:limit]]}

    @server.tool()
    def scrap(number: int) -> str:
        if not rows.pop(number, None):
            raise ToolError("No such note")
        return "Gone"

    @server.tool()
    async def ponder(ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        question = SamplingMessage(role="user", content=TextContent(type="text", text="Well?"))
        return (await ctx.session.create_message([question], max_tokens=5)).content.text

    @server.tool()
    async def linger(ctx: Context) -> str:
        try:
            await ctx.report_progress(0)
            await anyio.sleep(60)
        finally:
            state["cancelled"] = True
        return ""

    @server.tool()
    def status() -> str:
        return json.dumps([state["cancelled"], [v for v in os.environ if "MEMORYADMIN" in v]])

    @server.tool()
    def crash() -> str:
        os._exit(3)

    @server.resource("notes://about")
    def about() -> str:
        return "Notes, naïvely kept"

    @server.prompt()
    def greeting(name: str) -> str:
        return f"Hello, {name}"

    return server


def shelf_server(rows, faults):
    """Takes parallel lists, like a vector store. `faults` names what it refuses at the moment."""
    server = MCPServer("shelf", log_level="CRITICAL")

    @server.tool()
    def shelve(texts: list[str], ids: list[str], metadatas: list[dict], user_id: str) -> str:
        rows.update({id_: (text, m) for text, id_, m in zip(texts, ids, metadatas, strict=False)})
        return "Shelved"

    @server.tool()
    def browse(user_id: str, query: str = "") -> dict[str, list[dict]]:
        if "search" in faults or ("empty query" in faults and not query):
            raise ToolError("The search was refused")
        return {"results": [{"id": id_, "text": t} for id_, (t, _) in rows.items() if query in t]}

    @server.tool()
    def unshelve(id: str, user_id: str) -> str:
        if "delete" in faults or not rows.pop(id, None):
            raise ToolError("The delete was refused")
        return "Gone"

    return server


def mem0_server(platform):
    """Like mem0-mcp-server 0.2.1: the platform's JSON as text, and its errors as results."""
    server = MCPServer("mem0", log_level="CRITICAL")
    http = httpx.Client(base_url=platform.url, headers={"Authorization": "Token key"})

    def call(method, path, **more):
        answer = http.request(method, path, **more)
        return answer.text if answer.is_success else json.dumps({"error": answer.text})

    def scoped(filters):
        filters = filters or {"AND": []}
        return filters if "user_id" in str(filters) else {"AND": [{"user_id": "mem0-mcp"}, filters]}

    @server.tool()
    def add_memory(text: str, user_id: str | None = None, metadata: dict | None = None) -> str:
        body = {"messages": [{"role": "user", "content": text}], "metadata": metadata}
        return call("POST", "/v3/memories/add/", json=body | {"user_id": user_id or "mem0-mcp"})

    @server.tool()
    def search_memories(query: str, filters: dict | None = None) -> str:
        return call("POST", "/v3/memories/search/", json={"filters": scoped(filters)})

    @server.tool()
    def get_memories(filters: dict | None = None, page: int = 1, page_size: int = 10) -> str:
        paging = {"page": page, "page_size": page_size}
        return call("POST", "/v3/memories/", json={"filters": scoped(filters)}, params=paging)

    @server.tool()
    def get_memory(memory_id: str) -> str:
        return call("GET", f"/v1/memories/{memory_id}/")

    @server.tool()
    def update_memory(memory_id: str, text: str) -> str:
        return call("PUT", f"/v1/memories/{memory_id}/", json={"text": text})

    @server.tool()
    def delete_memory(memory_id: str) -> str:
        return call("DELETE", f"/v1/memories/{memory_id}/")

    @server.tool()
    def delete_all_memories(user_id: str = "mem0-mcp") -> str:
        return call("DELETE", "/v1/memories/", params={"user_id": user_id})

    @server.tool()
    def list_entities() -> str:
        return call("GET", "/v1/entities/")

    @server.tool()
    def delete_entities(user_id: str) -> str:
        return call("DELETE", f"/v2/entities/user/{user_id}/")

    return server


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        if sys.argv[1:]:
            notes_server({}).run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
        else:
            notes_server({}).run()
