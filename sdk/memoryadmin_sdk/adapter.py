"""What the SDK needs to know of a memory system."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from memoryadmin_sdk.ownership import Owner, Ownership


class Copy(NamedTuple):
    name: str
    ephemeral: bool = False  # its data ends with this process


class Erased(NamedTuple):
    found: int
    checked: str  # how absence was read back, in words for the receipt
    partial: bool = False  # only what the ledger named could be looked for


class NotConfirmed(Exception):
    """The store accepted a change, and reading back does not show it."""


class Adapter(Protocol):
    name: str
    system: str
    layer: str
    ownership: Ownership

    @property
    def copy(self) -> Copy: ...

    def erase(
        self, subject: str, tenant: str, records: Sequence[Sequence[str]], threads: Sequence[str]
    ) -> Erased:
        """Delete what the ledger names and whatever else is theirs; read back, or raise."""


@runtime_checkable
class Records(Protocol):
    """A system that keeps single records. An address is the system's own locator, as text."""

    def read(self, address: str, record_id: str) -> Any:
        """The value, or None. It must not count as a use or extend a time to live."""

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None: ...

    def delete(self, address: str, record_id: str) -> None: ...

    def address_of(self, owner: Owner) -> str:
        """Where this owner's records belong."""
