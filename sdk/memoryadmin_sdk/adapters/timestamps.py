"""The time of writing, in a store that has no type for it."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_MILLISECONDS_FROM = 10**11  # in seconds, that would be the year 5138


def moment_of(value: Any) -> datetime | None:
    """From ISO 8601 or Unix time. A time without a zone is taken as UTC."""
    with suppress(ValueError, TypeError, OverflowError, OSError):
        if isinstance(value, int | float) and value > 10**9:  # a smaller one is a counter or a day
            return datetime.fromtimestamp(value / (1000 if value > _MILLISECONDS_FROM else 1), UTC)
        at = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        return at.replace(tzinfo=at.tzinfo or UTC)
    return None
