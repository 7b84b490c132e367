"""The files of `BetaLocalFilesystemMemoryTool`, which are a directory like any other."""

import os
from pathlib import Path
from typing import Any

from anthropic.lib.tools import ToolError

from memoryadmin_sdk.adapter import Where
from memoryadmin_sdk.adapters.anthropic_tool.adapter import FilesAdapter
from memoryadmin_sdk.adapters.anthropic_tool.shelf import TOP
from memoryadmin_sdk.adapters.directory import disk
from memoryadmin_sdk.adapters.directory.adapter import where_is
from memoryadmin_sdk.adapters.directory.handle import Handle
from memoryadmin_sdk.governor import Setup


class Files:
    overwrites = False

    def __init__(self, memory_root: os.PathLike[str], setup: Setup) -> None:
        self._handle = Handle.on(Path(memory_root), setup, FilesAdapter)
        self.governor, self.owner = self._handle.governor, self._handle.owner

    def enter(self) -> None:
        """An erasure forgets whose the directory is."""
        if self.owner:
            self.governor.claim(str(self._handle.top), self.owner)

    def where(self, path: str) -> Where:
        try:
            return where_is(self._handle.locate(self._on_disk(path)))
        except PermissionError:
            raise ToolError(f"{path} leads out of {TOP}.") from None

    def value_of(self, text: str) -> Any:
        return disk.value_of(text.encode())

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._on_disk(path))

    def files_at(self, path: str) -> list[str]:
        """None for a link, which is deleted and renamed without what it points to."""
        below = disk.files_under(self._on_disk(path))
        return [f"{TOP}/{file.relative_to(self._handle.top).as_posix()}" for file in below]

    def _on_disk(self, path: str) -> Path:
        return self._handle.top / path.removeprefix(TOP).lstrip("/")
