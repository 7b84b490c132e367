"""What a scrubber leaves in place of a value. It is no id and no text."""

import re

_WORD = r"(?i:redacted|scrubbed|filtered|hidden|elided|omitted|censored|sanitized)"
_PLACEHOLDER = re.compile(
    rf"\[(?:{_WORD}(?:[ _:][^\]]{{0,60}})?|\w{{1,30}}[ _]{_WORD}|MASKED|REMOVED)\]"
    rf"|<(?:{_WORD}(?:[ _:][^>]{{0,60}})?|(?i:masked|removed)|[A-Z][A-Z_]{{2,30}})>"
    r"|__REDACTED__|\*\*\*+(?:[A-Z]+\*+)?|REDACTED"
)


def is_placeholder(value: object) -> bool:
    return (
        type(value) is str and len(value) < 80 and bool(_PLACEHOLDER.fullmatch(value.strip('" ')))
    )


def has_placeholder(id_: str) -> bool:
    """Several people share an id that is only partly scrubbed, such as `a***@example.com`."""
    is_marked = "[" in id_ or "<" in id_ or "*" in id_ or "REDACTED" in id_
    return is_marked and bool(_PLACEHOLDER.search(id_))
