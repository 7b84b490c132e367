"""Backup, restore and copy. Each returns the lines that tell how it went."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.db import connection
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.audit.chain import first_fault
from memoryadmin.core.encryption import decrypt, encrypt
from memoryadmin.core.errors import Refused
from memoryadmin.core.files import written_whole
from memoryadmin.database import transfer
from memoryadmin.database.config import database_config
from memoryadmin.database.locks import writing
from memoryadmin.database.purge import purge_deleted_bytes
from memoryadmin.database.turns import turn
from memoryadmin.ledger import journal
from memoryadmin.recovery import archive, contents
from memoryadmin.recovery.replaying import Replay
from memoryadmin.recovery.resuming import end_what_was_in_flight
from memoryadmin.recovery.rotating import check_secret, encrypt_anew

_OR_WITHOUT = "To restore anyway, and risk bringing erased people back, add --without-journal."


def back_up(path: Path) -> list[str]:
    if path.exists():
        raise Refused(f"{path} exists already. Choose another name.")
    if not path.parent.is_dir():
        raise Refused(f"There is no directory {path.parent}.")
    contents.require_installation()
    check_secret()
    label = archive.Label(uuid4(), timezone.now(), encrypt(b"memoryadmin"))
    journal.note_backup(label.uid)
    with written_whole(path) as file, transfer.snapshot() as source:
        archive.write(file, label, contents.dump(source))
    return [
        f"Wrote {path} ({path.stat().st_size:,} bytes).",
        f"A restore also needs the secret, and the latest state of {journal.directory()}.",
        *filter(None, map(_gap_in_journal, Project.objects.order_by("pk"))),
    ]


def _gap_in_journal(project: Project) -> str:
    erased = project.privacy_requests.filter(receipt__has_key="ledger")
    missing = {str(uid) for uid in erased.values_list("uid", flat=True)}
    for entry in journal.read(project):
        if isinstance(entry, journal.Entry) and entry.kind == journal.Kind.ERASED:
            missing.discard(entry.request["uid"])
    if not missing:
        return ""
    return (
        f"WARNING: the journal lacks erasures of {project.name}: {len(missing):,}. Does every "
        "machine share MEMORYADMIN_JOURNAL? A restore cannot apply what it lacks."
    )


def restore(path: Path, *, without_journal: bool = False) -> list[str]:
    label = archive.check(path)
    decrypt(label.sample)
    told = []
    if not journal.knows_backup(label.uid):
        missing = f"{journal.directory()} is not this backup's journal of erasures."
        if not without_journal:
            raise Refused(f"{missing} Set MEMORYADMIN_JOURNAL to the one that is. {_OR_WITHOUT}")
        told.append(f"{missing} Whoever was erased since may be back: erase them again.")
    with _building():
        rows = contents.load(archive.read(path))
        encrypt_anew()
        told += _chain_faults()
        end_what_was_in_flight()
        for project in Project.objects.order_by("pk"):
            with writing(project.pk):
                audit.record("backup.restored", Actor.server(project), backup=label.uid)
                told += _replay(project, without_journal)
        if not purge_deleted_bytes():
            raise Refused("Another program is reading the unfinished database. Stop it first.")
    return [
        f"Restored {rows:,} rows, as of {label.taken_at:%Y-%m-%d %H:%M:%S} UTC.",
        *told,
        "Redo what was done since to keys, members, legal holds and restrictions.",
    ]


def copy_to_postgresql(url: str) -> list[str]:
    if connection.vendor != "sqlite":
        raise Refused("This installation is on PostgreSQL already. Is DATABASE_URL set?")
    if not url.startswith(("postgres://", "postgresql://")):
        raise Refused("The address must look like postgresql://user:password@host/database.")
    try:
        target = database_config(url, settings.HOME)
    except ValueError:
        raise Refused("The address cannot be read. Percent-encode its password.") from None
    contents.require_installation()
    check_secret()
    faults = _chain_faults()
    with transfer.snapshot() as source, transfer.using(target), _building():
        rows = contents.load(contents.dump(source))
        encrypt_anew()
        if changed := set(_chain_faults()) - set(faults):
            raise Refused(f"The copy differs from its source, and was undone. {changed.pop()}")
    return [
        f"Copied {rows:,} rows. Every table's count matches.",
        *(faults or ["The audit chain verifies."]),
        "Whatever a running server has accepted since the copy began is not in it.",
        "Start the new servers with DATABASE_URL, the same secret in MEMORYADMIN_SECRET_KEY, and "
        f"MEMORYADMIN_JOURNAL naming a shared copy of {journal.directory()}.",
    ]


@contextmanager
def _building() -> Iterator[None]:
    """A server that starts meanwhile waits for its turn."""
    with turn("migrate") as is_ours:
        if not is_ours:
            raise Refused("Another process is migrating or restoring this database.")
        contents.require_empty()
        with transfer.unseen_until_done():
            yield


def _chain_faults() -> list[str]:
    return [
        f"{name}: entry {fault.number} of the audit log is {fault.kind}."
        for pk, name in Project.objects.order_by("pk").values_list("pk", "name")
        if (fault := first_fault(pk))
    ]


def _replay(project: Project, skips_damage: bool) -> list[str]:
    told = []

    def entries() -> Iterator[journal.Entry]:
        for entry in journal.read(project):
            if isinstance(entry, journal.Entry):
                yield entry
            elif skips_damage:
                told.append(f"{entry} is damaged, and was not applied.")
            else:
                raise Refused(f"The journal's entry {entry} is damaged. {_OR_WITHOUT}")

    replay = Replay(project, entries())
    replay.run()
    done = replay.done
    told.append(
        f"Erasures applied again: {done['erased']:,}. Removed memories: {done['removed']:,}. "
        f"Unfinished deletion requests that now wait for approval: {done['reopened']:,}."
    )
    told += [
        f"The deletion request {which}, was unfinished, and the backup does not know its person. "
        "Open it again."
        for which in replay.nameless
    ]
    return [f"{project.name}: {line}" for line in told]
