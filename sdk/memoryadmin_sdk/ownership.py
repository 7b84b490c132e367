from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

Locator = str | Callable[[Any], Any] | None


SCOPES = ("user", "tenant", "agent", "workflow", "global")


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
    address_for: Callable[[str, str], Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.scope, str) and self.scope not in SCOPES:
            raise ValueError(f"`scope` must be one of {', '.join(SCOPES)}, not “{self.scope}”.")

    def of(self, address: Any) -> Owner:
        subject, scope = _locate(self.subject, address), _locate(self.scope, address)
        if not scope:
            # An address for which the application names nobody is not the current user's.
            scope = "user" if subject or self.subject is None else "global"
        # In a shared address, the label in the subject's place names a team or a topic.
        return Owner(subject if scope == "user" else "", scope, _locate(self.tenant, address))

    def or_else(self, subject: Callable[[Any], Any]) -> "Ownership":
        """With the system's own user field, unless the application has named the subject."""
        return replace(self, subject=self.subject or subject)

    def of_all_handles(self) -> "Ownership":
        """Without the fixed values, which are true of one handle and not of its whole store."""
        return replace(
            self,
            subject=self.subject if callable(self.subject) else None,
            tenant=self.tenant if callable(self.tenant) else None,
        )

    def home_of(self, owner: Owner) -> Any:
        """This owner's address. At a tenant's scope, the tenant takes the subject's place."""
        if self.address_for is None:
            raise LookupError("govern() was given no `address_for`, so a record cannot be moved.")
        address = self.address_for(owner.scope, owner.subject or owner.tenant)
        found = self.of(address)
        if found.scope != owner.scope or (self.subject and found.subject != owner.subject):
            raise ValueError("`address_for` gave an address that `subject` and `scope` disown.")
        if self.tenant and owner.tenant and found.tenant != owner.tenant:
            raise ValueError("`address_for` gave an address of another tenant.")
        return address

    def can_find(self, tenant: str) -> bool:
        """Whether addresses alone tell a person of this tenant from everyone else."""
        return self.subject is not None and (self.tenant is not None or not tenant)


def _locate(locator: Locator, address: Any) -> str:
    try:
        found = locator(address) if callable(locator) else locator
    except LookupError:  # `namespace[1]` of a shorter namespace
        return ""
    return "" if found is None else str(found)
