"""The project's mappings for one server's tools. Kept on disk, for when memoryadmin is away."""

import json
import time
from dataclasses import dataclass

from memoryadmin_sdk.adapters.mcp.tools import Json
from memoryadmin_sdk.connection import Connection

FRESH_SECONDS = 5
_PATHS = ("content", "id", "hits")


@dataclass(frozen=True)
class ToolMapping:
    tool: str
    does: str
    content_path: str
    id_path: str
    hits_path: str
    parameters: Json  # the tool's own, each with its JSON schema
    required: list[str]


class Mappings(dict[str, ToolMapping]):
    def __init__(self, connection: Connection, store: str) -> None:
        self._connection, self._queue = connection, json.dumps(["mappings", store])
        self._schemas: dict[str, Json] = {}
        self._asked_at = 0.0
        self._saved = connection.spool.get(self._queue, "list")
        self.does: dict[str, str] = {}

    @property
    def are_known(self) -> bool:
        return self._saved is not None

    def that(self, does: str) -> list[ToolMapping]:
        """Those that require the fewest arguments come first."""
        found = [mapping for mapping in list(self.values()) if mapping.does == does]
        return sorted(found, key=lambda mapping: (len(mapping.required), mapping.tool))

    def note_tools(self, schemas: dict[str, Json]) -> None:
        self._schemas, self._asked_at = schemas, 0
        self._take(json.loads(self._saved or "[]"))

    def refresh(self) -> None:
        if self._schemas and time.monotonic() > self._asked_at + FRESH_SECONDS:
            self._asked_at, question = time.monotonic(), {"tools": list(self._schemas)}
            rows = self._connection.server.call("tool-mappings/lookup", question)["results"]
            self._take(rows)
            if (body := json.dumps(rows).encode()) != self._saved:
                self._connection.spool.add(self._queue, body, key="list")
                self._saved = body

    def _take(self, rows: list[Json]) -> None:
        """A tool is never without its mapping meanwhile, or a write could slip past the gate."""
        listed = {row["tool"]: row for row in rows if row["tool"] in self._schemas}
        for tool, row in listed.items():
            schema, paths = self._schemas[tool], [row[f"{n}_path"] for n in _PATHS]
            taken = schema.get("properties", {}), schema.get("required", [])
            self[tool] = ToolMapping(tool, row["does"], paths[0], paths[1], paths[2], *taken)
            self.does[tool] = row["does"]
        for tool in self.keys() - listed.keys():
            del self.does[tool], self[tool]
