"""Which events are about the same memory."""

import re
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.observations import StoreName

# A run of hex digits that is neither a word nor a number, or a long mix of letters and digits.
_GENERATED = re.compile(
    r"(?<![0-9a-f])(?![0-9]{8}|[a-f]{8})[0-9a-f]{8}"
    r"|[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-"
    r"|(?=[a-z]{0,15}[0-9][0-9a-z]{0,15}[a-z][0-9])[0-9a-z]{20}",
    re.IGNORECASE,
)


def is_generated(record_id: str) -> bool:
    return len(record_id) >= 8 and bool(_GENERATED.search(record_id))


def memory_uid(
    project: Project,
    store: StoreName,
    *,
    address: str,
    record_id: str,
    subject: Person | None,
    content: str | None,
    fallback: str,
    holder: str = "",
) -> UUID:
    """A keyed hash of what identifies the record, so that it is the same in any order of arrival.

    An id such as "profile" is unique only within one address or person. A generated id is unique
    in its store; leaving the person out then makes a memory that was served to the wrong person
    show as that, not as a new memory.
    """
    owner = subject or Person("", "")
    key: tuple[str, ...]
    if record_id and address:
        key = ("address", address, record_id)
    elif is_generated(record_id):
        key = ("id", record_id)
    elif record_id:
        key = ("subject", *owner, record_id)
    elif content is not None:
        key = ("held by", holder, *owner, content) if holder else ("content", *owner, content)
    else:
        key = ("unidentified", fallback)
    return project.keyed_hash("memory", store.name, str(store.provisional), *key)


def record_uid(project: Project, store: Store, address: str, record_id: str) -> UUID:
    """Of a record that its store has located itself."""
    name = StoreName(store.name, store.provisional)
    return memory_uid(
        project, name, address=address, record_id=record_id, subject=None, content=None, fallback=""
    )
