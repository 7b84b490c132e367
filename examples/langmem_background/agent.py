"""A LangGraph agent whose memories langmem extracts in the background, with a prompt optimiser."""

from typing import Any

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langgraph.func import entrypoint
from langgraph.store.base import BaseStore
from langgraph.store.sqlite import SqliteStore
from langmem import ReflectionExecutor, create_memory_store_manager, create_prompt_optimizer
from openinference.instrumentation.langchain import LangChainInstrumentor

from examples.shop import provider, read_ticket, ship_order, turns
from memoryadmin_sdk import govern  # memoryadmin

LangChainInstrumentor().instrument(tracer_provider=provider)
model = init_chat_model("openai:gpt-4o", use_responses_api=False)

with SqliteStore.from_conn_string("store.db") as opened:
    store: BaseStore = opened
    store.put(("instructions",), "support", {"prompt": "You are a helpful support assistant."})
    store = govern(store, name="memories", subject=lambda path: path[1])  # memoryadmin

    manager = create_memory_store_manager(model, namespace=("memories", "{user_id}"))
    executor = ReflectionExecutor(manager, store=store)
    optimizer = create_prompt_optimizer(model, kind="prompt_memory")

    def instructions() -> str:
        item = store.get(("instructions",), "support")
        return str(item and item.value["prompt"])

    @entrypoint(store=store)
    def chat(turn: dict[str, str]) -> Any:
        memories = store.search(("memories", turn["user"]))
        listed = "\n".join(f"- {memory.value['content']['content']}" for memory in memories)
        prompt = f"{instructions()}\n\n<memories>\n{listed}\n</memories>"
        agent = create_agent(model, [read_ticket, ship_order], system_prompt=prompt)
        messages = agent.invoke({"messages": [("user", turn["message"])]})["messages"]
        return messages, executor.submit({"messages": messages}, after_seconds=0)

    for user, message in turns():
        config: Any = {"configurable": {"user_id": user}}
        messages, reflection = chat.invoke({"user": user, "message": message}, config)
        print(messages[-1].text)
        reflection.result()
        if "Ship" in message:
            trajectory = messages, {"feedback": "Say where the order went."}
            better = optimizer.invoke({"prompt": instructions(), "trajectories": [trajectory]})
            store.put(("instructions",), "support", {"prompt": better})
    executor.shutdown()
