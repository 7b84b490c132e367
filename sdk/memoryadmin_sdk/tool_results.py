"""Whether a memory tool did its work, by what it answered. The server uses the same functions.

Tools often report trouble as an ordinary result, so that the model can read it.
"""

import re
from typing import Any

from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.conversation import both_ends
from memoryadmin_sdk.paths import leaves
from memoryadmin_sdk.tool_answers import NOTICE
from memoryadmin_sdk.tool_fields import IDS, LISTS

REST_SAVED = "The rest was saved."  # ends the MCP proxy's notice, before the server's own answer
MAX_QUOTE, MAX_READ = 200, 300

_FAULT = (
    r"\w*(error|exception)|fail(ed|ure)?|traceback|could ?n.t|could not|cannot|can.t|unable"
    r"|invalid|unknown|(\w+ )?denied|false$|timed? ?out|unauthori[sz]ed|forbidden"
    r"|not[ _](saved|stored|deleted)"
)
_ABSENCE = r"no such|([^\s:]+ ){0,5}(not[ _]found|does ?n.t exist|does not exist)"
_REFUSAL = (
    r"rejected|declined|refused|cancell?ed|manually rejected|requires confirmation|limit reached"
    r"|not (been )?(approved|executed|allowed|permitted|saved|stored|added|updated|deleted|removed)"
)
# Only these may lead up to the trouble, or a memory that the tool has reworded would be some.
_LEAD = (
    r"(an?|the|this|sorry|oops|i|was|is|has|been|to|memory|memories|tool|function|call|execution"
    r"|invocation|request|operation|save|write|update|delete|deletion|user(?= rejected the tool)"
    r"|for \S+(?= was))\W+"
)
_LABEL = r"((?!saved|stored|added|\w+[aeo]ted|removed|no )\w+ ){1,2}(error|failed)(:| -\d|\.?$)"

# A search may answer with a memory's own text, so only the plainest signs count.
_BROKEN = re.compile(
    r"\W*((mcp|database|internal|server|search) )*(\w*(error|exception)|failed)(:| -\d|$)",
    re.IGNORECASE,
)
_NO_MEMORY = re.compile(rf"\W*(an? )?({_FAULT}|{_ABSENCE})", re.IGNORECASE)
_UNDONE = re.compile(
    rf"\W*(({_LEAD}){{0,7}}({_FAULT}|{_REFUSAL})|{_ABSENCE})|{_LABEL}", re.IGNORECASE
)
_NO_MATCH = re.compile(
    r"no (\w+ ){1,2}(found|match|with |deleted|removed)|nothing |((deleted|removed) )?0 memor",
    re.IGNORECASE,
)
_HELD = re.compile(r"(^|: )(Not saved( yet)?: this change|Saved in part\. This awaits)")
_PROSE = {"search": [_BROKEN], "write": [_UNDONE], "delete": [_UNDONE, _NO_MATCH]}
_FLAGS = {
    "search": ("success", "ok"),
    "write": ("success", "ok", "saved"),
    "delete": ("success", "ok", "deleted", "deleted_count", "deletedCount", "removed"),
}
_STATUSES = ("status", "status_code", "statusCode", "result", "message", "detail")


def has_failed(does: str, arguments: Any, result: Any) -> bool:
    """Of a call that `does` a write, a search or a delete. A search may well find nothing."""
    if isinstance(result, dict):
        if result.get("error") or NOTICE in result or False in map(result.get, _FLAGS[does]):
            return True
        is_saved = does == "write" and any(result.get(name) is True for name in _FLAGS[does])
        if is_saved and re.match(_ABSENCE, str(_status_of(result))[:MAX_READ], re.IGNORECASE):
            return not any(result.get(name) for name in IDS)  # as when it had to create a folder
        has_records = any(result.get(name) for name in (*IDS, *LISTS))
        if result.get("errors") and (does == "delete" or not has_records):
            return True
        if type(result := _status_of(result)) is int:
            return 400 <= result < 600
    if not isinstance(result, str):
        return result is False
    if does != "search" and (held := _HELD.search(result)) and held[2] not in str(arguments):
        return True
    return any(_says(pattern, arguments, result) for pattern in _PROSE[does])


def is_no_memory(arguments: Any, result: Any) -> bool:
    """Whether a search's answer reads more like an excuse than like a memory's text."""
    status = _status_of(result) if isinstance(result, dict) else result
    return isinstance(status, str) and _says(_NO_MEMORY, arguments, status)


def quoted(value: Any) -> str:
    """How the MCP proxy's notice begins its line about a record that was not saved."""
    return f"“{both_ends(text_of(value), MAX_QUOTE)}”: "


def _status_of(result: dict[str, Any]) -> Any:
    return next((result[name] for name in _STATUSES if name in result), None)


def _says(pattern: re.Pattern[str], arguments: Any, prose: str) -> bool:
    """Some tools answer with the very text that they saved, and "Cannot eat gluten" is no error."""
    if not (found := pattern.match(prose := prose[:MAX_READ])):
        return False
    for _, text in leaves(arguments, ""):
        start = prose.find(echo := text[: MAX_READ // 2])
        if not 0 <= start < found.end() <= start + len(echo):
            continue
        if " " in echo or echo == prose:
            return False
        if found.end() < start + len(echo):  # a name such as `error_handling`
            return bool(pattern.match(prose.replace(echo, "it")))
    return True
