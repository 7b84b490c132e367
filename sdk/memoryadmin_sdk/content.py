"""How a stored value is shown and compared. The server uses the same functions."""

import hashlib
import json
from typing import Any

_TEXT_KEYS = ("content", "text", "memory", "data", "fact")


def text_of(value: Any) -> str:
    """The value as a reviewer reads it. Nothing in it is left out, or it could hide an order."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if key in _TEXT_KEYS:
            return text_of(inner)
    return _canonical(value)


def hash_of(value: Any) -> str:
    """Empty for a record that does not exist."""
    if value is None:
        return ""
    return hashlib.sha256(_canonical(value).encode(errors="replace")).hexdigest()


def _canonical(value: Any) -> str:
    """The same text before and after a trip through JSON, which turns every key into a string."""
    try:
        plain = json.loads(json.dumps(value, default=str))
    except (TypeError, ValueError):  # a store in memory takes any object
        return repr(value)
    return json.dumps(plain, ensure_ascii=False, sort_keys=True)
