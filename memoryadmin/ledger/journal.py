"""The journal's entries for erasures, from which a restore applies them again.

They hold only keyed hashes, our own ids and dates. Each is a file that is written once. The keys
are the projects' own, and outlive the secret.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import orjson

from memoryadmin.accounts.journal import files, guards
from memoryadmin.accounts.models import Project


class Kind(StrEnum):
    STARTED = "started"  # a deletion request
    ERASED = "erased"  # its end
    REMOVED = "removed"  # one memory, by its person
    PART_REMOVED = "part_removed"  # one part of a document, by its person
    CAME_BACK = "came_back"  # an erased memory, which was scrubbed again
    BURIED = "buried"  # an opt-out, or a late trace
    LIFTED = "lifted"


class TombstoneEntry(NamedTuple):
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
    stones: list[TombstoneEntry] = field(default_factory=list)
    documents: list[UUID] = field(default_factory=list)  # which lost the parts that have stones


def write(project: Project, entry: Entry) -> None:
    """Call inside `write_lock`. The end of an erasure is written before the commit, or raises."""
    write_after_commit(project, entry)
    if entry.kind == Kind.ERASED:
        guards.forget(project, entry.people)
        files.flush(project)


def write_after_commit(project: Project, entry: Entry) -> None:
    """If the directory fails, the entry waits in the database."""
    text = orjson.dumps(entry, default=tuple).decode()
    files.enter(project, f"{entry.at:%Y%m%dT%H%M%S.%f}-{_seal(project, text)}.json", text)


def is_shared(project: Project) -> bool:
    """Whether every process has the installation's directory. An erasure must wait until then."""
    files.try_flush(project)
    return not project.journal_problems()


def read(project: Project) -> Iterator[Entry | Path]:
    """Oldest first. A file that is damaged is given as its path."""
    for path, text in _texts(project):
        yield path if text is None else _parsed(text)


def adopt(project: Project) -> None:
    """After a restore, so that the database can rebuild the whole journal."""
    known = set(project.journal_files.values_list("name", flat=True))
    for path, text in _texts(project):
        if text is not None and path.name not in known:
            files.adopt(project, path.name, text)


def note_backup(uid: UUID) -> None:
    """By this a restore can tell the backup's journal from an empty directory, or another's."""
    files.put(files.directory() / "backups" / uid.hex, "")


def knows_backup(uid: UUID) -> bool:
    return (files.directory() / "backups" / uid.hex).exists()


def _texts(project: Project) -> Iterator[tuple[Path, str | None]]:
    folder = files.folder_of(project)
    for path in sorted(folder.iterdir()) if folder.exists() else ():
        if path.suffix == ".json" and not path.name.startswith("."):
            text = path.read_text(errors="replace")
            yield path, text if path.stem.endswith(_seal(project, text)) else None


def _seal(project: Project, text: str) -> str:
    return project.keyed_hash("journal entry", text).hex


def _parsed(text: str) -> Entry:
    raw = orjson.loads(text)
    return Entry(
        Kind(raw["kind"]),
        datetime.fromisoformat(raw["at"]),
        raw["request"],
        people=[*map(UUID, raw["people"])],
        ids=[*map(UUID, raw["ids"])],
        memories=[*map(UUID, raw["memories"])],
        documents=[*map(UUID, raw.get("documents", ()))],
        stones=[
            TombstoneEntry(UUID(digest), datetime.fromisoformat(cutoff), place and UUID(place))
            for digest, cutoff, place in raw["stones"]
        ],
    )
