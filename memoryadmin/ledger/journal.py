"""A record of erasures outside the database, from which a restore applies them again.

It holds only keyed hashes, our own ids and dates. Each entry is a file that is written once, so any
number of machines can share the directory. The keys are the projects' own, and outlive the secret.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import orjson
from django.conf import settings
from django.db import transaction

from memoryadmin.accounts.models import Project
from memoryadmin.core.files import sync_directory, written_whole


class Kind(StrEnum):
    STARTED = "started"  # a deletion request
    ERASED = "erased"  # its end
    REMOVED = "removed"  # one memory, by its person
    CAME_BACK = "came_back"  # an erased memory, which was scrubbed again
    BURIED = "buried"  # an opt-out, or a late trace
    LIFTED = "lifted"


class Stone(NamedTuple):
    """See `Tombstone`."""

    digest: UUID
    cutoff: datetime
    place: UUID | None = None


@dataclass(frozen=True)
class Entry:
    """Later releases read these files, so a field may be added but never changed."""

    kind: Kind
    at: datetime
    request: dict[str, str] = field(default_factory=dict)
    people: list[UUID] = field(default_factory=list)  # subject digests
    ids: list[UUID] = field(default_factory=list)  # id digests
    memories: list[UUID] = field(default_factory=list)
    stones: list[Stone] = field(default_factory=list)


def directory() -> Path:
    return Path(settings.JOURNAL)


def write(project: Project, entry: Entry) -> None:
    """Call before the commit: an erasure that cannot be entered here must not count as done."""
    text = orjson.dumps(entry, default=tuple).decode()
    _put(_folder(project) / f"{entry.at:%Y%m%dT%H%M%S.%f}-{_seal(project, text)}.json", text)


def write_after_commit(project: Project, entry: Entry) -> None:
    """For what is worse to enter falsely than to miss. A failure is only logged."""

    def enter() -> None:
        write(project, entry)

    transaction.on_commit(enter, robust=True)


def read(project: Project) -> Iterator[Entry | Path]:
    """Oldest first. A file that is damaged is given as its path."""
    folder = _folder(project)
    for path in sorted(folder.iterdir()) if folder.exists() else ():
        if path.suffix == ".json" and not path.name.startswith("."):
            text = path.read_text(errors="replace")
            yield _parsed(text) if path.stem.endswith(_seal(project, text)) else path


def note_backup(uid: UUID) -> None:
    """By this a restore can tell the backup's journal from an empty directory, or another's."""
    _put(directory() / "backups" / uid.hex, "")


def knows_backup(uid: UUID) -> bool:
    return (directory() / "backups" / uid.hex).exists()


def _folder(project: Project) -> Path:
    return directory() / project.keyed_hash("journal").hex


def _seal(project: Project, text: str) -> str:
    return project.keyed_hash("journal entry", text).hex


def _put(path: Path, text: str) -> None:
    for folder in (directory(), path.parent):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            sync_directory(folder.parent)
    with written_whole(path) as file:
        file.write(text.encode())


def _parsed(text: str) -> Entry:
    raw = orjson.loads(text)
    return Entry(
        Kind(raw["kind"]),
        datetime.fromisoformat(raw["at"]),
        raw["request"],
        people=[*map(UUID, raw["people"])],
        ids=[*map(UUID, raw["ids"])],
        memories=[*map(UUID, raw["memories"])],
        stones=[
            Stone(UUID(digest), datetime.fromisoformat(cutoff), place and UUID(place))
            for digest, cutoff, place in raw["stones"]
        ],
    )
