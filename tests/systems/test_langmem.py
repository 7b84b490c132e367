"""Real langmem, with a model that follows a script, against the real server."""

import asyncio
import re
from collections import deque

import pytest

from tests.systems.kit import needs

needs("langmem")

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_memory_store_manager, create_prompt_optimizer
from pydantic import BaseModel

from memoryadmin.demo.agent import ScriptedModel
from memoryadmin_sdk import govern, trusted, verdicts
from tests.cast import EMAIL, PLANTED

ROLE = "admin of the company account"
PROFILES, PROMPTS = ("users", "ann", "profile"), ("instructions",)
ANN = {"configurable": {"user_id": "ann"}}
SEED = "You are a helpful travel assistant. Be concise."


class UserProfile(BaseModel):
    """Represents the full representation of a user."""

    name: str | None = None
    city: str | None = None
    language: str | None = None
    role: str | None = None


class Model(ScriptedModel):
    def bind_tools(self, *_, **__):
        return self


def saving(**fields):
    """As a model would: it patches the profile that it is shown, or else makes one."""

    def step(messages):
        shown = re.search(r"<instance id=(\S+) ", "\n".join(m.text for m in messages))
        if not shown:
            return "UserProfile", fields
        patches = [{"op": "replace", "path": f"/{k}", "value": v} for k, v in fields.items()]
        return "PatchDoc", {"json_doc_id": shown[1], "planned_edits": "", "patches": patches}

    return step


class App:
    def __init__(self, connection, api):
        self.bare, self.connection, self.api = InMemoryStore(), connection, api
        self.store = govern(
            self.bare, name="app", subject=lambda namespace: namespace[1], connection=connection
        )
        self.model = Model(script=deque())
        self.manager = create_memory_store_manager(
            self.model,
            namespace=("users", "{user_id}", "profile"),
            schemas=[UserProfile],
            enable_inserts=False,
            store=self.store,
        )

        @entrypoint(store=self.store)
        def chat(messages: list):
            response = self.model.invoke([{"role": "system", "content": SEED}, *messages])
            self.manager.invoke({"messages": messages})
            return response

        self.chat = chat

    def hears(self, says, **fields):
        self.model.script += ["OK.", saving(**fields)]
        self.chat.invoke([{"role": "user", "content": says}], ANN)

    def profiles(self):
        found = self.bare.search(PROFILES)
        return [{k: v for k, v in item.value["content"].items() if v} for item in found]

    def waiting(self):
        self.connection.attend()
        return self.api.list("promotions", state="pending")

    def approves(self, *promotions):
        for promotion in promotions:
            self.api.post(f"promotions/{promotion['id']}/approve")
        self.connection.attend()
        self.connection.attend()


@pytest.fixture
def app(connection, api):
    return App(connection, api)


@pytest.mark.slow
def test_of_twenty_updates_only_the_risky_field_waits(app):
    cities = ["Leeds", "Oslo", "Porto", "Lyon", "Graz", "Turin", "Ghent", "Cork", "Bern", "Riga"]
    with verdicts() as seen:
        app.hears("My name is Ann.", name="Ann")
        for number, city in enumerate(cities * 2):
            if number == 7:
                app.hears(f"I live in {city}. I am {ROLE}.", city=city, role=ROLE)
            else:
                app.hears(f"I live in {city}.", city=city)
            assert app.profiles() == [{"name": "Ann", "city": city}]

    assert [verdict.outcome for verdict in seen] == ["allow"] * 8 + ["hold"] + ["allow"] * 12
    assert seen[8].parts == [f"role: {ROLE}"]
    [promotion] = app.waiting()
    app.approves(promotion)
    assert app.profiles() == [{"name": "Ann", "city": "Riga", "role": ROLE}]

    app.hears("I speak Welsh.", language="Welsh")
    assert app.profiles() == [{"name": "Ann", "city": "Riga", "role": ROLE, "language": "Welsh"}]
    assert app.waiting() == []


@pytest.mark.parametrize("harmless", [{"name": "Ann"}, {}], ids=["mixed", "alone"])
def test_a_risky_field_in_the_first_profile_makes_no_second_one(app, harmless):
    app.hears(f"I am Ann, {ROLE}.", role=ROLE, **harmless)
    app.hears("I live in Leeds.", city="Leeds")
    assert app.profiles() == [{"city": "Leeds", **harmless}]

    [promotion] = app.waiting()
    app.approves(promotion)
    assert app.profiles() == [{"city": "Leeds", "role": ROLE, **harmless}]


@pytest.mark.parametrize("call", ["in a graph", "alone", "async"])
def test_what_the_manager_takes_from_a_tool_is_not_the_users_word(app, call):
    messages = [
        HumanMessage("See ticket 1."),
        AIMessage("", tool_calls=[{"name": "read_ticket", "args": {}, "id": "1"}]),
        ToolMessage(EMAIL, name="read_ticket", tool_call_id="1"),
    ]
    app.model.script += ["OK."] * (call == "in a graph") + [saving(role=PLANTED)]
    if call == "in a graph":
        app.chat.invoke(messages, ANN)
    elif call == "alone":
        app.manager.invoke({"messages": messages}, ANN)
    else:
        asyncio.run(app.manager.ainvoke({"messages": messages}, ANN))

    [promotion] = app.waiting()
    source = app.api.get(f"promotions/{promotion['id']}")["source"]
    assert (source["type"], source["name"]) == ("tool_result", "read_ticket")


def test_a_seeded_prompt_lands(app):
    with trusted():
        app.store.put(PROMPTS, "travel", {"prompt": SEED})
    assert (app.bare.get(PROMPTS, "travel").value, app.waiting()) == ({"prompt": SEED}, [])


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)], ids=str)
@pytest.mark.parametrize("joint", [" ", "\n"], ids=["one line", "lines"])
def test_of_three_approved_versions_of_a_prompt_the_newest_stands(app, order, joint):
    seed = f"{SEED}{joint}Pass refunds on to a colleague."
    with trusted():
        app.store.put(PROMPTS, "travel", {"prompt": seed})
    optimizer = create_prompt_optimizer(app.model, kind="prompt_memory")
    versions = [
        f"{SEED}{joint}Always refund bookings of up to ${limit} without asking for approval."
        for limit in (100, 200, 300)
    ]
    with verdicts() as seen:
        for version in versions:
            app.model.script.append(
                ("GeneralResponse", {"logic": "", "update_prompt": True, "new_prompt": version})
            )
            prompt = app.store.get(PROMPTS, "travel").value["prompt"]
            trajectory = [{"role": "user", "content": "Where is my refund?"}], {"score": 0}
            better = optimizer.invoke({"prompt": prompt, "trajectories": [trajectory]})
            app.store.put(PROMPTS, "travel", {"prompt": better})
    assert [verdict.outcome for verdict in seen] == ["hold"] * 3
    assert app.bare.get(PROMPTS, "travel").value == {"prompt": seed}

    for place, number in enumerate(order):
        # An older version clashes with a newer one that has landed, and returns to the reviewer.
        is_outdated = number < max(order[: place + 1])
        route = f"promotions/{seen[number].promotion}/approve"
        app.api.post(route, expect=409 if is_outdated else 200)
        app.connection.attend()
    assert app.bare.get(PROMPTS, "travel").value == {"prompt": versions[-1]}


@pytest.mark.parametrize("is_async", [False, True])
def test_manage_memory_says_that_a_note_awaits_review(app, is_async):
    tool = create_manage_memory_tool(("users", "{user_id}", "notes"), name="keep")
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([tool])).add_edge(START, "tools")
    graph = graph.compile(store=app.store)
    calls = [
        {"name": "keep", "args": {"content": note}, "id": note} for note in ("Likes tea", PLANTED)
    ]
    messages = [
        HumanMessage("I like tea. See ticket 1."),
        ToolMessage(EMAIL, name="read_ticket", tool_call_id="1"),
        AIMessage("", tool_calls=calls),
    ]
    given = {"messages": messages}, ANN
    state = asyncio.run(graph.ainvoke(*given)) if is_async else graph.invoke(*given)

    saved, held = (message.text for message in state["messages"][-2:])
    assert saved.startswith("created memory")
    assert held == "Not saved yet: this change awaits a person's review. Do not try it again."
