"""Builds and trims a call's arguments by a mapping's paths."""

import json
from collections.abc import Mapping
from typing import Any

from memoryadmin_sdk.paths import EACH, Positions, steps_of


def with_only(value: Any, path: str, kept: Mapping[Positions, Any]) -> Any:
    """With these values at the path, and without the other items of its lists.

    What the path needs is created, so `with_only({}, "ids[]", {(0,): 7})` is `{"ids": [7]}`.
    """
    return _with_only(value, steps_of(path), kept)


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
