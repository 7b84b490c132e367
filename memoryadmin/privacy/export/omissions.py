"""What a copy leaves out, and why, in words for the person."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class Withheld(TextChoices):
    """We have it, and do not hand it over."""

    INSTRUCTIONS = (
        "instructions",
        _("The instructions that the assistant was given. They are our text, not your data."),
    )
    SHARED_CONVERSATION = (
        "shared_conversation",
        _(
            "Part of a conversation in which other people took part. Only your own messages and "
            "the names of the tools are shown."
        ),
    )
    UNATTRIBUTED = (
        "unattributed",
        _("A conversation that used your notes, but does not say who took part in it."),
    )
    OTHER_PERSON = (
        "other_person",
        _("A text that names another person, or repeats what is remembered about another person."),
    )
    TOOL_RESULT = (
        "tool_result",
        _("What another system told the assistant. It may be about other people too."),
    )
    NEEDS_REQUEST = (
        "needs_request",
        _("The messages of a conversation. To get them, ask for a full copy."),
    )
    SHARED_RECORD = (
        "shared_record",
        _("The parts of a shared note or file that other people wrote, or may have written."),
    )
    REPLAYS = (
        "replays",
        _(
            "Answers that the assistant gave when our staff ran a step of your conversation again "
            "as a test. They were never sent to you."
        ),
    )
    STAFF_NOTES = (
        "staff_notes",
        _(
            "Comments by our staff, and advice that they asked of a language model, about a "
            "problem with your notes. They may be about other people too."
        ),
    )


class Gap(TextChoices):
    """We do not have it."""

    EXPIRED = "expired", _("Part of a conversation that is too old for us to still have.")
    UNRECORDED = "unrecorded", _("Part of a conversation whose messages we did not record.")
    CUT = "cut", _("The end of a very long message, which we did not keep.")
    PARTIAL_STORE = (
        "partial_store",
        _("Anything more in a system that could not list all of your data."),
    )
    STORES_NOT_ASKED = (
        "stores_not_asked",
        _("We did not search the assistant's own systems. For that, ask for a full copy."),
    )


class Omissions(Counter[Withheld | Gap]):
    def rows(self, kind: type[Withheld] | type[Gap]) -> Iterator[dict[str, Any]]:
        """Lazy, because the counts are whole only once the rest of the copy is written."""
        for reason in kind:
            if count := self[reason]:
                yield {"reason": reason.value, "explanation": str(reason.label), "count": count}
