"""The latest state of each key, member, account, hold and so on that has been changed.

Each has one file, encrypted with the project's own key, which outlives the secret. A restore
applies those that are newer than the backup's rows, so no clock decides.
"""

import base64
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any
from uuid import UUID

import orjson
from cryptography.fernet import Fernet, InvalidToken
from django.db.models import Model

from memoryadmin.accounts.journal import files
from memoryadmin.accounts.models import ApiKey, Identity, Project, SecondFactor, User
from memoryadmin.database.locks import write_lock


class Guard(StrEnum):
    """In the order in which a restore applies them."""

    ACCOUNT = "account"
    GROUP_ROLE = "group_role"
    MEMBER = "member"
    KEY = "key"
    REMOVAL = "removal"
    POLICY = "policy"
    ALIAS = "alias"
    HOLD = "hold"
    RESTRICTION = "restriction"


@dataclass(frozen=True)
class GuardState:
    """Later releases read these files, so a field may be added but never changed."""

    guard: Guard
    version: int
    terms: dict[str, Any] | None  # None once its person is erased
    about: UUID | None = None  # that person's digest


def note(
    project: Project, guard: Guard, key: object, *, about: UUID | None = None, **terms: Any
) -> None:
    """Call inside the `write_lock` that makes the change."""
    name = f"{project.keyed_hash('guard', guard, str(key)).hex}.guard"
    earlier = project.journal_files.filter(name=name).first()
    version = _opened(project, earlier.text).version + 1 if earlier else 1
    files.enter(project, name, _sealed(project, GuardState(guard, version, terms, about)), about)


def note_key(key: ApiKey) -> None:
    names = ("digest", "name", "role", "ending", "revoked_at", "expires_at")
    note(key.project, Guard.KEY, key.digest, **ApiKey.objects.values(*names).get(pk=key.pk))


def note_member(project: Project, user_id: int) -> None:
    member = project.members.filter(user=user_id).values("role", "from_group").first()
    note(project, Guard.MEMBER, user_id, user=user_id, member=member)


def note_group_role(project: Project, group: str, role: str | None) -> None:
    note(project, Guard.GROUP_ROLE, group, group=group, role=role)


def note_removal(project: Project, row: Model) -> None:
    """Of a channel, a connection, a retention rule or a language model's endpoint."""
    label = row._meta.label_lower
    note(project, Guard.REMOVAL, f"{label} {row.pk}", model=label, id=row.pk)


def note_account(user: User) -> None:
    """An account belongs to no project, so it goes with the oldest."""
    if (project := Project.objects.order_by("pk").first()) is None:
        return
    with write_lock(project.pk):
        account = User.objects.values("id", "email", "password").get(pk=user.pk)
        factors = SecondFactor.objects.filter(user=user)
        note(
            project,
            Guard.ACCOUNT,
            user.pk,
            **account,
            factor=factors.values("secret", "last_step").first(),
            codes=list(filter(None, factors.values_list("recovery_codes__digest", flat=True))),
            identity=Identity.objects.filter(user=user)
            .values("issuer", "subject", "groups")
            .first(),
        )


def forget(project: Project, people: Collection[UUID]) -> None:
    """Empties the files that name these people, who are being erased."""
    for row in list(project.journal_files.filter(about__in=people)):
        was = _opened(project, row.text)
        emptied = GuardState(was.guard, was.version + 1, None)
        files.enter(project, row.name, _sealed(project, emptied))


def adopt_newer(project: Project) -> Iterator[GuardState | Path]:
    """Those that a restored database lacks. A file that is damaged is given as its path."""
    for path in sorted(files.folder_of(project).glob("*.guard")):
        text = path.read_text(errors="replace")
        try:
            state = _opened(project, text)
        except (InvalidToken, ValueError):
            yield path
            continue
        known = project.journal_files.filter(name=path.name).first()
        if not known or _opened(project, known.text).version < state.version:
            files.adopt(project, path.name, text, state.about)
            yield state


def _sealed(project: Project, state: GuardState) -> str:
    return _cipher(project).encrypt(orjson.dumps(state)).decode()


def _opened(project: Project, text: str) -> GuardState:
    raw = orjson.loads(_cipher(project).decrypt(text))
    about = raw["about"] and UUID(raw["about"])
    return GuardState(Guard(raw["guard"]), raw["version"], raw["terms"], about)


def _cipher(project: Project) -> Fernet:
    key = b"".join(project.keyed_hash("journal key", half).bytes for half in "ab")
    return Fernet(base64.urlsafe_b64encode(key))
