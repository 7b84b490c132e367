"""Tells a memory tool by its name."""

import re
from functools import lru_cache

import re2

from memoryadmin.ledger.words import Op

_VERBS = {
    Op.WRITE: "save add store create write upsert update insert put set edit record remember",
    Op.SEARCH: "search recall retrieve load get read query find fetch lookup list",
    Op.DELETE: "delete remove forget erase clear",
}
_OPS = {verb: op for op, verbs in _VERBS.items() for verb in verbs.split()}
_ALONE = {"remember": Op.WRITE, "memorize": Op.WRITE, "recall": Op.SEARCH, "forget": Op.DELETE}
_ACTIONS = dict.fromkeys(("replace", "append", "memorize"), Op.WRITE) | {"view": Op.SEARCH}
_NOUNS = {"memory", "memories"}
# Any other word makes it a different tool: `get_memory_usage` is about a machine.
_FILLER = frozenset(
    re.findall(r"\w+", "a all archival from in long my relevant term to tool user mem0")
)
_QUOTED_NAME = re2.Set.SearchSet()
_QUOTED_NAME.Add(
    r'(?i)((memor|remember|recall|forget)\w*|_(entities|observations|relations|graph|nodes))\\*"'
)
_QUOTED_NAME.Compile()


def may_name_memory_tool(json_text: str) -> bool:
    """Whether a string in it ends in what could be the name of a memory tool."""
    return bool(_QUOTED_NAME.Match(json_text.encode()))


def words_of(name: str) -> list[str]:
    """Without the prefix that MCP servers and plug-ins put before a tool's own name."""
    own = re.split(r"__|[./:]", name)[-1]
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", own)]


def op_of_verb(word: str) -> Op | None:
    return _OPS.get(word)


def op_of_action(action: str) -> Op | None:
    """Of the argument that tells a tool such as `memory` what to do."""
    ops = (_OPS.get(word) or _ACTIONS.get(word) for word in words_of(action))
    return next(filter(None, ops), None)


@lru_cache(maxsize=4096)
def op_named(name: str) -> Op | None:
    words = [word for word in words_of(name) if word not in _FILLER]
    verbs = [word for word in words if word not in _NOUNS]
    if len(verbs) == len(words):
        return _ALONE.get(words[0]) if len(words) == 1 else None
    ops = [_OPS.get(verb) for verb in verbs]
    # LangGraph's tutorials have `save_recall_memory`, where the first verb is the action.
    return ops[0] if ops and None not in ops else None
