"""A directory of `<id>.tar`. Each snapshot is a thread, named by its id."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memoryadmin_sdk.adapter import Copy, Lifespan, ThreadAdapter
from memoryadmin_sdk.adapters.openai_sandbox import SNAPSHOTS
from memoryadmin_sdk.files import copy_at
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Ownership

# The second is what a crash during a save leaves.
_NAME = re.compile(r"(.+)\.tar|\.(.+)\.tar\.[0-9a-f]{32}\.tmp", re.DOTALL)


def wrap(client: Any, setup: Setup, **options: Any) -> Any:
    from memoryadmin_sdk.adapters.openai_sandbox.client import GovernedClient

    return GovernedClient(client, setup, **options)


def connect(settings: dict[str, str], name: str) -> "SnapshotsAdapter":
    return SnapshotsAdapter(name, Ownership(), existing(Path(settings["directory"]).resolve()))


def existing(directory: Path) -> Path:
    """An unmounted disk is not an empty one."""
    if not directory.is_dir():
        raise ValueError(f"There is no directory at {directory}.")
    return directory


class SnapshotsAdapter(ThreadAdapter):
    system = SNAPSHOTS

    def __init__(self, name: str, ownership: Ownership, directory: Path) -> None:
        super().__init__(name, ownership)
        self.directory = directory

    def default_copy(self) -> Copy:
        return copy_at(self.directory)

    def addresses(self) -> set[str]:
        return {snapshot for snapshot, _ in self._files()}

    def lifespan(self, thread: str) -> Lifespan | None:
        times = [datetime.fromtimestamp(f.lstat().st_mtime, UTC) for f in self._files_of(thread)]
        return Lifespan(min(times), max(times)) if times else None

    def delete_thread(self, thread: str) -> None:
        for file in self._files_of(thread):
            file.unlink(missing_ok=True)

    def _files_of(self, thread: str) -> list[Path]:
        """An id comes from any agent's spans, so it is compared and never joined to a path."""
        return [file for snapshot, file in self._files() if snapshot == thread]

    def _files(self) -> Iterator[tuple[str, Path]]:
        for file in self.directory.iterdir():
            if (named := _NAME.fullmatch(file.name)) and not file.is_dir():
                yield named[1] or named[2], file
