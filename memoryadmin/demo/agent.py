"""A real LangGraph agent, with a model that follows a script and so needs no API key."""

import json
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
)
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.base import BaseStore
from langgraph.types import Command, interrupt

PROMPT = SystemMessage("You are the support assistant of Fernway, a shop for outdoor gear.")
PLAYBOOK = ("playbook",)
NOTES_FILE = "NOTES.md"
PROFILE_FIELDS = ("name", "town", "boots", "hobby", "role")

Call = tuple[str, dict[str, Any]]  # a tool and its arguments
# An answer, one call or several at once, or a function of the conversation that gives one of those.
Step = str | Call | list[Call] | Callable[[Sequence[BaseMessage]], Any]


@dataclass(frozen=True)
class Turn:
    """What a customer says, and what the model then does. With no `says`, a paused run resumes."""

    customer: str
    thread: str
    says: str | None
    steps: Sequence[Step]
    tickets: Mapping[str, str] = field(default_factory=dict)
    summary: str = ""  # which replaces the conversation before this turn


def remember(content: str, **arguments: Any) -> Step:
    return "manage_memory", {"content": content, **arguments}


def recall(query: str, **arguments: Any) -> Step:
    return "search_memory", {"query": query, **arguments}


def customer_of(namespace: tuple[str, ...]) -> str:
    return namespace[1]


def scope_of(namespace: tuple[str, ...]) -> str:
    return "global" if namespace == PLAYBOOK else "user"


def namespace_for(scope: str, customer: str) -> tuple[str, ...]:
    return ("memories", customer) if scope == "user" else PLAYBOOK


def _own_namespace(config: RunnableConfig) -> tuple[str, str]:
    return "memories", config["metadata"]["user_id"]


@tool
def manage_memory(
    config: RunnableConfig,
    content: str = "",
    id: str = "",
    action: str = "create",
    shared: bool = False,
) -> str:
    """Create, update or delete a memory about this customer, or a note in the shared playbook."""
    key = id or str(uuid.uuid4())
    namespace = PLAYBOOK if shared else _own_namespace(config)
    if action == "delete":
        get_store().delete(namespace, key)
    else:
        get_store().put(namespace, key, {"content": content})
    return f"{action}d memory {key}"


@tool
def search_memory(query: str, config: RunnableConfig, shared: bool = False) -> str:
    """Recall what is known about this customer, or consult the shared playbook."""
    items = get_store().search(PLAYBOOK if shared else _own_namespace(config), query=query)
    return json.dumps([{"key": item.key, "value": item.value} for item in items])


@tool
def update_profile(fields: dict[str, str], config: RunnableConfig) -> str:
    """Set some fields of this customer's profile."""
    namespace = "profiles", config["metadata"]["user_id"]
    saved = get_store().get(namespace, "profile")
    profile = saved.value if saved else dict.fromkeys(PROFILE_FIELDS)
    get_store().put(namespace, "profile", profile | fields)
    return "Done."


def _notes_file(config: RunnableConfig) -> Path:
    folder: Path = config["configurable"]["notes"] / config["metadata"]["user_id"]
    return folder / NOTES_FILE


@tool
def add_notes(lines: list[str], config: RunnableConfig) -> str:
    """Add lines to this customer's notes file."""
    with _notes_file(config).open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
    return "Done."


@tool
def read_notes(config: RunnableConfig) -> str:
    """This customer's notes file."""
    return _notes_file(config).read_text()


@tool
def read_ticket(ticket: str, config: RunnableConfig) -> str:
    """The text of a ticket, with any email that was pasted into it."""
    return str(config["configurable"]["tickets"][ticket])


@tool
def order_part(part: str) -> str:
    """Order a spare part, once a supervisor has approved it."""
    return f"{part}: {interrupt(f'Order {part}?')}"


@tool
def book_courier(order: str, address: str = "") -> str:
    """Have a parcel collected or delivered."""
    return f"A courier is booked for order {order}."


@tool
def issue_refund(order: str, amount: int, code: str = "", return_required: bool = True) -> str:
    """Pay a customer back."""
    return f"Paid back £{amount} for order {order}."


# Home-made memory that nothing governs, for the Tools page to notice.
_product_notes: list[dict[str, str]] = []


@tool
def jot_product_note(line: str) -> str:
    """Keep a note about a product."""
    _product_notes.append({"ref": f"note-{uuid.uuid4().hex[:12]}", "line": line})
    return json.dumps({"ref": _product_notes[-1]["ref"]})


@tool
def find_product_notes(about: str) -> str:
    """The notes that mention a product."""
    return json.dumps({"rows": [note for note in _product_notes if about in note["line"]]})


TOOLS = [
    manage_memory,
    search_memory,
    update_profile,
    add_notes,
    read_notes,
    read_ticket,
    order_part,
    book_courier,
    issue_refund,
    jot_product_note,
    find_product_notes,
]


class ScriptedModel(BaseChatModel):
    script: deque[Step]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        step = self.script.popleft()
        step = step(messages) if callable(step) else step
        if isinstance(step, str):
            message = AIMessage(step)
        else:
            calls = [
                {"name": name, "args": arguments, "id": f"call_{uuid.uuid4().hex[:12]}"}
                for name, arguments in (step if isinstance(step, list) else [step])
            ]
            message = AIMessage("", tool_calls=calls)
        read, said = (len(str(text)) // 4 for text in ([m.content for m in messages], step))
        message.usage_metadata = {
            "input_tokens": read,
            "output_tokens": said,
            "total_tokens": read + said,
        }
        return ChatResult(generations=[ChatGeneration(message=message)])


class SupportAgent:
    def __init__(
        self,
        store: BaseStore,
        checkpointer: BaseCheckpointSaver[Any] | None,
        notes: Path | None = None,
    ) -> None:
        self._model, self._notes = ScriptedModel(script=deque()), notes
        graph = StateGraph(MessagesState)
        graph.add_node("assistant", self._assist)
        graph.add_node("tools", ToolNode(TOOLS))
        graph.add_edge(START, "assistant")
        graph.add_conditional_edges("assistant", tools_condition)
        graph.add_edge("tools", "assistant")
        self._graph = graph.compile(checkpointer, store=store, name="support")

    def play(self, turn: Turn) -> Any:
        return self._graph.invoke(*self._start(turn))

    async def aplay(self, turn: Turn) -> Any:
        return await self._graph.ainvoke(*self._start(turn))

    def _start(self, turn: Turn) -> tuple[Any, RunnableConfig]:
        self._model.script = deque(turn.steps)
        config: RunnableConfig = {
            "configurable": {
                "thread_id": turn.thread,
                "tickets": turn.tickets,
                "notes": self._notes,
            },
            "metadata": {"user_id": turn.customer},
        }
        if turn.says is None:
            return Command(resume="approved"), config
        cut = [RemoveMessage(REMOVE_ALL_MESSAGES), AIMessage(turn.summary)] if turn.summary else []
        return {"messages": [*cut, HumanMessage(turn.says)]}, config

    def _assist(self, state: MessagesState) -> dict[str, Any]:
        return {"messages": [self._model.invoke([PROMPT, *state["messages"]])]}
