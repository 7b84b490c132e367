from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

Locator = str | Callable[[Any], Any] | None


class Owner(NamedTuple):
    subject: str
    scope: str
    tenant: str


@dataclass(frozen=True)
class Ownership:
    """The application's account of whose each address is."""

    subject: Locator = None
    scope: Locator = None
    tenant: Locator = None

    def of(self, address: Any) -> Owner:
        scope = _locate(self.scope, address) or "user"
        # In a shared address, the label in the subject's place names a team or a topic.
        subject = _locate(self.subject, address) if scope == "user" else ""
        return Owner(subject, scope, _locate(self.tenant, address))

    def is_theirs(self, address: Any, subject: str, tenant: str) -> bool:
        return self.of(address) == Owner(subject, "user", tenant)


def _locate(locator: Locator, address: Any) -> str:
    try:
        found = locator(address) if callable(locator) else locator
    except LookupError:  # `namespace[1]` of a shorter namespace
        return ""
    return "" if found is None else str(found)
