"""Opening a Qdrant client, and what an embedded one needs. Mem0's adapter shares these."""

import threading
from pathlib import Path
from typing import Any

import wrapt
from qdrant_client import QdrantClient

from memoryadmin_sdk.files import rewrite_sqlite

TIMEOUT_SECONDS = 30


def client_for(settings: dict[str, str]) -> QdrantClient:
    """Over HTTP, which the server's firewall sees. gRPC connects out of its sight."""
    return QdrantClient(
        url=settings["url"],
        port=None,  # or it would go to 6333, whatever the URL's scheme implies
        api_key=settings["api_key"] or None,
        timeout=TIMEOUT_SECONDS,
        check_compatibility=False,
        trust_env=False,
    )


def folder_of(client: Any) -> str | None:
    """Where an embedded Qdrant keeps its files, or ":memory:". None for a server."""
    return getattr(client._client, "location", None)


def purge(client: Any, collection: str) -> str:
    """Returns a sentence for the receipt."""
    if (folder := folder_of(client)) is None:
        return "The Qdrant server keeps deleted points in its files until it compacts them."
    file = Path(folder, "collection", collection, "storage.sqlite")
    was_rewritten = folder != ":memory:" and rewrite_sqlite(file)
    return "Qdrant's files were rewritten without the deleted points." if was_rewritten else ""


def make_thread_safe(client: Any) -> None:
    if folder_of(client) and not isinstance(client._client, _OneAtATime):
        client._client = _OneAtATime(client._client)


class _OneAtATime(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """An embedded Qdrant has no lock, and commands run on another thread than the application."""

    def __init__(self, engine: Any) -> None:
        super().__init__(engine)
        self._self_lock = threading.RLock()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)

        def in_turn(*args: Any, **kwargs: Any) -> Any:
            with self._self_lock:
                return found(*args, **kwargs)

        return in_turn if callable(found) else found
