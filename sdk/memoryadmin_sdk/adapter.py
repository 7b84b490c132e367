"""What the SDK needs to know of a memory system."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol, runtime_checkable

from memoryadmin_sdk.ownership import Owner, Ownership

Where = tuple[str, str]  # a record's address, which is the system's own locator as text, and its id


class Copy(NamedTuple):
    name: str
    ephemeral: bool = False  # its data ends with this process


class Wanted(NamedTuple):
    """A person, and what the ledger knows to be theirs."""

    subject: str
    tenant: str
    records: Sequence[Sequence[str]]
    threads: Sequence[str]


class Found(NamedTuple):
    """A record, or with only an address, a thread."""

    address: str
    id: str
    text: str


class Searched(NamedTuple):
    checked: str  # how absence was read back, in words for the receipt
    partial: bool  # only what the ledger named could be looked for


class NotConfirmed(Exception):
    """The store accepted a change, and reading back does not show it."""


class Adapter(Protocol):
    """No read here may count as a use, or extend a time to live."""

    name: str
    system: str
    layer: str
    ownership: Ownership

    @property
    def copy(self) -> Copy: ...

    @property
    def abilities(self) -> list[str]: ...

    def find(self, person: Wanted) -> list[Found]:
        """What the ledger names and whatever else is theirs, by id and by listing."""

    def find_remnants(self, is_marked: Callable[[str], datetime | None]) -> list[Found]:
        """What may be left at erased addresses. `is_marked` gives the time of their erasure."""

    def remove(self, found: Sequence[Found]) -> None: ...

    def searched(self, person: Wanted) -> Searched: ...

    def purge(self) -> str:
        """Clear what deleting leaves behind. Returns a sentence for the receipt, if any."""


@runtime_checkable
class Records(Protocol):
    """A system that keeps single records."""

    def read(self, address: str, record_id: str) -> Any:
        """The value, or None."""

    def read_all(self, places: Sequence[Where]) -> list[Any]: ...

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None: ...

    def delete_all(self, places: Sequence[Where]) -> None: ...

    def address_of(self, owner: Owner) -> str:
        """Where this owner's records belong."""


@runtime_checkable
class Threads(Adapter, Protocol):
    """A system that keeps conversations or run state."""

    def last_active(self, thread: str) -> datetime | None:
        """None if there is no such thread."""

    def prune(self, thread: str, keep: int) -> tuple[int, int]:
        """Keep the newest and what they need. Returns how many went, and their bytes."""
