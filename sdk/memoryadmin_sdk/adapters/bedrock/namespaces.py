"""AgentCore's addresses, and the actor to whom each belongs.

A record's address is its namespace. An actor's events are at `@` and the actor's id, which no
namespace can be.
"""

import re
from collections.abc import Sequence

ACTOR = "{actorId}"

_VARIABLE = re.compile(r"(\{\w+\})")
# An id outside this cannot have been stored. It has no `*`, which a namespace may.
_ACTOR_ID = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_/:-]{0,254}")


def events_address(actor: str) -> str:
    return f"@{actor}"


def holds_events(address: str) -> bool:
    return address.startswith("@")


def can_be_an_actor(text: str) -> bool:
    return bool(_ACTOR_ID.fullmatch(text))


class Namespaces:
    """The templates of a memory's strategies, such as `/summaries/{actorId}/{sessionId}/`."""

    def __init__(self, templates: str | Sequence[str]) -> None:
        listed = templates.split(",") if isinstance(templates, str) else templates
        self.templates = [template.strip() for template in listed]
        if not self.templates or any(t.count(ACTOR) != 1 for t in self.templates):
            raise ValueError(f"Each namespace must have {ACTOR} once. Leave shared ones out.")
        self._patterns = [*map(_pattern, self.templates)]

    def actor_of(self, address: str) -> str:
        """Empty for a shared namespace. An actor's id may have slashes, so the shortest wins."""
        if holds_events(address):
            return address[1:]
        fits = (pattern.fullmatch(address) for pattern in self._patterns)
        return min((fit[1] for fit in fits if fit), key=len, default="")

    def home_of(self, actor: str) -> str:
        return _VARIABLE.sub(lambda v: actor if v[0] == ACTOR else "default", self.templates[0])

    def paths(self, actor: str = ACTOR) -> set[str]:
        """The subtrees that have all of this actor's records, or of every actor's."""
        return {_fixed_part(template.replace(ACTOR, actor)) for template in self.templates}


def _fixed_part(template: str) -> str:
    before, variable, _ = template.partition("{")
    return (before.rpartition("/")[0] if variable else before.rstrip("/")) or "/"


def _pattern(template: str) -> re.Pattern[str]:
    pieces = [
        "(.+?)" if piece == ACTOR else "[^/]+" if _VARIABLE.fullmatch(piece) else re.escape(piece)
        for piece in _VARIABLE.split(template.rstrip("/"))
    ]
    return re.compile("".join(pieces) + "/?")
