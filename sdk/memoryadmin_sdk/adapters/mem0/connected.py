"""The adapter on a server, which reaches Qdrant and the history file but has no embedder."""

from dataclasses import replace
from typing import Any

from memoryadmin_sdk.adapters.mem0 import MEM0
from memoryadmin_sdk.adapters.mem0.adapter import Mem0Adapter
from memoryadmin_sdk.adapters.mem0.history import History
from memoryadmin_sdk.adapters.mem0.payloads import Point
from memoryadmin_sdk.adapters.mem0.vectors import qdrant_collections
from memoryadmin_sdk.adapters.qdrant.clients import client_for
from memoryadmin_sdk.ownership import Ownership
from memoryadmin_sdk.system import YES, no, partly


class Connected(Mem0Adapter):
    system = replace(
        MEM0,
        list=YES,
        erase=YES,
        observe=no("Only with govern()."),
        hold=no("Only with govern()."),
        restore=partly("Unedited, with its old vector and without its links to entities."),
    )

    def __init__(self, settings: dict[str, str], name: str) -> None:
        self._client = client_for(settings)
        self._qdrant, entities = qdrant_collections(self._client, settings["collection"])
        super().__init__(name, Ownership(), self._qdrant, entities, History(settings["history"]))

    def store(self, point: Point, old: Point | None, options: dict[str, Any]) -> None:
        if not options.get("vector") or options.get("hash") != point.payload["hash"]:
            raise NotImplementedError("New text needs the embedder, which only govern() reaches.")
        searchable = point.payload | {"text_lemmatized": point.payload["data"]}
        self._qdrant.put(Point(point.id, searchable), options["vector"])

    def close(self) -> None:
        self._client.close()
