"""A `Path` whose writes pass the gate, as do those of every path that is made from it."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import IO, Any

import wrapt

from memoryadmin_sdk.adapters.directory import disk
from memoryadmin_sdk.adapters.directory.adapter import DirectoryAdapter, where_is
from memoryadmin_sdk.adapters.directory.handle import Handle
from memoryadmin_sdk.files import existing_directory
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.patterns import ownership_by

_MAKE_PATHS = {"absolute", "expanduser", "joinpath", "resolve"}
_MAKE_PATHS |= {"with_name", "with_stem", "with_suffix", "glob", "iterdir", "rglob"}


def wrap(directory: Path, setup: Setup) -> "GovernedPath":
    directory = _bare(directory)
    return GovernedPath(directory, Handle.on(directory, setup))


def connect(
    settings: dict[str, str], name: str, adapter: type[DirectoryAdapter] = DirectoryAdapter
) -> DirectoryAdapter:
    root = existing_directory(settings["root"])
    return adapter(name, ownership_by(settings["pattern"], lambda folder: folder.parts), root)


def _bare(path: Any) -> Path:
    return Path(os.fspath(path))


def _error(number: int, path: Path) -> OSError:
    return OSError(number, os.strerror(number), str(path))


class GovernedPath(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, path: Path, handle: Handle) -> None:
        super().__init__(path)
        self._self_handle = handle

    def __fspath__(self) -> str:
        return str(self.__wrapped__)

    def __truediv__(self, name: Any) -> Any:
        return self._governed(self.__wrapped__ / name)

    __itruediv__ = __truediv__  # a proxy's own would change this path in place

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name in _MAKE_PATHS:
            return wraps(found)(lambda *args, **kwargs: self._governed(found(*args, **kwargs)))
        return self._governed(found) if name == "parent" else found

    def open(
        self,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> IO[Any]:
        """What is written reaches the gate, and then the disk, when the file is closed."""
        handle = self._self_handle
        path = handle.locate(self.__wrapped__)
        if "x" in mode and path.exists():
            raise _error(errno.EEXIST, path)
        if path.is_dir() or not path.parent.is_dir():
            raise _error(errno.EISDIR if path.is_dir() else errno.ENOENT, path)
        data = path.read_bytes() if "r" in mode or ("a" in mode and path.exists()) else b""
        # An edit builds on the file as it was opened, which a reviewer may change meanwhile.
        opened = disk.value_of(data) if path.exists() else None
        if "a" in mode and (waiting := handle.governor.gate.waiting_value(*where_is(path))):
            data = disk.bytes_of(waiting)
        if "r" in mode:
            handle.report_read(path, disk.value_of(data))
        file: IO[bytes]
        if "r" in mode and "+" not in mode:
            file = io.BufferedReader(io.BytesIO(data))
        else:

            def save(written: bytes) -> None:
                replaces = disk.read(path) if "w" in mode else opened
                handle.save(path, disk.value_of(written), replaces)

            file = _Draft(data, save)
            file.seek(len(data) if "a" in mode else 0)
        return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return bytes(file.read())

    def read_text(
        self, encoding: str | None = None, errors: str | None = None, newline: str | None = None
    ) -> str:
        with self.open("r", -1, encoding, errors, newline) as file:
            return str(file.read())

    def write_bytes(self, data: bytes) -> int:
        checked = memoryview(data)  # before opening, which would empty the file
        with self.open("wb") as file:
            return file.write(checked)

    def write_text(
        self,
        data: str,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> int:
        text = io.TextIOWrapper(io.BytesIO(), encoding, errors, newline)
        text.write(data)
        self.write_bytes(text.detach().getvalue())
        return len(data)

    def unlink(self, missing_ok: bool = False) -> None:
        with self._self_handle.deleting(self._entry(self.__wrapped__)):
            self.__wrapped__.unlink(missing_ok)

    def rename(self, target: Any) -> Any:
        return self._move(_bare(target), self.__wrapped__.rename)

    def replace(self, target: Any) -> Any:
        return self._move(_bare(target), self.__wrapped__.replace)

    def _move(self, target: Path, rename: Callable[[Path], object]) -> Any:
        old, new = self._entry(self.__wrapped__), self._entry(target)
        self._self_handle.move(old, new, lambda: rename(target))
        return self._governed(target)

    def _entry(self, path: Path) -> Path:
        """Deleting and renaming act on a link itself, not on what it points to."""
        locate = self._self_handle.locate
        return locate(path.parent) / path.name if path.is_symlink() else locate(path)

    def _governed(self, made: Path | Iterator[Path]) -> Any:
        if isinstance(made, Path):
            return GovernedPath(_bare(made), self._self_handle)
        return map(self._governed, made)


class _Draft(io.BytesIO):
    def __init__(self, data: bytes, save: Callable[[bytes], object]) -> None:
        super().__init__(data)
        self._save = save

    def close(self) -> None:
        if not self.closed:
            written = self.getvalue()
            super().close()
            self._save(written)
