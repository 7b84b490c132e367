"""What a model reads from a LangChain tool whose write was not saved."""

import asyncio
import json

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command

from memoryadmin_sdk.contract.desk import HOLD
from tests.sdk.stand_in import ANN

HELD = "Not saved yet: this change awaits a person's review. Do not try it again."


@pytest.fixture
def store(governed, connect, stand_in):
    return governed(connect(stand_in.url))


def writing(store, name, result, notes=(HOLD,)):
    @tool(name)
    def made() -> object:
        """Writes to memory."""
        for number, note in enumerate(notes):
            store.put(ANN, f"k{number}", {"content": note})
        return result

    return made


def call(made):
    return {"type": "tool_call", "name": made.name, "args": {}, "id": "1"}


@pytest.mark.parametrize(
    ("name", "result", "notes", "expected"),
    [
        ("save_memory", "Saved!", ["Likes tea"], "Saved!"),
        ("save_memory", "Saved!", [HOLD], HELD),
        ("save_memory", "Saved 2.", ["Likes tea", HOLD], f"Saved 2.\n\nMemory: k1: {HELD}"),
        ("search_memory", "Tea\nJazz", [HOLD], f"Tea\nJazz\n\nMemory: {HELD}"),
        ("find_in_memory", "Likes tea", [HOLD], f"Likes tea\n\nMemory: {HELD}"),
        ("close_ticket", "Closed.", [HOLD], f"Closed.\n\nMemory: {HELD}"),
        ("close_ticket", {"id": 7}, [HOLD], json.dumps({"id": 7, "memory_notice": HELD})),
        (
            "close_ticket",
            ["Closed."],
            [HOLD],
            ["Closed.", {"type": "text", "text": f"Memory: {HELD}"}],
        ),
    ],
)
def test_the_result_is_corrected_and_nothing_true_is_lost(store, name, result, notes, expected):
    made = writing(store, name, result, notes)
    assert made.invoke(call(made)).content == expected
    assert asyncio.run(made.ainvoke(call(made))).content == expected


def test_a_commands_own_message_is_corrected(store):
    messages = [ToolMessage("Earlier", tool_call_id="0"), ToolMessage("Saved", tool_call_id="1")]
    made = writing(store, "remember", Command(update={"messages": messages}))
    assert [m.content for m in made.invoke(call(made)).update["messages"]] == ["Earlier", HELD]


def test_the_applications_own_call_keeps_its_value(store):
    assert writing(store, "close_ticket", "7").invoke({}) == "7"
    assert writing(store, "save_memory", "Saved!").invoke({}) == HELD


def test_the_model_is_told_that_the_server_is_away(store, stand_in):
    stand_in.is_down, made = True, writing(store, "remember", "Saved!", ["Likes tea"])
    assert "waits until it can be checked" in made.invoke(call(made)).content
