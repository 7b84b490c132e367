"""A memory in words for someone who has never heard of an agent."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.translation import gettext_lazy as _

from memoryadmin.ledger.blame import blame
from memoryadmin.ledger.event_rows import histories
from memoryadmin.ledger.history import History, Version, VersionStatus
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Memory, Subject
from memoryadmin.ledger.observations import is_by_hand
from memoryadmin.ledger.outline import Part, outline
from memoryadmin.ledger.words import SourceType
from memoryadmin.privacy.export.memories import own_words
from memoryadmin.provenance.sentences import stems
from memoryadmin.retention.models import RetentionOverride
from memoryadmin.review.models import Promotion
from memoryadmin_sdk.content import TEXT_KEYS
from memoryadmin_sdk.parts import LINE, NAME, spelt

MARKER = re.compile(r"\s*(?:(?:[-*+]|#+|\d+\.) +(?=\S))?")  # a line's indent, and bullet or hashes

_LEARNED: dict[str, Any] = {
    SourceType.USER_MESSAGE: _("It seems to come from a conversation."),
    SourceType.TOOL_RESULT: _("It seems to come from a message or record that the assistant read."),
    SourceType.DOCUMENT: _("It seems to come from a message or record that the assistant read."),
    SourceType.MODEL: _("The assistant seems to have worked it out itself."),
    SourceType.MEMORY: _("It seems to come from something else that the assistant remembers."),
    SourceType.PERSON: _("You or our staff wrote or edited it."),
    SourceType.APPLICATION: _("Our service added it, not the assistant."),
    SourceType.UNKNOWN: _("We do not know how the assistant learned it."),
}


@dataclass
class PortalPart:
    key: str
    fields: dict[str, str]
    at: datetime | None
    learned: str
    own_words: str
    correction: str | None  # theirs, while it is being checked


@dataclass
class PortalMemory:
    memory: Memory
    parts: list[PortalPart]
    unlisted: int
    is_doubted: bool
    is_frozen: bool  # by a legal hold


def parts_in(content: str) -> list[Part]:
    """A line that a file has twice is shown, and removed, as one. An empty field is left out."""
    return list({part.identity: part for part in outline(content) if part.form != NAME}.values())


def fields_of(part: Part) -> dict[str, str]:
    """By label. A text has none, and an item of a list may have several."""
    if part.form == LINE:
        return {"": MARKER.sub("", part.value, count=1)}
    name = "" if not part.path or part.path[-1] in TEXT_KEYS else part.field.replace(".", " ")
    if isinstance(part.value, dict):
        return {f"{name} {key}".strip(): in_words(value) for key, value in part.value.items()}
    return {name: in_words(part.value)}


def in_words(value: Any) -> str:
    if isinstance(value, bool):
        return str(_("Yes") if value else _("No"))
    return "" if value is None else spelt(value)


def in_plain_words(
    memories: list[Memory], subjects: list[Subject], most_parts: int | None
) -> list[PortalMemory]:
    if not memories:
        return []
    held = held_in(memories[0].project_id)
    folded = histories([memory.uid for memory in memories])
    asked = RetentionOverride.objects.filter(memory__in=memories, asked_at__isnull=False)
    doubted, shown = set(asked.values_list("memory", flat=True)), []
    for memory in memories:
        parts, history = parts_in(memory.content), folded[memory.uid]
        if parts and parts[0].key:
            listed = _of_document(memory, parts[:most_parts], history, subjects)
        else:
            listed = [_of_sentence(memory, part, history, subjects) for part in parts]
        unlisted, is_frozen = (
            len(parts) - len(listed),
            held.covers(memory.store_id, memory.subject_id),
        )
        shown.append(PortalMemory(memory, listed, unlisted, memory.uid in doubted, is_frozen))
    return shown


def _of_sentence(
    memory: Memory, part: Part, history: History, subjects: list[Subject]
) -> PortalPart:
    held = [v for v in history.versions if v.fate == VersionStatus.HELD and is_by_hand(v.source)]
    now = history.current
    return PortalPart(
        "",
        fields_of(part),
        memory.version_at if memory.created_at else None,
        _LEARNED[memory.source_type],
        own_words(now, now.source, subjects) if now else "",
        held[-1].content if held else None,
    )


def _of_document(
    memory: Memory, parts: list[Part], history: History, subjects: list[Subject]
) -> list[PortalPart]:
    blamed = {each.part.key: each for each in blame(memory, history)}
    corrections, gone, shown = _corrections(memory), _words_gone(memory, history.landed), []
    for part in parts:
        origin = blamed.get(part.key)
        source = origin.source if origin else None
        said = own_words(origin.version, source, subjects) if origin else ""
        new = corrections.get(part.key)
        shown.append(
            PortalPart(
                part.key,
                fields_of(part),
                origin.version.decisive.at if origin and not origin.is_found else None,
                _LEARNED[source["type"] if source else SourceType.UNKNOWN],
                # One sentence may have told of this part and of one that was removed.
                said if gone.isdisjoint(stems(said)) else "",
                None if new is None else "; ".join(fields_of(part._replace(value=new)).values()),
            )
        )
    return shown


def _corrections(memory: Memory) -> dict[str, Any]:
    """The values that wait for review, by the key of the part that each would replace."""
    waiting = Promotion.objects.filter(proposal__memory=memory, state=Promotion.State.PENDING)
    return {
        held.change.inverse().key: held.change.new
        for promotion in waiting.select_related("proposal").order_by("pk")
        if is_by_hand(promotion.proposal.source)
        for held in promotion.held_parts
    }


def _words_gone(memory: Memory, versions: list[Version]) -> set[str]:
    now = {spelt(part.value) for part in parts_in(memory.content)}
    ever = {spelt(part.value) for version in versions for part in parts_in(version.content or "")}
    return set(stems(" ".join(ever - now)))
