"""One governed directory, as any wrapper of files uses it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.directory import disk
from memoryadmin_sdk.adapters.directory.adapter import DirectoryAdapter, where_is
from memoryadmin_sdk.adapters.directory.renames import renaming
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Owner, Ownership


def fixed_owner(ownership: Ownership) -> Owner | None:
    """The person whose handle this is, if `subject` is a value and not a function."""
    if ownership.subject is None or callable(ownership.subject):
        return None
    as_path = PurePath(subject := str(ownership.subject))
    # The application has probably joined it to a path, and an erasure takes all that is there.
    if not subject.strip("*%_?. \t\n") or as_path.anchor or ".." in as_path.parts:
        raise ValueError(f"“{subject}” cannot be the subject of a directory.")
    owner = ownership.of(PurePath())
    return owner if owner.subject else None


@dataclass(frozen=True)
class Handle:
    """Its methods take a file's full and direct path, as `locate` gives it."""

    governor: Governor[DirectoryAdapter]
    top: Path
    owner: Owner | None  # if it is all one person's

    @classmethod
    def on(
        cls, directory: Path, setup: Setup, adapter: type[DirectoryAdapter] = DirectoryAdapter
    ) -> "Handle":
        top, owner = directory.resolve(), fixed_owner(setup.ownership)
        if owner is None:
            whole = adapter(setup.name, setup.ownership, top)
            if not top.is_dir():
                top.mkdir(parents=True, exist_ok=True)
                whole.folders_since_creation = set()
            return cls(setup.governor((adapter, top), lambda: whole, anew=True), top, None)
        governor = setup.governor(adapter, lambda: adapter(setup.name, Ownership()))
        register = governor.adapter.register
        if register and register.owner_of(str(top)) not in (None, owner):
            raise ValueError(f"{top} is already governed as another person's.")
        governor.adapter.tops.add(top)
        governor.claim(str(top), owner)
        return cls(governor, top, owner)

    def locate(self, path: Path) -> Path:
        """Where it really is. A link or `..` that leads out of the directory is refused."""
        if not (real := path.resolve()).is_relative_to(self.top):
            raise PermissionError(f"{path} is outside the governed directory.")
        return real

    def propose(self, path: Path, value: Any, replaces: Any, **options: Any) -> Write | None:
        if self.owner:
            self.governor.claim(str(self.top), self.owner)
        return self.governor.propose(
            str(path.parent),
            value,
            record_id=path.name,
            replaces=replaces,
            options=options,
            owner=self.owner,
        )

    def save(self, path: Path, value: Any, replaces: Any) -> None:
        if write := self.propose(path, value, replaces):
            with self.governor.writing(write):
                disk.write(path, write.value["value"])

    def move(self, old: Path, new: Path, rename: Callable[[], object]) -> bool:
        """Each file is proposed under its new name. If one is held, only the others move."""
        places = {path: new / path.relative_to(old) for path in disk.files_under(old) if old != new}
        values = {path: disk.read(path) for path in places}
        writes = {
            path: self.propose(
                places[path], value, disk.read(places[path]), **renaming(where_is(path), value)
            )
            for path, value in values.items()
        }
        allowed = {path: write for path, write in writes.items() if write}
        with ExitStack() as spans:
            for path, write in allowed.items():
                spans.enter_context(self.deleting(path))
                spans.enter_context(self.governor.writing(write))
            if len(allowed) == len(places):
                rename()
                return True
            for path in allowed:
                places[path].parent.mkdir(parents=True, exist_ok=True)
                path.replace(places[path])
        return False

    @contextmanager
    def deleting(self, path: Path) -> Iterator[None]:
        """A span for the file, or for each file in the folder."""
        with ExitStack() as spans:
            for file in disk.files_under(path) if disk.is_folder(path) else [path]:
                spans.enter_context(self.governor.deleting(*where_is(file), self.owner))
            yield

    def report_read(self, path: Path, value: Any) -> None:
        with self.governor.searching(str(path.parent), owner=self.owner) as hits:
            hits.append(Record(*where_is(path), value))
