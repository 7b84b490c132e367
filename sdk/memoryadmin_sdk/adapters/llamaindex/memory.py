"""A `Memory` does everything through its chat store and its blocks, so those are governed."""

from dataclasses import replace
from typing import Any

from llama_index.core.memory import (
    FactExtractionMemoryBlock,
    Memory,
    StaticMemoryBlock,
    VectorMemoryBlock,
)

from memoryadmin_sdk.adapters.intercepting import bare
from memoryadmin_sdk.adapters.llamaindex.custom import GovernedCustomBlock
from memoryadmin_sdk.adapters.llamaindex.database import opened
from memoryadmin_sdk.adapters.llamaindex.handles import Session
from memoryadmin_sdk.adapters.llamaindex.history import GovernedChatStore, HistoryAdapter
from memoryadmin_sdk.adapters.llamaindex.texts import GovernedFacts, GovernedStatic
from memoryadmin_sdk.adapters.llamaindex.vectors import GovernedVectors
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Ownership
from memoryadmin_sdk.patterns import ownership_by

_WRAPPERS = {
    FactExtractionMemoryBlock: GovernedFacts,
    StaticMemoryBlock: GovernedStatic,
    VectorMemoryBlock: GovernedVectors,
}


def wrap(memory: Memory, setup: Setup) -> Memory:
    session = Session(memory.session_id, setup.ownership.of(memory.session_id))

    def governed(block: Any) -> Any:
        known = (wrapper for kind, wrapper in _WRAPPERS.items() if isinstance(block, kind))
        of_block = replace(setup, name=f"{setup.name}/{block.name}")
        return next(known, GovernedCustomBlock)(block, session, of_block)

    return memory.model_copy(
        update={
            "sql_store": GovernedChatStore(bare(memory.sql_store), session, setup),
            "memory_blocks": [governed(bare(block)) for block in memory.memory_blocks],
        }
    )


def connect(settings: dict[str, str], name: str) -> HistoryAdapter:
    pattern, ownership = settings["session"], Ownership()
    if pattern:
        ownership = ownership_by(pattern, lambda session: session.replace(":", "/").split("/"))
    return HistoryAdapter(name, ownership, opened(settings))
