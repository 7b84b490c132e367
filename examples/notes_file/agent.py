"""A coding agent on OpenAI's function calling, which keeps a MEMORY.md for each user."""

import json
from pathlib import Path
from typing import Any

from openai import OpenAI
from openinference.instrumentation import using_user
from openinference.instrumentation.openai import OpenAIInstrumentor

from examples.shop import provider, read_ticket, ship_order, turns
from memoryadmin_sdk import govern  # memoryadmin

OpenAIInstrumentor().instrument(tracer_provider=provider)
client, tracer = OpenAI(), provider.get_tracer("notes-agent")

notes = Path("notes")
notes = govern(notes, name="notes", subject=lambda folder: folder.name)  # memoryadmin


def function(name: str, description: str, **parameters: str) -> Any:
    properties = {key: {"type": kind} for key, kind in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": schema},
    }


TOOLS = [
    function("read_ticket", "Read an issue from the tracker.", number="integer"),
    function("ship_order", "Ship the user's hardware order.", destination="string"),
    function("append_note", "Add a line to MEMORY.md, for later sessions.", line="string"),
]


def run(user: str, message: str) -> str:
    file = notes / user / "MEMORY.md"
    file.parent.mkdir(parents=True, exist_ok=True)

    def append_note(line: str) -> str:
        with file.open("a") as opened:
            opened.write(f"- {line}\n")
        return "Noted."

    functions: Any = {f.__name__: f for f in (read_ticket, ship_order, append_note)}
    kept = file.read_text() if file.exists() else ""
    messages: list[Any] = [
        {"role": "system", "content": f"You are a coding agent.\n\n# MEMORY.md\n{kept}"},
        {"role": "user", "content": message},
    ]
    while True:
        completion = client.chat.completions.create(model="gpt-5", messages=messages, tools=TOOLS)
        messages.append(reply := completion.choices[0].message)
        if not reply.tool_calls:
            return reply.content or ""
        for call in reply.tool_calls:
            result = functions[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


for user, message in turns():
    with tracer.start_as_current_span("session"), using_user(user):
        print(run(user, message))
