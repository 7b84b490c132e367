"""Addresses and values, which the library and the hosted platform have in common."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from memoryadmin_sdk.conversation import CURRENT, Said, said_by
from memoryadmin_sdk.ownership import Ownership

IDS = ("agent_id", "app_id", "run_id", "user_id")

_ESCAPES = str.maketrans({"%": "%25", "&": "%26", "=": "%3D"})


def address_of(ids: Mapping[str, Any], names: tuple[str, ...] = IDS) -> str:
    """Spelt as Mem0 spells a `session_scope`: `agent_id=helper&user_id=ann`."""
    given = [name for name in names if ids.get(name) and isinstance(ids[name], str | int)]
    return "&".join(f"{name}={str(ids[name]).translate(_ESCAPES)}" for name in given)


def ids_of(address: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in address.split("&"))
    return {name: unquote(value) for name, _, value in pairs if name in IDS and value}


def refuse_wildcards(*ids: Any) -> None:
    if any(isinstance(given, str) and given.strip() in ("", "*") for given in ids):
        raise ValueError("An empty id or “*” is refused here, since Mem0 may take it for everyone.")


def is_uuid(text: str) -> bool:
    """Mem0's ids all are, and some stores answer any other with an error."""
    try:
        return str(uuid.UUID(text)) == text
    except ValueError:
        return False


def user_of(ids: dict[str, str]) -> str:
    return ids.get("user_id", "")


def by_ids(ownership: Ownership) -> Ownership:
    """What the application has not said of an owner is read from the ids."""
    named = ownership.or_else(user_of)

    def scope_of(ids: dict[str, str]) -> str:
        if named.of(ids).subject:
            return "user"
        return "workflow" if "run_id" in ids else "agent" if "agent_id" in ids else "global"

    return replace(named, scope=named.scope or scope_of)


def value_of(text: str, metadata: Mapping[str, Any] | None) -> Any:
    """A search hands the application the metadata too, so a reviewer must see it."""
    return {"memory": text, "metadata": dict(metadata)} if metadata else text


def parts_of(value: Any) -> tuple[str, dict[str, Any]]:
    return (value, {}) if isinstance(value, str) else (value["memory"], value.get("metadata", {}))


def written_at(fields: Mapping[str, Any]) -> datetime | None:
    with suppress(TypeError, ValueError):  # an application may put anything there
        return datetime.fromisoformat(fields.get("updated_at") or fields.get("created_at") or "")
    return None


def as_messages(given: Any) -> list[dict[str, Any]]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return [given] if isinstance(given, dict) else list(given)


def said_in(messages: list[dict[str, Any]]) -> list[Said]:
    """Mem0 takes any bare text for the user's, so `serving` has the last word on who said it."""
    known = {item.text for item in current.items} if (current := CURRENT.get()) else set()
    said = []
    for message in messages:
        content = message.get("content")
        if isinstance(content, list):
            content = " ".join(part.get("text", "") for part in content if isinstance(part, dict))
        if isinstance(content, str) and content not in known:
            said += said_by(message.get("role", ""), content, message.get("name") or "")
    return said
