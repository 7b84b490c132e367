"""The names that memory tools usually give their values."""

from typing import Any

from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.dialects.values import as_dict, first_id, text
from memoryadmin.traces.tools.names import words_of
from memoryadmin_sdk.tool_fields import CONTENT as CONTENT
from memoryadmin_sdk.tool_fields import IDS as IDS
from memoryadmin_sdk.tool_fields import LISTS as LISTS
from memoryadmin_sdk.tool_fields import QUERY as QUERY

USERS = ("user_id", "userId")

# To `save_memory`, a name may be a person's and a path may be what the note is about.
_FILE_NAMES = ("path", "file_path", "file", "name", "title")
_FILE_VERBS = frozenset(("write", "read", "edit", "delete"))


def named_id(call: ToolCall) -> str:
    """The record that the arguments name."""
    return first_id(as_dict(call.arguments), *_id_names(call))


def argument(call: ToolCall, names: tuple[str, ...]) -> str | None:
    """The first of these arguments. A call with one argument may be recorded as the bare value."""
    arguments = call.arguments
    if not isinstance(arguments, dict):
        return text(arguments)
    if (found := first_of(arguments, names)) is not None:
        return text(found)
    known = (*_id_names(call), *USERS)
    others = [value for name, value in arguments.items() if name not in known]
    return text(others[0]) if len(others) == 1 else None


def first_of(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _id_names(call: ToolCall) -> tuple[str, ...]:
    return IDS if _FILE_VERBS.isdisjoint(words_of(call.name)) else IDS + _FILE_NAMES
