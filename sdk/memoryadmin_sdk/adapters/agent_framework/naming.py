"""How the framework names a file or a folder after an id, and whose that id is."""

from base64 import b32decode
from dataclasses import replace
from pathlib import Path

from agent_framework._filesystem import _storage_key_segment

from memoryadmin_sdk.files import existing_directory
from memoryadmin_sdk.ownership import Ownership
from memoryadmin_sdk.patterns import ownership_by

SCOPE, SESSION = "~scope-", "~session-"


def name_of(key: str, prefix: str) -> str:
    return _storage_key_segment(key, encoded_prefix=prefix)


def key_of(name: str, prefix: str) -> str:
    """Empty if the name is a digest, as it is for an id of more than about 100 bytes."""
    if not name.startswith(prefix):
        return name
    encoded = name.removeprefix(prefix)
    try:
        return b32decode(encoded + "=" * (-len(encoded) % 8), casefold=True).decode()
    except ValueError:
        return ""


def connected(settings: dict[str, str]) -> tuple[Path, Ownership]:
    root = existing_directory(settings["root"])
    if not settings["pattern"]:
        return root, Ownership()
    ownership = ownership_by(settings["pattern"], lambda key: key.split("/"))
    if parts_for := ownership.address_for:
        ownership = replace(ownership, address_for=lambda *who: "/".join(parts_for(*who)))
    return root, ownership
