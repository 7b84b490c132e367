"""Builds and trims a call's arguments by a mapping's paths."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from memoryadmin_sdk.paths import EACH, Positions, parsed, steps_of


def with_only(value: Any, path: str, kept: Mapping[Positions, Any]) -> Any:
    """With these values at the path, and without the other items of its lists.

    What the path needs is created, so `with_only({}, "ids[]", {(0,): 7})` is `{"ids": [7]}`.
    """
    return _with_only(value, steps_of(path), kept)


def has_parallel_lists(value: Any, path: str) -> bool:
    """Whether leaving out an item on the path could misalign another list, as `ids` with `texts`.

    An object describes itself, so only a list of the same length is parallel to a list of objects.
    """
    return _has_parallel_lists(value, steps_of(path), set())


def _has_parallel_lists(value: Any, steps: list[str], beside: set[int]) -> bool:
    if EACH not in steps:
        return False
    value, (step, *rest) = parsed(value), steps
    if step == EACH:
        items = [*map(parsed, value)] if isinstance(value, list) else [value]
        are_objects = all(isinstance(item, dict) for item in items)
        if len(items) > 1 and (len(items) in beside if are_objects else beside):
            return True
        return any(_has_parallel_lists(item, rest, beside) for item in items)
    if isinstance(value, list):
        value = {str(at): item for at, item in enumerate(value)}
    others = dict(value) if isinstance(value, dict) else {}
    inner = others.pop(step, None)
    return _has_parallel_lists(inner, rest, beside | {*_lengths_in(others)})


def _lengths_in(value: Any) -> Iterator[int]:
    if isinstance(value := parsed(value), dict):
        for inner in value.values():
            yield from _lengths_in(inner)
    elif isinstance(value, list) and value:
        yield len(value)


def _with_only(value: Any, steps: list[str], kept: Mapping[Positions, Any]) -> Any:
    if not steps:
        return kept[()]
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return json.dumps(_with_only(json.loads(value), steps, kept), ensure_ascii=False)
    step, *rest = steps
    if step == EACH:
        items = dict(enumerate(value if isinstance(value, list) else [value]))
        left = [
            _with_only(items.get(at), rest, {p[1:]: v for p, v in kept.items() if p[0] == at})
            for at in sorted({positions[0] for positions in kept})
        ]
        return left if value is None or isinstance(value, list) else left[0]
    if step.isdecimal() and not isinstance(value, dict):
        listed, at = value or [None], int(step)
        return [*listed[:at], _with_only(listed[at], rest, kept), *listed[at + 1 :]]
    return (value or {}) | {step: _with_only((value or {}).get(step), rest, kept)}
