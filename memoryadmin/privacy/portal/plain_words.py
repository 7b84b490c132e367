"""A memory in words for someone who has never heard of an agent."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.translation import gettext_lazy as _

from memoryadmin.ledger.event_rows import histories
from memoryadmin.ledger.history import VersionStatus
from memoryadmin.ledger.models import Memory, Subject
from memoryadmin.ledger.words import SourceType
from memoryadmin.privacy.export.memories import own_words
from memoryadmin.retention.models import RetentionOverride

_LEARNED: dict[str, Any] = {
    SourceType.USER_MESSAGE: _("It seems to come from a conversation."),
    SourceType.TOOL_RESULT: _("It seems to come from a message or record that the assistant read."),
    SourceType.DOCUMENT: _("It seems to come from a message or record that the assistant read."),
    SourceType.MODEL: _("The assistant seems to have worked it out itself."),
    SourceType.MEMORY: _("It seems to come from something else that the assistant remembers."),
    SourceType.PERSON: _("It was written or corrected by hand."),
    SourceType.APPLICATION: _("It was put there by the service itself."),
    SourceType.UNKNOWN: _("We do not know how the assistant learned it."),
}


@dataclass
class PortalMemory:
    memory: Memory
    fields: dict[str, str]  # of a record; a plain text has one, with no name
    at: datetime | None
    learned: str
    own_words: str
    correction: str | None  # theirs, while it is being checked
    is_doubted: bool


def fields_of(content: str) -> dict[str, str]:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        return {"": content}
    return {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in record.items()
    }


def text_from(content: str, typed: list[str]) -> str:
    """The memory with its fields as the person typed them. An untouched one keeps its type."""
    before = fields_of(content)
    if list(before) == [""]:
        return "".join(typed[:1])
    typed = [text.replace("\r\n", "\n") for text in typed]
    changed = {k: new for (k, old), new in zip(before.items(), typed, strict=False) if new != old}
    return json.dumps(json.loads(content) | changed)


def in_plain_words(memories: list[Memory], subjects: list[Subject]) -> list[PortalMemory]:
    folded = histories([memory.uid for memory in memories])
    asked = RetentionOverride.objects.filter(memory__in=memories, asked_at__isnull=False)
    doubted, shown = set(asked.values_list("memory", flat=True)), []
    for memory in memories:
        history = folded[memory.uid]
        corrections = [
            "; ".join(fields_of(version.content or "").values())
            for version in history.versions
            if version.fate == VersionStatus.HELD
            and (version.source or {"type": ""})["type"] == "person"
        ]
        shown.append(
            PortalMemory(
                memory,
                fields_of(memory.content),
                memory.version_at if memory.created_at else None,
                _LEARNED[memory.source_type],
                own_words(history.current, subjects) if history.current else "",
                corrections[-1] if corrections else None,
                memory.uid in doubted,
            )
        )
    return shown
