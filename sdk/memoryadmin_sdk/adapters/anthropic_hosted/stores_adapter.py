"""Anthropic's memory stores. An address is a store's id and a folder, and an id is a file name.

Anthropic's own id for a memory does not say whose it is, and a restore cannot bring it back.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from anthropic import NotFoundError

from memoryadmin_sdk.adapter import Found, Record, RecordAdapter, Wanted, Where
from memoryadmin_sdk.adapters.anthropic_hosted import MEMORY_STORES
from memoryadmin_sdk.adapters.anthropic_hosted.middleware import Client
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.waiting import Loop

PAGE = {"basic": 100, "full": 20}
EVERY_STORE = ""


def place_of(store: str, path: str) -> Where:
    folder, _, name = path.rpartition("/")
    return f"{store}{folder}/", name


def parts_of(address: str) -> tuple[str, ...]:
    return tuple(address.removesuffix("/").split("/"))


def _store_and_folder(address: str) -> tuple[str, str]:
    store, _, folder = address.partition("/")
    return store, f"/{folder}"


class StoresAdapter(RecordAdapter):
    system = MEMORY_STORES

    def __init__(self, client: Client, name: str, ownership: Ownership) -> None:
        super().__init__(name, ownership)
        self._client = client
        self._stores: Any = self._client.beta.memory_stores
        self._memories, self._versions = self._stores.memories, self._stores.memory_versions
        self.store_ids: set[str] = set()
        self.loop = Loop()

    def locator(self, address: str) -> tuple[str, ...]:
        return parts_of(address)

    def owner_of(self, address: str) -> Owner:
        """A handle claims a whole store, with the folders that an agent will make in it."""
        root = f"{parts_of(address)[0]}/"
        claimed = self.register.owner_of(root) if self.register else None
        return claimed or self.ownership.of(self.locator(address))

    def address_of(self, owner: Owner) -> str:
        return "/".join(self.ownership.home_of(owner)) + "/"

    def addresses(self) -> set[str]:
        return {
            place_of(store, memory.path)[0]
            for store in self._store_ids()
            for memory in self._all(self._memories, store)
        }

    def addresses_of(self, person: Wanted) -> set[str]:
        """A folder that has been emptied is known only from its versions."""
        return {
            place_of(store, entry.path)[0]
            for store in self._store_ids()
            if self.owner_of(f"{store}/").subject in ("", person.subject)
            for resource in (self._memories, self._versions)
            for entry in self._all(resource, store)
            if entry.path
        }

    def records(self, address: str) -> Iterator[Record]:
        for name, memory in self._files(address, "full"):
            yield Record(address, name, memory.content, memory.updated_at)

    def memory(self, store: str, memory_id: str) -> Any:
        return self.loop.result(self._memories.retrieve(memory_id, memory_store_id=store))

    def read(self, address: str, record_id: str) -> Any:
        if memory := self._file(address, record_id):
            with suppress(NotFoundError):
                return self.memory(memory.memory_store_id, memory.id).content
        return None

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        store, folder = _store_and_folder(address)
        if memory := self._file(address, record_id):
            self.loop.result(self._memories.update(memory.id, memory_store_id=store, content=value))
        else:
            self.loop.result(self._memories.create(store, path=folder + record_id, content=value))

    def delete(self, address: str, record_id: str) -> None:
        """The version in use cannot be redacted, so the memory goes first."""
        store, _ = _store_and_folder(address)
        if memory := self._file(address, record_id):
            with suppress(NotFoundError):
                self.loop.result(self._memories.delete(memory.id, memory_store_id=store))
        self._redact(store, self._history(store, self._deletions(address, record_id)))

    def lingers(self, address: str, record_id: str) -> bool:
        return bool(self._deletions(address, record_id))

    def side_rows(self, address: str) -> Iterator[Found]:
        for version in self._versions_at(address):
            yield Found(address, version.id, version.content or "", "versions")

    def wipe(self, address: str) -> None:
        self._redact(_store_and_folder(address)[0], self._versions_at(address))

    def close(self) -> None:
        self.loop.result(self._client.close())

    def _store_ids(self) -> set[str]:
        if EVERY_STORE in self.store_ids:
            return {store.id for store in self._pages(self._stores.list, include_archived=True)}
        claimed = self.register.addresses() if self.register else ()
        return self.store_ids | {parts_of(address)[0] for address in claimed}

    def _files(self, address: str, view: str = "basic") -> Iterator[tuple[str, Any]]:
        store, folder = _store_and_folder(address)
        for item in self._all(self._memories, store, view, path_prefix=folder, depth=1):
            if item.type == "memory":  # and not a folder inside this one
                yield place_of(store, item.path)[1], item

    def _file(self, address: str, name: str) -> Any:
        return next((memory for found, memory in self._files(address) if found == name), None)

    def _deletions(self, address: str, name: str) -> list[Any]:
        store, folder = _store_and_folder(address)
        deleted = self._all(self._versions, store, operation="deleted")
        return [version for version in deleted if version.path == folder + name]

    def _versions_at(self, address: str) -> list[Any]:
        """Those written in this folder, and all of a memory that was deleted in it."""
        store, _ = _store_and_folder(address)

        def is_here(version: Any) -> bool:
            return bool(version.path) and place_of(store, version.path)[0] == address

        here = [*filter(is_here, self._all(self._versions, store))]
        ended = {version.memory_id for version in here if version.operation == "deleted"}
        return [v for v in self._history(store, here) if is_here(v) or v.memory_id in ended]

    def _history(self, store: str, versions: list[Any]) -> list[Any]:
        """All that is not yet redacted of the memories to which these belong."""
        return [
            version
            for memory_id in {version.memory_id for version in versions}
            for version in self._all(self._versions, store, "full", memory_id=memory_id)
            if not version.redacted_at
        ]

    def _redact(self, store: str, versions: list[Any]) -> None:
        """A deletion's own version goes last: by its path, another try finds the others."""
        for version in sorted(versions, key=lambda version: version.operation == "deleted"):
            self.loop.result(self._versions.redact(version.id, memory_store_id=store))

    def _all(self, resource: Any, store: str, view: str = "basic", **query: Any) -> Iterator[Any]:
        return self._pages(
            resource.list, memory_store_id=store, view=view, limit=PAGE[view], **query
        )

    def _pages(self, lister: Callable[..., Any], **query: Any) -> Iterator[Any]:
        while True:
            page = self.loop.result(lister(**query))
            yield from page.data
            if not page.next_page:
                return
            query["page"] = page.next_page
