"""How a stored value is shown and compared. The server uses the same functions."""

import hashlib
import json
import re
from datetime import date, time
from typing import Any

_MASKED = re.compile(r'"?\[masked [a-z A-Z]{1,40}\]"?')
TEXT_KEYS = ("content", "text", "memory", "data", "fact")
# langmem puts the name of a record's class beside its content. Any other name could be an order.
_PLAIN_KIND = re.compile(
    r"(User|Semantic|Episodic|Procedural|Memory|Fact|Note|Preference|Episode|Observation){1,3}"
)


def text_of(value: Any) -> str:
    """The value as a reviewer reads it. Nothing that it says is left out: it could be an order."""
    if isinstance(value, str):
        return value
    return _canonical(value) if (key := _wrapped_key(value)) is None else text_of(value[key])


def text_like(value: Any, shown: str) -> str:
    """Its text, but as JSON if `shown` has langmem's wrapper in it, as a memory stored by 0.1.0."""
    text = text_of(value)
    is_json = _is_langmem_note(value) and _spelt_note(shown) and not _spelt_note(text)
    return _canonical(value) if is_json else text


def is_same_text(stored: str | None, text: str | None) -> bool:
    """Whether the two differ at most by the wrapper that `text_like` keeps."""
    if stored == text or not (stored and _spelt_note(stored)):
        return stored == text
    try:
        return text_of(json.loads(stored)) == text
    except (ValueError, RecursionError):
        return False


def with_text(value: Any, text: str) -> Any:
    """The value in its own shape, but reading as this text."""
    if isinstance(value, str):
        return text
    if (key := _wrapped_key(value)) is None or text_like(value, text) != text_of(value):
        return with_types_of(value, json.loads(text))
    return {**value, key: with_text(value[key], text)}


def _wrapped_key(value: Any) -> str | None:
    """The key under which the value has all that it says."""
    if isinstance(value, dict) and len(value) == 1:
        return key if (key := next(iter(value))) in TEXT_KEYS else None
    return "content" if _is_langmem_note(value) else None


def _is_langmem_note(value: Any) -> bool:
    """A profile is not one: its fields are parts, and its wrapper stays in its text."""
    match value:
        case {"kind": str(kind), "content": inner} if len(value) == 2:
            if isinstance(inner, dict) and len(inner) == 1:
                inner = next((inner[key] for key in TEXT_KEYS if key in inner), None)
            return isinstance(inner, str) and bool(_PLAIN_KIND.fullmatch(kind))
    return False


def _spelt_note(text: str) -> bool:
    return text.startswith('{"content": ') and bool(re.search(r', "kind": "\w+"}\Z', text))


def with_types_of(old: Any, new: Any) -> Any:
    """A field that an edit left alone keeps its type, such as a date."""
    if _canonical(old) == _canonical(new):
        return old
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    keys = {_key(key): key for key in old}
    return {
        keys.get(key, key): with_types_of(old[keys[key]], item) if key in keys else item
        for key, item in new.items()
    }


def reads_as(value: Any, shown: str) -> bool:
    """Whether this is the value that the server shows so, with any secrets masked."""
    first, *others = _MASKED.split(shown)
    text = text_like(value, shown)
    if not others:
        return text == shown
    position = len(first)
    for piece in others:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.startswith(first) and text.endswith(others[-1])


def hash_of(value: Any) -> str:
    """Empty for a record that does not exist."""
    if value is None:
        return ""
    return hashlib.sha256(_canonical(value).encode(errors="replace")).hexdigest()


def mark_of(salt: str, *parts: str) -> str:
    """A keyed hash, by which something erased can be known again."""
    text = "\0".join(parts).encode(errors="replace")
    return hashlib.blake2b(text, key=salt.encode(), digest_size=16).hexdigest()


def _canonical(value: Any) -> str:
    """The same text before and after a trip through JSON, which turns every key into a string."""
    try:
        return json.dumps(_plain(value), ensure_ascii=False, sort_keys=True)
    except RecursionError:  # a store in memory takes any object
        return repr(value)


def _plain(value: Any) -> Any:
    """As a store that keeps JSON would return it."""
    match value:
        case None | str() | int() | float():
            return value
        case dict():
            return {_key(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(_plain, value), key=json.dumps)
        case date() | time():
            return value.isoformat()
    return str(value)


def _key(key: Any) -> str:
    return plain if isinstance(plain := _plain(key), str) else json.dumps(plain)
