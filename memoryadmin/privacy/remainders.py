"""What a receipt says may remain: as it is signed, and in words for the person.

A signed line cannot be changed or translated, so the portal recognises it by its wording. If you
reword one, add its old wording to `_EARLIER`.
"""

import re
from enum import Enum

from django.template.defaultfilters import pluralize
from django.utils.translation import gettext, gettext_noop


class Remainder(Enum):
    HASHES = (
        "Keyed hashes of the erased ids and texts, which keep them from coming back.",
        gettext_noop(
            "We keep scrambled fingerprints of what we deleted. They let us notice if it comes "
            "back, and cannot be turned back into your data."
        ),
    )
    BACKUPS = (
        "Backups of the stores and of this server, which were not checked.",
        gettext_noop("We did not check backups. They may still contain your data."),
    )
    OTHERS_MESSAGES = (
        "Other people's messages and threads, which were not searched for the person.",
        gettext_noop("Other people may have mentioned you. We did not search their conversations."),
    )
    OWNERLESS = (
        "We did not delete {} whose owner is unknown.",
        gettext_noop("Some notes or conversations do not say whom they are about. We left those."),
    )
    UNNAMED_WRITES = (
        "Anything of theirs that a run with no user wrote to a shared record.",
        gettext_noop(
            "The assistant has notes that it uses for everyone. If something about you went into "
            "one with no link to you, we could not find it."
        ),
    )
    SHORT_ID = (
        "Traces with no user were not searched for an id as short as this one.",
        gettext_noop(
            "Your account name or number is too short to search for in records that are not "
            "linked to an account."
        ),
    )
    STORE_NAME = (
        "Their id, in the name of a governed store or of a copy of it.",
        gettext_noop(
            "Your account name or number is still part of the name of a file or database."
        ),
    )
    KEPT_MEMORIES = (
        "Shared or other people's memories that a member kept: {}.",
        gettext_noop("Our staff chose to keep some notes that are also about other people."),
    )
    KEPT_TRACES = (
        "Traces with no user that a member kept: {}.",
        gettext_noop("Our staff chose to keep some records that may mention you."),
    )
    OTHERS_PARTS = (
        "What other people wrote in the shared documents, or copied or reworded from them.",
        gettext_noop(
            "We took your words out of notes that you shared with other people. What they wrote "
            "or copied from you remains."
        ),
    )
    OLD_VERSIONS = (
        "Earlier versions of the shared documents, if their stores keep a history.",
        gettext_noop("Earlier versions of those shared notes may still exist."),
    )
    HELD_TRACES = (
        "The traces of people under a legal hold, which may quote those documents.",
        gettext_noop("We must keep some records for legal reasons. They may quote those notes."),
    )
    UNCHECKED = (
        "Shared or other people's memories whose deletion was not read back: {}.",
        gettext_noop("We could not check that some notes shared with other people are gone."),
    )
    OTHERS_TRACES = (
        "Other people's traces that show such a memory, until they expire: {}.",
        gettext_noop(
            "Records of other people's conversations may quote a deleted note until they expire."
        ),
    )
    OUR_COPY = (
        "memoryadmin's records keep their copy.",
        gettext_noop("Our own records still have a copy of your data."),
    )

    def line(self, *counts: int) -> str:
        return str(self.value[0]).format(*(f"{count:,}" for count in counts))


def ownerless_line(memories: int, threads: int) -> str:
    counted = (memories, "memory,memories"), (threads, "thread,threads")
    what = " and ".join(f"{n:,} {pluralize(n, nouns)}" for n, nouns in counted if n)
    return str(Remainder.OWNERLESS.value[0]).format(what)


_EARLIER = {
    "Records with no known owner: {} memories and {} threads. They were not touched.": (
        Remainder.OWNERLESS
    ),
    "Records with no known subject: {} memories and {} threads. They were not touched.": (
        Remainder.OWNERLESS
    ),
    "Our ledger keeps its copy.": Remainder.OUR_COPY,
}
_BY_WORDING = {each.value[0]: each for each in Remainder} | _EARLIER
_COUNT = re.compile(r"\d[\d,]*")
_COUNTED = re.compile(r"(?<=delete ).*(?= whose)")  # of `ownerless_line`


def for_the_person(lines: list[str]) -> list[str]:
    """A line that is not recognised is shown as it was signed."""
    told = []
    for line in lines:
        known = _BY_WORDING.get(_COUNT.sub("{}", _COUNTED.sub("{}", line)))
        if not (known == Remainder.OWNERLESS and set(_COUNT.findall(line)) == {"0"}):
            told.append(gettext(known.value[1]) if known else line)
    return told
