"""Paths to values in a tool's call, as a mapping spells them. The server uses the same functions.

A dot goes into an object, also one that came as JSON text. A number takes one item of a list,
and `[]` takes every item: `arguments.observations[].contents[]`.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

EACH = "[]"
MAX_DEPTH = 8

Positions = tuple[int, ...]  # one for each `[]` of a path

_STEP = re.compile(r"\[\]|(?:(?!\[\])[^.])+")


def steps_of(path: str) -> list[str]:
    return _STEP.findall(path)


def matches(value: Any, path: str) -> dict[Positions, Any]:
    """Every value at the path but null, in order. An empty path leads to the value itself."""
    found: dict[Positions, Any] = {(): value}
    for step in steps_of(path):
        found = {
            (*positions, *position): inner
            for positions, outer in found.items()
            for position, inner in _step(parsed(outer), step)
        }
    return {positions: each for positions, each in found.items() if each is not None}


def follow(value: Any, path: str) -> Any:
    """The value at the path, or None. A path with `[]` gives a list of values."""
    found = matches(value, path)
    return list(found.values()) if EACH in path else found.get(())


def leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """The texts and whole numbers in a value, each with a path that leads to it."""
    value = parsed(value)
    if type(value) in (str, int):
        yield path, str(value)
    elif len(_STEP.findall(path)) > MAX_DEPTH:
        return
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path + EACH)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, f"{path}.{name}" if path else name)


def _step(value: Any, step: str) -> list[tuple[Positions, Any]]:
    if step == EACH:  # many tools take one item in place of a list of one
        items = value if isinstance(value, list) else [value]
        return [((position,), item) for position, item in enumerate(items)]
    if isinstance(value, list) and step.isdecimal() and len(step) < 10:
        return [((), item) for item in value[int(step) : int(step) + 1]]
    return [((), value.get(step))] if isinstance(value, dict) else []


def parsed(value: Any) -> Any:
    """An object or a list that came as JSON text, or else the value."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value
