"""Gets files into the journal, and tells whether this process has the right directory.

Each file is a row first, so a directory that is down or wrong loses nothing and stops no
revocation. Each write raises a number in both places. A directory whose number is behind the
database's is another machine's, or an old copy, and is never written.
"""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import Now

from memoryadmin.accounts.models import JournalFault, JournalFile, Project
from memoryadmin.core.errors import Refused
from memoryadmin.core.files import sync_directory, written_whole
from memoryadmin.database.bulk import chunks
from memoryadmin.database.locks import write_lock

logger = logging.getLogger(__name__)

_is_paused = ContextVar("journal_is_paused", default=False)


def directory() -> Path:
    return Path(settings.JOURNAL)


def folder_of(project: Project) -> Path:
    return directory() / project.keyed_hash("journal").hex


def enter(project: Project, name: str, text: str, about: UUID | None = None) -> None:
    """The file is written, or replaced, once the transaction commits. Call inside `write_lock`."""
    if _is_paused.get():
        return
    row = {"text": text, "about": about, "is_written": False}
    project.journal_files.update_or_create(name=name, defaults=row)

    def write_out() -> None:
        if project.journal_files.filter(is_written=False).exists():
            try_flush(project)

    transaction.on_commit(write_out, robust=True)


@contextmanager
def paused() -> Iterator[None]:
    """For a restore, which repeats what the journal has already."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def flush(project: Project) -> None:
    """Writes what waits, or raises `Refused` or `OSError`. Call inside `write_lock`."""
    require_own(project)
    _write(project, list(project.journal_files.filter(is_written=False)))


def try_flush(project: Project) -> None:
    """A failure becomes this process's `JournalFault`, and a success clears that."""
    process = f"{socket.gethostname()} {os.getpid()}"
    with write_lock(project.pk):
        try:
            flush(project)
        except Refused as refusal:
            _note_fault(project, process, str(refusal))
        except OSError as error:
            _note_fault(project, process, f"{_place()} cannot be written: {error.strerror}.")
        else:
            project.journal_faults.filter(process=process).delete()


def require_own(project: Project) -> None:
    if (latest := _latest(project)) and not _has(project, latest.number, latest.name):
        raise Refused(f"{_place()} lacks the latest entries of this installation's journal.")


def tend() -> None:
    """Every server process calls this often, so that its fault lasts as long as the cause."""
    theirs = JournalFile.objects.filter(project=OuterRef("pk"))
    latest = theirs.filter(number__gt=0).order_by("-number")
    faults = JournalFault.objects.filter(project=OuterRef("pk"))
    for project in (
        Project.objects.filter(Exists(theirs) | Exists(faults))
        .order_by("pk")
        .annotate(
            number=Subquery(latest.values("number")[:1]),
            file_name=Subquery(latest.values("name")[:1]),
            is_waiting=Exists(theirs.filter(is_written=False)) | Exists(faults),
        )
    ):
        with suppress(OSError):
            is_own = not project.number or _has(project, project.number, project.file_name)
            if is_own and not project.is_waiting:
                continue
        try_flush(project)
        project.journal_faults.exclude(JournalFault.is_current()).delete()


def rebuild(project: Project) -> int:
    """Makes this directory the journal. Returns how many files it has. Call inside `write_lock`."""
    rows = list(project.journal_files.all())
    _write(project, rows)
    return len(rows)


def adopt(project: Project, name: str, text: str, about: UUID | None = None) -> None:
    """Makes a file that a restore has read known to the database."""
    row = {"text": text, "about": about, "is_written": True, "number": mark_of(project)}
    project.journal_files.update_or_create(name=name, defaults=row)


def mark_of(project: Project) -> int:
    try:
        return int((folder_of(project) / "mark").read_text())
    except (FileNotFoundError, ValueError):
        return 0


def put(path: Path, text: str) -> None:
    for folder in (directory(), path.parent):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            sync_directory(folder.parent)
    with written_whole(path) as file:
        file.write(text.encode())


def _write(project: Project, rows: list[JournalFile]) -> None:
    """With no rows, the mark still shows whether the directory can be written."""
    folder, latest = folder_of(project), _latest(project)
    number = max(mark_of(project), latest.number if latest else 0) + bool(rows)
    for row in rows:
        put(folder / row.name, row.text)
    put(folder / "mark", str(number))
    for pks in chunks([row.pk for row in rows]):
        project.journal_files.filter(pk__in=pks).update(is_written=True, number=number)


def _has(project: Project, number: int, name: str) -> bool:
    return mark_of(project) >= number and (folder_of(project) / name).exists()


def _latest(project: Project) -> JournalFile | None:
    return project.journal_files.filter(number__gt=0).defer("text").order_by("-number").first()


def _place() -> str:
    return f"The directory {directory()} on {socket.gethostname()}"


def _note_fault(project: Project, process: str, problem: str) -> None:
    seen = {"problem": problem, "seen_at": Now()}
    if project.journal_faults.update_or_create(process=process, defaults=seen)[1]:
        logger.error("%s No erasure completes until that is mended.", problem)
