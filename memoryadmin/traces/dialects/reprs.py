"""Reads Python's repr of a value, which instrumentations record when JSON is not at hand."""

import ast
import json
import re
from typing import Any

MAX_LITERAL = 100_000

_OBJECT = re.compile(r"[\w.]+\(\w+=")  # ToolMessage(content='Saved', name='save_memory')
_FIELDS = re.compile(r"\w+=(?:['\"\[{]|None )")  # content='Saved' name='save_memory'
_PIECE = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)"""
    r"|(?P<opaque><[^<>]*+>)|(?<=[^,\s]) (?=\w++=)"
)


def literal(source: str) -> Any:
    """The value, or None. An object becomes a dict of its fields."""
    if len(source) > MAX_LITERAL:
        return None
    code = f"fields({source})" if _FIELDS.match(source) else source.strip()
    try:
        tree = ast.parse(_PIECE.sub(_as_code, code), mode="eval")
        # Through JSON, since nothing later expects more.
        return json.loads(json.dumps(_value(tree.body), default=repr))
    except (ValueError, TypeError, SyntaxError, OverflowError, RecursionError, MemoryError):
        return None


def may_be_repr(source: str) -> bool:
    return source.startswith(("[", "{")) or bool(_OBJECT.match(source) or _FIELDS.match(source))


def _as_code(piece: re.Match[str]) -> str:
    """An enum's member or a handle has no value to read, and pydantic puts no commas."""
    return piece["text"] or ("None" if piece["opaque"] else ", ")


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {_value(k): _value(v) for k, v in zip(keys, values, strict=True) if k}
        case ast.Call(args=[only], keywords=[]):  # such as UUID('…')
            return _value(only)
        case ast.Call(keywords=fields):
            return {field.arg: _value(field.value) for field in fields} or None
    return ast.literal_eval(node)
