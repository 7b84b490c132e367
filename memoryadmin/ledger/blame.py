"""Says of each part of a document which version brought it, as `git blame` does."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.history import History, Version, VersionStatus
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.observations import Source, is_by_hand
from memoryadmin.ledger.words import Op, Outcome, SourceType
from memoryadmin_sdk.parts import NAME, Change, changes_between, is_document, is_wordy, parts_of


class Blamed(NamedTuple):
    part: Change
    version: Version  # that wrote it. A rollback or a restore only brings it back.
    source: Source | None
    is_found: bool  # we did not see it written, so it is older than that version
    replaced: Any  # what it was before
    since: datetime  # the document has had it without a break

    @property
    def author_id(self) -> int | None:
        """The person in whose run it was written."""
        named = (fact.user_id or fact.subject_id for fact in self.version.facts)
        return None if self.is_found else next(filter(None, named), None)


def blame(memory: Memory, history: History | None = None) -> list[Blamed]:
    """In the document's order. Empty for a memory that is one sentence."""
    if not is_document(memory.content) or not (history := history or history_of(memory)):
        return []
    parts = [part for part in parts_of(memory.content) if part.form != NAME or is_wordy(part.new)]
    found = blame_in(history, {part.key for part in parts})
    return [found[part.key]._replace(part=part) for part in parts if part.key in found]


def blame_in(history: History, keys: set[str]) -> dict[str, Blamed]:
    """Where each of these parts was last written, even one that has gone since."""
    found: dict[str, Blamed] = {}
    sought = set(keys)
    for version, changes in changes_by_version(history):
        # A second copy of a line is not where the line began.
        for change in (c for c in changes if c.new is not None and c.copies[1] == 1):
            if change.key not in sought:
                continue
            blamed = _blamed(change, version)
            later = found.setdefault(change.key, blamed)
            if is_by_hand(blamed.source) or not is_by_hand(later.source):  # else it was typed anew
                found[change.key] = blamed._replace(replaced=later.replaced, since=later.since)
            if version.facts[0].op != Op.APPROVE:  # no repair, so it was not brought back
                sought.remove(change.key)
        if not sought:
            break
    return found


def events_with_part(memory: Memory, key: str) -> QuerySet[Event]:
    """The writes that brought the part, and all that met the document while it had the part."""
    history = history_of(memory)
    met, until = Q(pk__in=[]), Q()
    for version, changes in changes_by_version(history) if history else ():
        if any(c.old is not None and c.inverse().key == key and not c.copies[0] for c in changes):
            until = Q(at__lt=version.decisive.at)
        elif any(c.new is not None and c.key == key and c.copies[1] == 1 for c in changes):
            released = (fact.at for fact in version.facts if fact.outcome != Outcome.HELD)
            met |= Q(at__gte=min(released, default=version.decisive.at)) & until
            met |= Q(pk__in=[fact.id for fact in version.facts])
    return memory.events.filter(met)


def changes_by_version(history: History) -> Iterator[tuple[Version, list[Change]]]:
    """Newest first, each with what it changed in the version before."""
    versions = [v for v in history.landed or history.versions[-1:] if v.content is not None]
    for before, version in reversed(list(zip([None, *versions], versions, strict=False))):
        text = version.content or ""
        changes = changes_between(before.content if before else None, text)
        yield version, parts_of(text) if changes is None else changes


def _blamed(part: Change, version: Version) -> Blamed:
    sources = [fact.source for fact in (*version.facts, *version.notes) if fact.source]
    told = [source["parts"] for source in sources if "parts" in source]
    own = [parts[part.key] for parts in told if part.key in parts]
    known = (source for source in own if source["type"] != SourceType.UNKNOWN)
    source = next(known, None) if told else version.source
    is_found = version.fate == VersionStatus.SIGHTED or bool(told and not own)
    return Blamed(part, version, source, is_found, part.old, version.decisive.at)
