from collections.abc import Sequence
from dataclasses import dataclass

from memoryadmin.ingest.dialects.base import Message
from memoryadmin.ledger.observations import Source


@dataclass(frozen=True)
class Write:
    """What signals may look at. All text in it is masked."""

    content: str
    scope: str
    source: Source
    context: Sequence[Message] = ()
    secrets: Sequence[str] = ()  # labels of what was masked in the value
