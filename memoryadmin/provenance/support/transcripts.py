"""Takes apart a message that quotes a conversation, as an extractor's prompt does."""

import re

from memoryadmin.ledger.words import SourceType
from memoryadmin.traces.dialects.base import SPEAKERS, Message

_ROLES = SPEAKERS | {
    "customer": SourceType.USER_MESSAGE,
    "agent": SourceType.MODEL,
    "bot": SourceType.MODEL,
}
_USERS = [role for role, type_ in _ROLES.items() if type_ == SourceType.USER_MESSAGE]
_ROLE = "|".join(_ROLES)
_LABEL = re.compile(
    rf"^[ \t*#\[>-]{{0,6}}(?:input: ?)?({_ROLE})(?: ?\([^)\n]{{1,40}}\))?[*\]]{{0,2}}:"
    rf"|^=+ ({_ROLE}) Message =+$"
    rf"""|["']role["']: ?["']({_ROLE})["'](?:, ?["']content["']: ?["']?)?"""
    rf"|<({_ROLE})>",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)


def quotes_a_user(text: str) -> bool:
    lower = text.lower()
    if not any(role in lower for role in _USERS):  # far quicker than the pattern
        return False
    return any(_type_of(label) == SourceType.USER_MESSAGE for label in _LABEL.finditer(text))


def quoted_in(text: str, *, opening: str) -> list[Message]:
    """What precedes the first label gets the type `opening`."""
    labels = list(_LABEL.finditer(text))
    starts = [*(label.start() for label in labels), len(text)]
    turns = (
        Message(_type_of(label), text[label.end() : end].strip())
        for label, end in zip(labels, starts[1:], strict=True)
    )
    return [Message(opening, text[: starts[0]]), *turns]


def _type_of(label: re.Match[str]) -> str:
    return _ROLES[label[label.lastindex or 0].lower()]
