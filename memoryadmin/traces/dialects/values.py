"""Reads attribute values, which may be nested, JSON text, cut short or of the wrong type."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import jiter

from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.traces.dialects.placeholders import has_placeholder, is_placeholder
from memoryadmin_sdk.content import text_of

_decode = json.JSONDecoder().decode


def parsed(value: Any) -> Any:
    """JSON text as its value. Anything else, broken JSON included, stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return _decode(value)
        except (ValueError, RecursionError):
            pass
    return value


def decoded(value: Any) -> Any:
    """Like `parsed`, but also for text that was itself written as a JSON string."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = _decode(value)
    return parsed(value)


def is_error(result: Any) -> bool:
    """As MCP marks the result of a call that failed."""
    return isinstance(result, dict) and bool(result.get("isError") or result.get("is_error"))


def as_dict(value: Any) -> dict[str, Any]:
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def as_dicts(value: Any) -> list[dict[str, Any]]:
    value = parsed(value)
    items = map(parsed, value) if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def call_arguments(recorded: Any) -> Any:
    """A decorator records `args` and `kwargs`. A positional one is named by its position."""
    match parsed(recorded):
        case {"args": [only], "kwargs": dict(named)} if not named:
            return only
        case {"args": list(positional), "kwargs": dict(named)}:
            return {str(place): value for place, value in enumerate(positional)} | named
        case other:
            return other


def text(value: Any) -> str | None:
    if type(value) is not str:
        try:
            value = None if value is None else text_of(value)
        except RecursionError:
            return None
    return None if value is None or is_placeholder(value) else storable(value)


def identifier(value: Any) -> str:
    """An id as text. A very long one is shortened in a way that keeps it distinct."""
    if type(value) is str and len(value) <= MAX_ID_LENGTH and value.isprintable():
        return "" if has_placeholder(value) else value
    if type(value) not in (str, int):
        return ""
    name = storable(str(value))
    if len(name) <= MAX_ID_LENGTH:
        return name
    return f"{name[: MAX_ID_LENGTH - 17]}…{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def first_id(values: Mapping[str, Any], *keys: str) -> str:
    for key in keys:
        if key in values and (found := identifier(values[key])):
            return found
    return ""


def number(value: Any) -> float | None:
    fits = isinstance(value, int | float) and abs(value) < 1e300 and math.isfinite(value)
    return float(value) if fits else None


def word(words: type[StrEnum], value: Any) -> str:
    """The value if it is one of `words`, in any letter case."""
    found = value.lower() if isinstance(value, str) else ""
    return found if found in words._value2member_map_ else ""


def instant(value: Any) -> datetime | None:
    try:
        at = datetime.fromisoformat(value)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        return None


def numbered(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Rebuilds a list that was flattened into `prefix.0.a`, `prefix.0.b`, `prefix.1.a`…"""
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            index, _, rest = key[len(prefix) + 1 :].partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def records(value: Any) -> list[dict[str, Any]]:
    """Like `as_dicts`, but it also saves what it can of a list that a length limit cut short."""
    whole = parsed(value)
    if not (isinstance(whole, str) and whole.lstrip().startswith("[")):
        return as_dicts(whole)
    try:
        found = as_dicts(jiter.from_json(whole.encode(), partial_mode=True))
    except ValueError:
        return []
    if found:
        # The parser drops an unfinished string. Any other last value may be incomplete.
        last = found.pop()
        if last and not isinstance(last[key := next(reversed(last))], str):
            del last[key]
        found += [last] if "id" in last or "content" in last else []
    return found
