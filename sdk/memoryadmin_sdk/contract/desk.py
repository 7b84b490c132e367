"""Stands in for the server, so that a case gives the verdicts and the orders itself."""

import json
from collections import deque
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.server import Server

HOLD = "suspect"  # a write with this word is held


class Desk(Server):
    def __init__(self) -> None:
        self.questions: list[dict[str, Any]] = []
        self.spans: list[dict[str, str]] = []
        self.orders: deque[dict[str, Any]] = deque()
        self.results: list[dict[str, Any]] = []
        self.restricted: dict[str, Any] | None = None

    def call(self, route: str, body: dict[str, Any]) -> Any:
        body = json.loads(json.dumps(body, default=str))
        if route == "gate":
            self.questions.append(body)
            verdict = "hold" if HOLD in body["content"] else "allow"
            return body | {"verdict": verdict, "reasons": [], "content": None}  # no part lands
        if route == "commands/lease":
            commands = [self.orders.popleft()] if self.orders else []
            return {"restricted": self.restricted, "token": 1, "seconds": 600, "commands": commands}
        self.results += body.get("results", [])
        return {"erased": False}

    def export(self, spans: bytes) -> None:
        request = ExportTraceServiceRequest.FromString(spans)
        self.spans += [
            {attribute.key: attribute.value.string_value for attribute in span.attributes}
            for resource in request.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def connect(self) -> None:
        """There is no socket."""

    def close(self) -> None:
        """There is no socket."""


class DeskConnection(Connection):
    def __init__(self, spool_dir: Path) -> None:
        self.desk = Desk()
        super().__init__("", "contract", spool_dir=spool_dir, interval=None, when_away="wait")

    def _server_at(self, url: str, key: str) -> Server:
        return self.desk
