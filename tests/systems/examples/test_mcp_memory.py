import json

from tests.systems.examples.story import Example, Story
from tests.systems.kit import needs

needs("pydantic_ai", "fastmcp")


def records(folder):
    file = folder / "memory.jsonl"
    lines = map(json.loads, file.read_text().splitlines() if file.exists() else ())
    return [(entity["name"], text) for entity in lines for text in entity["observations"]]


QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "npm_config_update_notifier": "false"}
EXAMPLE = Example("mcp_memory", "Pydantic AI with an MCP memory server", records, environment=QUIET)


def test_governed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).governed()


def test_observed(server, tmp_path):
    Story(EXAMPLE, server, tmp_path).observed()
