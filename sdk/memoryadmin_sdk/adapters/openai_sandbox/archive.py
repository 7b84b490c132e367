"""Takes memory out of a workspace's tar, and puts it in. Nothing is extracted to disk."""

import io
import posixpath
import tarfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any

from agents.sandbox.config import MemoryLayoutConfig

# What the consolidation reads. It says the same in other words, so no line of it could be matched.
_RAW = {"raw_memories", "raw_memories.md", "rollout_summaries", "phase_two_selection.json"}


@dataclass
class Parted:
    rest: IO[bytes]  # a tar of the workspace without its memory
    files: dict[str, str] = field(default_factory=dict)  # by their paths in the memory folder
    runs: list[str] = field(default_factory=list)  # the logs of the sessions folder
    had_memory: bool = False


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(name).lstrip("/"))


def part(workspace: Any, layout: MemoryLayoutConfig) -> Parted:
    parted = Parted(TemporaryFile())  # noqa: SIM115
    memories, sessions = _path(layout.memories_dir), _path(layout.sessions_dir)
    with (
        tarfile.open(fileobj=workspace, mode="r|*") as source,
        tarfile.open(fileobj=parted.rest, mode="w") as rest,
    ):
        for member in source:
            path = _path(member.name)
            content = source.extractfile(member) if member.isfile() else None
            is_run = path.parent == sessions and path.suffix == ".jsonl"
            if not (is_run or path.is_relative_to(memories)):
                rest.addfile(member, content)
                continue
            parted.had_memory = True
            if content and is_run:
                parted.runs.append(content.read().decode(errors="replace"))
            elif content and path != memories:
                inside, data = path.relative_to(memories), content.read()
                if inside.parts[0] not in _RAW and b"\0" not in data:
                    parted.files[str(inside)] = data.decode(errors="replace")
    parted.rest.seek(0)
    return parted


def add(rest: IO[bytes], files: Mapping[str, str], layout: MemoryLayoutConfig) -> None:
    """They belong to whoever owns the workspace's first entry, which is its root."""
    rest.seek(0)
    with tarfile.open(fileobj=rest, mode="a") as tar:
        root = next(iter(tar.getmembers()), tarfile.TarInfo())
        memories = _path(layout.memories_dir)
        contents = {memories / _path(f"/{name}"): text.encode() for name, text in files.items()}
        folders = {up for path in contents for up in path.parents if up.is_relative_to(memories)}
        for path in sorted({*folders, *contents}):
            member = tarfile.TarInfo(f"./{path}")
            member.uid, member.gid, member.mtime = root.uid, root.gid, int(time.time())
            if path in folders:
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                tar.addfile(member)
            else:
                member.size = len(contents[path])
                tar.addfile(member, io.BytesIO(contents[path]))
    rest.seek(0)
