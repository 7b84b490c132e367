"""A file is a record. Its address is its folder's full path, and its id is its name."""

import socket
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from memoryadmin_sdk.adapter import Copy, Found, Record, RecordAdapter, Searched, Wanted, Where
from memoryadmin_sdk.adapters.directory import DIRECTORY, disk, renames
from memoryadmin_sdk.files import copy_at
from memoryadmin_sdk.ownership import Owner, Ownership


def where_is(path: Path) -> Where:
    return str(path.parent), path.name


class DirectoryAdapter(RecordAdapter):
    """Without a `root`, the store is the directories that have been claimed for one person each."""

    system, writes_parts = DIRECTORY, True

    def __init__(self, name: str, ownership: Ownership, root: Path | None = None) -> None:
        if address_for := ownership.address_for:
            ownership = replace(ownership, address_for=lambda *who: _joined(address_for(*who)))
        super().__init__(name, ownership)
        self.root = root
        # An erasure clears the register, and what comes back must still be found.
        self.tops: set[Path] = {root} if root else set()
        # Every folder seen so far, if the root was missing and this process created it.
        self.folders_since_creation: set[int] | None = None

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
        self._expect_root()
        folders = {
            str(f) for top in self._tops() if self._has(top) for f in disk.folders_under(top)
        }
        if self.folders_since_creation is not None:
            self.folders_since_creation.update(map(hash, folders))  # a name may be a person's
        return folders

    def records(self, address: str) -> Iterator[Record]:
        self._expect_root()
        for path in self._entries(address):
            if (value := disk.read(path)) is not None:
                written_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                yield Record(address, path.name, value, written_at)

    def read(self, address: str, record_id: str) -> Any:
        self._expect_root()
        return (path := self._file(address, record_id)) and disk.read(path)

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        if not (path := self._file(address, record_id)):
            raise PermissionError("That path leads out of the directory, or through a link.")
        old = renames.source_of(self, value, options)
        disk.write(path, value)
        if old:
            self.delete(*old)

    def delete(self, address: str, record_id: str) -> None:
        if (path := self._file(address, record_id)) and disk.is_record(path):
            path.unlink(missing_ok=True)

    def probe(self, person: Wanted) -> None:
        self._expect_root()
        if self.root:
            return
        tops = self._tops()
        for top in (top for top in tops if self.is_home(str(top), person)):
            # An erasure removes the folders that bear the person's id, and the application may
            # have removed one more. Another person's directory then shows that the disk is there.
            subject = self.owner_of(str(top)).subject
            above = next((up for up in top.parents if subject not in up.parts), top.parent)
            neighbours = (other for other in tops if other.is_relative_to(above.parent))
            if not (above.is_dir() or any(map(Path.is_dir, neighbours))):
                raise FileNotFoundError(f"There is no directory at {above}.")

    def searched(self, person: Wanted) -> Searched:
        homes, doubts = self.homes_of(person), []
        if count := self._shared_by_links(homes):
            doubts.append(f"Each link ({count:,}) was removed, but not what it points to.")
        seen = self.folders_since_creation
        if seen is not None and any(hash(address) not in seen for address, _ in person.records):
            doubts.append(
                "The directory was missing when the application started, and was created anew. "
                "The person's earlier files may be on a disk that is not mounted."
            )
        checked, partial = super().searched(person)
        return Searched(" ".join([checked, *doubts]), partial or bool(doubts))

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

    def _expect_root(self) -> None:
        if self.root and not self.root.is_dir():  # an unmounted disk is not an empty one
            raise FileNotFoundError(f"There is no directory at {self.root}.")

    def _tops(self) -> set[Path]:
        return self.tops.union(map(Path, self.register.addresses() if self.register else ()))

    def _shared_by_links(self, homes: set[str]) -> int:
        """How many of the entries in these folders have their contents elsewhere too."""
        paths = {path for home in homes for path in (Path(home), *self._entries(home))}
        leading_out = [
            path
            for path in paths
            if path.is_symlink() and path.exists() and path.resolve() not in paths
        ]
        return len(leading_out) + disk.with_other_names(filter(disk.is_record, paths))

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
