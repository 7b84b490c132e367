"""For each framework, what its spans cannot show of its memory, and the one line that does."""

from collections.abc import Iterable

# By a word in the name of the instrumentation.
_STEPS = {
    ("crewai",): "CrewAI saves and recalls memory outside tool calls, so its spans show no "
    'records. Govern it: `govern(memory, name="crew", subject=lambda place: place.path[1])`.',
    ("agno",): "Agno's spans show no id for a new memory, and no write that your own code makes. "
    'Govern its database: `db = govern(db, name="agno")`.',
    ("langchain", "langgraph"): "LangGraph's store makes no spans, so a write outside a tool, as "
    "by langmem's manager, does not show. Govern it: "
    '`store = govern(store, name="memories", subject=lambda namespace: namespace[1])`.',
    ("llama_index", "llamaindex"): "LlamaIndex's memory blocks make no spans. Govern them: "
    '`memory = govern(memory, name="memories", subject=user_id)`.',
    ("google_adk", "gcp.vertex.agent"): "ADK's memory service makes no span for a write. Govern "
    'it: `memory_service = govern(memory_service, name="memories")`.',
    ("agent_framework",): "Agent Framework's context providers make no spans. Govern them: "
    '`provider = govern(provider, name="memories", subject=user_id)`.',
    ("mem0",): 'Govern Mem0 to see every record: `memory = govern(memory, name="memories")`.',
    ("mcp",): "Put the proxy before the MCP memory server's command: "
    "`memoryadmin-sdk mcp --name memories --user USER_ID -- COMMAND`.",
}
_ANY = (
    "Govern the store to see every record and to hold risky writes: "
    '`store = govern(store, name="memories")`.'
)


def steps_to_govern(scopes: Iterable[str]) -> list[str]:
    """`scopes` are the names of the instrumentations that made the spans."""
    names = " ".join(scopes).lower()
    return [step for words, step in _STEPS.items() if any(w in names for w in words)] or [_ANY]
