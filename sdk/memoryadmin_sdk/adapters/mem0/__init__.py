"""Mem0's open source library. An address is the user, agent and run ids of an `add`."""

from memoryadmin_sdk.system import Setting, System, partly

MEM0 = System(
    key="mem0",
    title="Mem0 (open source)",
    list=partly("Some vector stores cap a listing, or skip records."),
    erase=partly("Verified on Qdrant, pgvector, MongoDB and some others. Partial on the rest."),
    keeps_ids=False,
    leaves="What the model's and the embedder's providers were sent cannot be checked.",
    tested="library",
    package="mem0ai",
    connects_with="qdrant-client",
    module=f"{__name__}.opening",
    marks=("mem0.memory.main:Memory", "mem0.memory.main:AsyncMemory"),
    settings=(
        Setting("url", "Qdrant server's URL", "url", help="Such as https://qdrant.internal:6333."),
        Setting("api_key", "Qdrant's API key", "secret", ""),
        Setting("collection", "Collection", default="mem0"),
        Setting("history", "History file", "path", help="Mem0's `history_db_path`."),
    ),
)
SYSTEMS = (MEM0,)
