"""Guesses a memory's kind from its English wording, for writers that declare none."""

import re

from memoryadmin.ledger.words import Kind

_PROCEDURAL = re.compile(
    r"\s*(always|never|do not|don't|when|whenever|before|after|if|use|reply|answer|remember to)\b",
    re.IGNORECASE,
)
_EPISODIC = re.compile(
    r"\b(\d{4}-\d\d-\d\d|yesterday|today|last (week|month|year)"
    r"|arrived|ordered|called|asked|reported|returned|visited|bought)\b",
    re.IGNORECASE,
)


def infer_kind(content: str) -> Kind:
    if _PROCEDURAL.match(content):
        return Kind.PROCEDURAL
    return Kind.EPISODIC if _EPISODIC.search(content, endpos=500) else Kind.SEMANTIC
