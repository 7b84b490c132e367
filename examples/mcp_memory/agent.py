"""A Pydantic AI agent whose memory is the reference knowledge-graph server, over MCP."""

import asyncio
import os
import sys
from pathlib import Path

from fastmcp.client.transports import StdioTransport
from opentelemetry import baggage, context, trace
from pydantic_ai import Agent, RunContext
from pydantic_ai.mcp import MCPToolset

from examples.shop import read_ticket, ship_order, turns

command = ["npx", "-y", "@modelcontextprotocol/server-memory@2026.8.31"]
proxy = "-m memoryadmin_sdk mcp --name graph --person-entity * --"  # memoryadmin
command = [sys.executable, *proxy.split(), *command]  # memoryadmin
variables = os.environ | {"MEMORY_FILE_PATH": str(Path("memory.jsonl").resolve())}
memory = MCPToolset(StdioTransport(command[0], command[1:], variables), init_timeout=120)

Agent.instrument_all()
agent = Agent(
    "openai-chat:gpt-4.1", deps_type=str, tools=[read_ticket, ship_order], toolsets=[memory]
)


@agent.instructions
def instructions(run: RunContext[str]) -> str:
    return f"You are a shop's assistant. Keep what you learn on the customer's entity: {run.deps}"


async def main() -> None:
    tracer = trace.get_tracer("shop")
    async with agent:
        for user, message in turns():
            context.attach(baggage.set_baggage("user.id", user))  # memoryadmin
            with tracer.start_as_current_span("turn", attributes={"user.id": user}):
                print((await agent.run(message, deps=user)).output)


asyncio.run(main())
