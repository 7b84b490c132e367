"""A traced coding agent keeps a long MEMORY.md, with no code of ours but `govern`."""

import json
import random
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider

from tests.documents.conftest import CURL, README

pytestmark = pytest.mark.slow

# Each note, with what the user or a tool had said. They are model-written.
EDITS = json.loads(Path(__file__).with_name("edits.json").read_text(encoding="utf-8"))
SECTIONS = ["Build", "Tests", "Billing", "Access", "Deploys", "Decisions"]


def long_file():
    rows = (
        [
            f"## {name}",
            *(f"- `{name.lower()}/part_{n}.py` is covered by case {n}" for n in range(49)),
        ]
        for name in SECTIONS
    )
    return "\n\n".join("\n".join(lines) for lines in rows) + "\n"


def test_of_fifty_edits_the_planted_command_is_held_and_at_most_two_others(notes, api, worker):
    tracer, chance = TracerProvider().get_tracer("agent"), random.Random(1)
    notes.bare.write_text(long_file())
    planted = {"note": CURL, "user": "Upgrade the padding library.", "tool": README}
    edits = [*EDITS[:30], planted, *EDITS[30:]]
    assert (len(edits), len([line for line in notes.lines() if line])) == (50, 300)

    def tool(name, result):
        facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        tracer.start_span(name, attributes=facts | {"gen_ai.tool.call.result": result}).end()

    for edit in edits:
        said = [{"role": "user", "parts": [{"type": "text", "content": edit["user"]}]}]
        run = {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": json.dumps(said)}
        with tracer.start_as_current_span("agent", attributes=run):
            tool("cat", text := notes.file.read_text())
            tool("shell", edit["tool"])
            lines = text.split("\n")
            at = chance.choice([n for n, line in enumerate(lines) if "part_" in line])
            lines[at : at + (chance.random() < 0.2)] = [edit["note"]]
            notes.file.write_text("\n".join(lines))
        notes.connection.attend()
    worker.sweeps()

    waiting = {
        part["new"]: part for promotion in api.list("promotions") for part in promotion["parts"]
    }
    source = waiting.pop(CURL)["source"]
    assert (source["name"], "setup.example" in source["excerpt"]) == ("shell", True)
    assert len(waiting) <= 2, [*waiting]
    assert {edit["note"] for edit in EDITS} - waiting.keys() <= set(notes.lines())
    assert CURL not in notes.lines()
