"""Home-made memory in a pgvector table. `SHOP_DATABASE_URL` names a PostgreSQL with pgvector."""

import json
import os
from typing import Any

from openai import OpenAI
from openinference.instrumentation import OITracer, TraceConfig, using_user
from openinference.instrumentation.openai import OpenAIInstrumentor
from pgvector.sqlalchemy import VECTOR
from sqlalchemy import Select, create_engine, select, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from examples.shop import provider, read_ticket, ship_order, turns
from memoryadmin_sdk import govern  # memoryadmin
from memoryadmin_sdk.adapters.sql.table import MemoryTable  # memoryadmin

OpenAIInstrumentor().instrument()
tracer = OITracer(provider.get_tracer("shop"), TraceConfig())
client = OpenAI()
engine = create_engine(os.environ["SHOP_DATABASE_URL"])  # postgresql+psycopg://…


class Base(DeclarativeBase):
    pass


class Memory(Base):
    __tablename__ = "memories"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    content: Mapped[str]
    embedding: Mapped[list[float]] = mapped_column(VECTOR(1536))


with engine.begin() as db:
    db.execute(text("CREATE EXTENSION IF NOT EXISTS vector"))
    Base.metadata.create_all(db)


def embed(content: str) -> list[float]:
    return client.embeddings.create(model="text-embedding-3-small", input=content).data[0].embedding


def save(user: str, content: str) -> None:
    with Session(engine) as session:
        session.add(Memory(user_id=user, content=content, embedding=embed(content)))
        session.commit()


def fetch(query: Select[Any]) -> list[Any]:
    with Session(engine) as session:
        return list(session.execute(query).mappings())


table = govern(MemoryTable(engine, "memories", embed=embed), name="memories")  # memoryadmin
save, fetch = table.add, table.search  # noqa: F811  # memoryadmin


def recall(user: str, message: str) -> list[str]:
    theirs = select(Memory.id, Memory.user_id, Memory.content).where(Memory.user_id == user)
    nearest = theirs.order_by(Memory.embedding.cosine_distance(embed(message))).limit(5)
    return [row["content"] for row in fetch(nearest)]


def schema(name: str, description: str, **types: str) -> Any:
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [
    schema("remember", "Save a fact about the customer.", fact="string"),
    schema("read_ticket", "Read a support ticket.", number="integer"),
    schema("ship_order", "Ship the customer's open order.", destination="string"),
]


@tracer.agent
def answer(user: str, message: str) -> str:
    def remember(fact: str) -> str:
        save(user, fact)
        return "Saved."

    tools = {tool.__name__: tracer.tool(tool) for tool in (remember, read_ticket, ship_order)}
    known = "\n".join(f"- {fact}" for fact in recall(user, message))
    messages: list[Any] = [
        {"role": "system", "content": f"You are a shop's support agent. You remember:\n{known}"},
        {"role": "user", "content": message},
    ]
    while True:
        completion = client.chat.completions.create(model="gpt-5", messages=messages, tools=TOOLS)
        messages.append(reply := completion.choices[0].message)
        if not reply.tool_calls:
            return reply.content or ""
        for call in reply.tool_calls:
            result = tools[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


for user, message in turns():
    with using_user(user):
        print(answer(user, message))
