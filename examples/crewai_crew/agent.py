"""A CrewAI crew with one memory, in which each customer has a scope."""

from crewai import Agent, Crew, Memory, Task
from crewai.tools import tool
from openinference.instrumentation import using_user
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

from examples.shop import read_ticket, ship_order, turns
from memoryadmin_sdk import govern  # memoryadmin

CrewAIInstrumentor().instrument()
OpenAIInstrumentor().instrument()

memory = Memory(llm="gpt-4o-mini", storage="./memory")
govern(memory, name="crew", subject=lambda place: place.path[1])  # memoryadmin

for user, message in turns():
    agent = Agent(
        role="Support agent",
        goal="Help the shop's customers",
        backstory="You know the shop well.",
        llm="gpt-4o-mini",
        tools=[tool(read_ticket), tool(ship_order)],
    )
    task = Task(description="{message}", expected_output="A short answer", agent=agent)
    crew = Crew(agents=[agent], tasks=[task], memory=memory.scope(f"/customer/{user}"))
    with using_user(user):
        print(crew.kickoff(inputs={"message": message}))
