"""Memory servers that speak MCP, reached through the proxy that `memoryadmin-sdk mcp` runs."""

from memoryadmin_sdk.system import System, no, partly

GRAPH = System(
    key="mcp_graph",
    title="MCP knowledge-graph server",
    observe=partly("Every tool call. A read of the graph as an MCP resource is not a use."),
    keeps_ids=False,
    leaves="An observation that mentions the person, on someone else's entity, stays.",
    tested="library",
    package="mcp",
    module=f"{__name__}.graph",
)
MEM0 = System(
    key="mcp_mem0",
    title="MCP server of Mem0",
    list=partly("The memories of the users that `list_entities` returns, which is one page."),
    observe=partly(
        "Inputs, edits and reads. An extracted fact is first seen in a read or an inventory, and "
        "a bulk delete in an inventory."
    ),
    hold=partly("Holds the input, since Mem0 extracts on its own servers."),
    restore=no("No tool adds a memory word for word."),
    expire=partly("Mem0's history of the memory may stay."),
    erase=partly("Memories and the user. Mem0's event log and history may stay."),
    keeps_ids=False,
    leaves="What Mem0 filed under an agent or a run alone names no user, and stays.",
    tested="fake",
    package="mcp",
    module=f"{__name__}.mem0",
)
MAPPED = System(
    key="mcp_mapped",
    title="MCP server with mapped tools",
    list=partly("What the mapped search tool returns for an empty query."),
    restore=partly("The text, through the mapped write tool, perhaps under a new id."),
    expire=partly("Through the mapped delete tool. A search cannot prove that a record is gone."),
    erase=partly("Through the mapped delete tool. A search cannot prove that a record is gone."),
    keeps_ids=False,
    leaves="Anything that the server keeps and its mapped tools do not show.",
    tested="fake",
    package="mcp",
    module=f"{__name__}.mapped",
)
SYSTEMS = (GRAPH, MEM0, MAPPED)
