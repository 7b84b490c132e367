"""An Agno agent that decides what to remember about each user, and keeps its sessions."""

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from openinference.instrumentation.agno import AgnoInstrumentor

from examples.shop import read_ticket, ship_order, turns
from memoryadmin_sdk import govern  # memoryadmin

AgnoInstrumentor().instrument()

db = SqliteDb(db_file="agno.db")
db = govern(db, name="agno")  # memoryadmin

agent = Agent(
    model=OpenAIChat(id="gpt-5-mini"),
    db=db,
    tools=[read_ticket, ship_order],
    instructions="You are a shop's support agent.",
    enable_agentic_memory=True,
    telemetry=False,
)

for user, message in turns():
    print(agent.run(message, user_id=user, session_id=f"chat-{user}").content)
