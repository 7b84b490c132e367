"""A record's vector, which is made from its text and is wrong for any other."""

from collections.abc import Callable
from typing import Any

Embed = Callable[[str], Any]  # it may be async

NO_EMBEDDER = (
    "A new text needs a new vector, and memoryadmin has no embedding model for this store. "
    "Govern the store in the agent, and pass `embed=`."
)
NO_VECTOR = (
    "The text was written and read back. The record has no vector, so a search by similarity "
    f"will miss it. {NO_EMBEDDER}"
)


def plain(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's, at any depth."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
