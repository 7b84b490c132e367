"""What the SDK needs to know of a memory system. docs/adapters.md shows how to write one.

An address is the system's own locator for one owner's records, or for a thread, as text. No read
in an adapter may count as a use, extend a time to live, or create what it looks for.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.conversation import Said
from memoryadmin_sdk.errors import NotConfirmed as NotConfirmed
from memoryadmin_sdk.ids import canonical_id, is_email, same_id
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.probes import probe_records, probe_threads
from memoryadmin_sdk.register import Register
from memoryadmin_sdk.system import System

Where = tuple[str, str]  # a record's address and its id
Cutoffs = Callable[[str], datetime | None]  # when an address was erased, if it was


class Copy(NamedTuple):
    name: str
    ephemeral: bool = False  # its data ends with this process


class Record(NamedTuple):
    """Its value is JSON, and has everything of it that a model could be shown."""

    address: str
    id: str
    value: Any
    written_at: datetime | None = None
    score: float | None = None
    expires_at: datetime | None = None  # if the store keeps such a date


class Wanted(NamedTuple):
    """A person, and what the ledger knows to be theirs."""

    subject: str
    tenant: str = ""
    records: Sequence[Sequence[str]] = ()
    threads: Sequence[str] = ()


class Found(NamedTuple):
    """A record; with only an address, a thread; with a `table`, a row beside the records."""

    address: str
    id: str = ""
    text: str = ""
    table: str = ""
    is_unlisted: bool = False  # its id found it, and the listing of its address did not


class Lifespan(NamedTuple):
    """A thread's first and last entry, where the system dates them."""

    first: datetime | None = None
    last: datetime | None = None


class LiveRun(NamedTuple):
    """A run in this process that saves its state without asking the gate."""

    subject: str
    tenant: str
    began: datetime
    stop_saving: Callable[[], None]


class Searched(NamedTuple):
    checked: str  # how absence was read back, in words for the receipt
    partial: bool  # only what the ledger named could be looked for


class Adapter(ABC):
    system: System
    copy_name = ""  # the application's, which outranks `default_copy`
    register: Register | None = None  # set once a handle has claimed an address
    filters_reads = False  # its wrapper leaves restricted people's records out
    lag: float = 0  # seconds by which the store's reads may trail its writes
    _by_email: Callable[[], dict[str, set[str]]] | None = None

    def __init__(self, name: str, ownership: Ownership) -> None:
        self.name, self.ownership = name, ownership

    @property
    def copy(self) -> Copy:
        default = self.default_copy()
        return default._replace(name=self.copy_name or default.name)

    @property
    def abilities(self) -> list[str]:
        """Those that differ between copies of one system."""
        return ["restrict"] * (self.filters_reads and self.knows_owners(""))

    def default_copy(self) -> Copy:
        return Copy("shared")

    def locator(self, address: str) -> Any:
        """The address as the application's `subject` function takes it."""
        return address

    def addresses(self) -> Iterable[str] | None:
        """Every address that holds anything. None if the system cannot say."""
        return None

    def addresses_of(self, person: Wanted) -> Iterable[str]:
        """Those that may be this person's. Override it if the system can look a user up."""
        return self.known_addresses()

    def purge(self) -> str:
        """Clear what deleting leaves in files. Returns a sentence for the receipt, if any."""
        return ""

    def live_runs(self) -> Sequence[LiveRun]:
        """Each is stopped if its person is erased, whichever process carries the erasure out."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Release what `connect` opened."""

    @abstractmethod
    def probe(self, person: Wanted) -> None:
        """Raise unless the store is really answering. It follows each read-back of an absence.

        Override it with one cheap call that fails unless the right store is there.
        """

    @abstractmethod
    def find(self, person: Wanted) -> list[Found]:
        """What the ledger names and whatever else is theirs, by id and by listing."""

    @abstractmethod
    def find_remnants(self, cutoff_of: Cutoffs) -> list[Found]:
        """What may be left at erased addresses."""

    @abstractmethod
    def remove(self, found: Sequence[Found]) -> None: ...

    @abstractmethod
    def searched(self, person: Wanted) -> Searched: ...

    def owner_of(self, address: str) -> Owner:
        claimed = self.register.owner_of(address) if self.register else None
        return claimed or self.ownership.of(self.locator(address))

    def knows_owners(self, tenant: str) -> bool:
        return self.register is not None or self.ownership.can_find(tenant)

    def known_addresses(self) -> set[str]:
        return {*(self.addresses() or ()), *(self.register.addresses() if self.register else ())}

    def homes_of(self, person: Wanted) -> set[str]:
        """A lookup may match by prefix or ignore case, so each owner is compared here."""
        candidates = set(self.addresses_of(person))
        if is_email(email := canonical_id(person.subject)):  # no lookup finds every letter case
            candidates |= self._addresses_by_email().get(email, set())
        return {address for address in candidates if self.is_home(address, person)}

    @contextmanager
    def listing_owners_once(self) -> Iterator[None]:
        """For a batch of commands, each of which would otherwise list the whole store again."""
        self._by_email = cache(self._list_by_email)
        try:
            yield
        finally:
            self._by_email = None

    def _addresses_by_email(self) -> dict[str, set[str]]:
        return (self._by_email or self._list_by_email)()

    def _list_by_email(self) -> dict[str, set[str]]:
        addresses: dict[str, set[str]] = {}
        for address in self.known_addresses():
            addresses.setdefault(canonical_id(self.owner_of(address).subject), set()).add(address)
        return addresses

    def is_home(self, address: str, person: Wanted) -> bool:
        subject, scope, tenant = self.owner_of(address)
        return (scope, tenant) == ("user", person.tenant) and same_id(subject, person.subject)


class RecordAdapter(Adapter):
    """A system that keeps single records."""

    # Its wrapper writes `Write.value`, which the gate may reduce to a document's harmless parts.
    writes_parts = False

    @abstractmethod
    def records(self, address: str) -> Iterable[Record]:
        """All at exactly this address, paged to the end."""

    @abstractmethod
    def read(self, address: str, record_id: str) -> Any:
        """The value, or None if there is no such record at this address."""

    def write(
        self, address: str, record_id: str, value: Any, options: dict[str, Any]
    ) -> str | None:
        """Create or replace a record, word for word. Returns its id, if the store chose another.

        With `options["input"]`, the value is a held input, for the store to extract from.
        """
        raise NotImplementedError(f"{self.system.title} has no call that writes a record.")

    @abstractmethod
    def delete(self, address: str, record_id: str) -> None:
        """With its own rows in side tables. A missing record counts as deleted."""

    def withdraw(self, address: str, record_id: str) -> None:
        """For a quarantine. Override it if `delete` takes more than `write` can put back."""
        self.delete_all([(address, record_id)])

    def twins_among(self, record_ids: list[str], options: dict[str, Any]) -> list[str]:
        """Of records with a write's value, those that it could have made with these options."""
        return record_ids

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        """What `write` needs beside the value to put this record back, such as its vector."""
        return {}

    def shortfall(self, address: str, record_id: str) -> str:
        """What a record that was just written lacks, such as its vector, in words for a page."""
        return ""

    def value_of(self, text: str) -> Any:
        """A value that reads as this text, for the contract's throwaway records."""
        return text

    def lingers(self, address: str, record_id: str) -> bool:
        """Whether a side table still has a row of this deleted record."""
        return False

    def side_rows(self, address: str) -> Iterable[Found]:
        """What else the address's owner has: history, raw messages, a profile. Set `table`."""
        return ()

    def wipe(self, address: str) -> None:
        """Delete all of `side_rows`. Only an erasure does, after deleting the records."""
        raise NotImplementedError

    def address_of(self, owner: Owner) -> str:
        """Where this owner's records belong."""
        return str(self.ownership.home_of(owner))

    @property
    def abilities(self) -> list[str]:
        return ["merge", *["move"] * bool(self.ownership.address_for), *super().abilities]

    def reading_once(self) -> AbstractContextManager[object]:
        """Around many reads and no write, for a store that can only be fetched whole. It nests."""
        return nullcontext()

    def read_all(self, places: Sequence[Where]) -> list[Any]:
        with self.reading_once():
            return [self.read(*where) for where in places]

    def delete_all(self, places: Sequence[Where]) -> None:
        for where in places:
            self.delete(*where)

    def probe(self, person: Wanted) -> None:
        probe_records(self, person)

    def named(self, person: Wanted) -> list[Where]:
        """The records that the ledger names, unless their address is someone else's."""
        return [
            (address, record_id)
            for address, record_id in person.records
            if address and record_id and is_stored_id(record_id)
            if self._is_in_the_name_of(address, person)
            or not (self.ownership.subject or self.owner_of(address).subject)
        ]

    def find(self, person: Wanted) -> list[Found]:
        with self.reading_once():
            return self._find(person)

    def _find(self, person: Wanted) -> list[Found]:
        homes = self.homes_of(person) | {
            a for a, _ in person.records if self._is_in_the_name_of(a, person)
        }
        found = [
            item
            for home in sorted(homes)
            for item in (*self._found_at(home), *self.side_rows(home))
        ]
        listed = {(item.address, item.id) for item in found if not item.table}
        others = [where for where in self.named(person) if where not in listed]
        return found + [
            Found(*where, text_of(value), is_unlisted=where[0] in homes)
            for where, value in zip(others, self.read_all(others), strict=True)
            if value is not None
        ]

    def find_remnants(self, cutoff_of: Cutoffs) -> list[Found]:
        with self.reading_once():
            erased = filter(cutoff_of, self.known_addresses())
            return [item for address in erased for item in self._found_at(address)]

    def remove(self, found: Sequence[Found]) -> None:
        for address, group in groupby(sorted(found), lambda item: item.address):
            items = list(group)
            self.delete_all([(address, item.id) for item in items if not item.table])
            if any(item.table for item in items):
                self.wipe(address)

    def searched(self, person: Wanted) -> Searched:
        named = {address for address, _ in person.records if address}
        is_lost = self.register and not all(self.owner_of(a).subject for a in named)
        if self.knows_owners(person.tenant) and not is_lost:
            return Searched("The person's records were listed and read back. None is left.", False)
        return Searched(
            "Each record that they are known to have written was read back, and is absent. Others "
            "could not be looked for, because the store's addresses do not say whose a record is.",
            True,
        )

    def _is_in_the_name_of(self, address: str, person: Wanted) -> bool:
        return bool(address) and same_id(self.owner_of(address).subject, person.subject)

    def _found_at(self, address: str) -> list[Found]:
        return [Found(address, r.id, text_of(r.value)) for r in self.records(address)]


class ThreadAdapter(Adapter):
    """A system that keeps conversations or run state. An address is a thread's id."""

    @abstractmethod
    def lifespan(self, thread: str) -> Lifespan | None:
        """None once nothing of the thread is left, in any table."""

    @abstractmethod
    def delete_thread(self, thread: str) -> None:
        """A missing thread counts as deleted."""

    def transcript(self, thread: str) -> list[Said] | None:
        """Its messages, oldest first, for the person's copy. None if they cannot be read."""
        return None

    def start_thread(self, text: str) -> str | None:
        """A throwaway thread for the contract, if the system can make one. Returns its id."""
        return None

    def prune(self, thread: str, keep: int) -> tuple[int, int]:
        """Keep the newest and what they need. Returns how many went, and their bytes."""
        raise NotImplementedError(f"{self.system.title} deletes only whole threads.")

    def probe(self, person: Wanted) -> None:
        probe_threads(self)

    def find(self, person: Wanted) -> list[Found]:
        threads = {*person.threads, *self.homes_of(person)}
        return [Found(thread) for thread in sorted(threads) if self.lifespan(thread)]

    def find_remnants(self, cutoff_of: Cutoffs) -> list[Found]:
        """A thread's id may be used again. A remnant began before its erasure."""
        return [
            Found(thread)
            for thread in self.known_addresses()
            if (cutoff := cutoff_of(thread))
            and (life := self.lifespan(thread))
            and life.first
            and life.first <= cutoff
        ]

    def remove(self, found: Sequence[Found]) -> None:
        for item in found:
            self.delete_thread(item.address)

    def searched(self, person: Wanted) -> Searched:
        checked = "Each thread of theirs was read back, and is gone."
        if self.ownership.can_find(person.tenant):
            return Searched(checked, False)
        if (listed := self.addresses()) is None:
            return Searched(f"{checked} Any that was never governed or traced remains.", True)
        unknown = sum(not self.owner_of(t).subject for t in set(listed) - set(person.threads))
        rest = f" Threads whose owner this copy cannot tell were left: {unknown:,}." * bool(unknown)
        return Searched(checked + rest, bool(unknown))


PROVISIONAL = "unassigned:"


def provisional_id(write_id: str) -> str:
    """What a write goes by until its store has given it an id."""
    return PROVISIONAL + write_id


def is_stored_id(record_id: str) -> bool:
    return not record_id.startswith(PROVISIONAL)
