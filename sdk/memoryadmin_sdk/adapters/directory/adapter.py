"""A file is a record. Its address is its folder's full path, and its id is its name."""

import socket
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from memoryadmin_sdk.adapter import Copy, Found, Record, RecordAdapter, Where
from memoryadmin_sdk.adapters.directory import DIRECTORY, disk
from memoryadmin_sdk.files import copy_at
from memoryadmin_sdk.ownership import Owner, Ownership


def where_is(path: Path) -> Where:
    return str(path.parent), path.name


class DirectoryAdapter(RecordAdapter):
    """Without a `root`, the store is the directories that have been claimed for one person each."""

    system = DIRECTORY

    def __init__(self, name: str, ownership: Ownership, root: Path | None = None) -> None:
        if address_for := ownership.address_for:
            ownership = replace(ownership, address_for=lambda *who: _joined(address_for(*who)))
        super().__init__(name, ownership)
        self.root = root
        # An erasure clears the register, and what comes back must still be found.
        self.tops: set[Path] = {root} if root else set()

    def default_copy(self) -> Copy:
        if self.root:
            return copy_at(self.root)
        return Copy(f"{socket.gethostname()}: a directory for each person")

    def locator(self, address: str) -> PurePath:
        """The folder, relative to the root."""
        folder = PurePath(address)
        is_below = self.root and folder.is_relative_to(self.root)
        return folder.relative_to(self.root or "") if is_below else PurePath()

    def owner_of(self, address: str) -> Owner:
        claimed = None if self.root else self._claim_on(Path(address))
        return claimed or self.ownership.of(self.locator(address))

    def address_of(self, owner: Owner) -> str:
        if self.root is None:
            raise LookupError("Each person's directory is governed apart, so a file cannot move.")
        return str(self.root / self.ownership.home_of(owner))

    def addresses(self) -> Iterable[str]:
        if self.root and not self.root.is_dir():  # an unmounted disk is not an empty one
            raise FileNotFoundError(f"There is no directory at {self.root}.")
        tops = self.tops.union(map(Path, self.register.addresses() if self.register else ()))
        return {str(f) for top in tops if self._has(top) for f in disk.folders_under(top)}

    def records(self, address: str) -> Iterator[Record]:
        for path in self._entries(address):
            if (value := disk.read(path)) is not None:
                written_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                yield Record(address, path.name, value, written_at)

    def read(self, address: str, record_id: str) -> Any:
        return (path := self._file(address, record_id)) and disk.read(path)

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        if not (path := self._file(address, record_id)):
            raise PermissionError("That path leads out of the directory, or through a link.")
        disk.write(path, value)
        if (old := options.get("renames")) and self.read(*old) == value:
            self.delete(*old)

    def delete(self, address: str, record_id: str) -> None:
        if (path := self._file(address, record_id)) and disk.is_record(path):
            path.unlink(missing_ok=True)

    def side_rows(self, address: str) -> Iterator[Found]:
        """A folder's name may be the person's. One with folders in it goes with the last."""
        folder, entries = Path(address), self._entries(address)
        if self._strays(address):
            yield Found(address, table="links and other entries")
        is_there = folder != self.root and self._has(folder) and folder.is_dir()
        if is_there and not any(entry.is_dir() for entry in entries):
            yield Found(address, table="folder")

    def wipe(self, address: str) -> None:
        folder, owner = Path(address), self.owner_of(address)
        for stray in self._strays(address):
            stray.unlink(missing_ok=True)
        if folder.is_symlink():
            folder.unlink()
        for above in (folder, *folder.parents):
            is_theirs = owner.subject in above.parts or self.owner_of(str(above)) == owner
            if above == self.root or not is_theirs or disk.entries(above):
                break
            if disk.is_folder(above):
                above.rmdir()

    def _strays(self, address: str) -> list[Path]:
        return [p for p in self._entries(address) if not (disk.is_record(p) or p.is_dir())]

    def _entries(self, address: str) -> list[Path]:
        return disk.entries(Path(address)) if self._has(Path(address)) else []

    def _file(self, address: str, record_id: str) -> Path | None:
        """An address and an id come from the server, which has them from any agent's spans."""
        path = Path(address, record_id)
        is_named = path.name == record_id and disk.is_direct(path)
        return path if is_named and self._has(path.parent) else None

    def _has(self, folder: Path) -> bool:
        """The folder itself may be a link, but none may lead to it."""
        if folder.name == ".." or not disk.is_direct(folder.parent):
            return False
        if not self.tops.isdisjoint((folder, *folder.parents)):
            return True
        return self._claim_on(folder) is not None

    def _claim_on(self, folder: Path) -> Owner | None:
        """The nearest, since one person's directory may lie in another's."""
        if not (register := self.register):
            return None
        claims = (register.owner_of(str(above)) for above in (folder, *folder.parents))
        return next(filter(None, claims), None)


def _joined(folder: Any) -> PurePath:
    return PurePath(*folder) if isinstance(folder, list | tuple) else PurePath(folder)
