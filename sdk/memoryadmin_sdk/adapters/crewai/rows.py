"""A row of CrewAI's table, as an address and a value."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.labels import are_labels

Row = dict[str, Any]

COLUMNS = ["id", "content", "scope", "source", "categories_str", "metadata_str", "created_at"]


class Place(NamedTuple):
    """What `subject` is given. The scope "/customer/ann" has the path ("customer", "ann")."""

    path: tuple[str, ...]
    source: str


def address_of(scope: str, source: str | None) -> str:
    """Such as "/customer/ann", or with a source, "/notes#ann"."""
    escaped = scope.replace("%", "%25").replace("#", "%23")
    return f"{escaped}#{source}" if source else escaped


def columns_at(address: str) -> dict[str, str]:
    scope, _, source = address.partition("#")
    return {"scope": unquote(scope), "source": source}


def place_of(address: str) -> Place:
    columns = columns_at(address)
    return Place(tuple(filter(None, columns["scope"].split("/"))), columns["source"])


def value_of(content: str, categories: list[str], metadata: dict[str, Any]) -> Any:
    """A prompt shows all three. CrewAI gives nearly every memory a few labels, which are noise."""
    if are_labels([categories, metadata]):
        return content
    return {"content": content, "categories": categories, "metadata": metadata}


def columns_of(value: Any) -> Row:
    if isinstance(value, str):
        return {"content": value}
    return {
        "content": value["content"],
        "categories_str": json.dumps(value.get("categories", [])),
        "metadata_str": json.dumps(value.get("metadata", {})),
    }


def record_of(row: Row) -> Record:
    labels = json.loads(row["categories_str"] or "[]"), json.loads(row["metadata_str"] or "{}")
    at = datetime.fromisoformat(row["created_at"])
    address, value = address_of(row["scope"], row["source"]), value_of(row["content"], *labels)
    return Record(address, row["id"], value, at.replace(tzinfo=at.tzinfo or UTC))
