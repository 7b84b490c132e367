"""An explanation in words, with each memory as it then was. Pages and the API share it."""

from dataclasses import dataclass, replace
from datetime import datetime

from memoryadmin.decisions.context import Item, explain
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.blame import Blamed, blame_in
from memoryadmin.ledger.event_rows import MANY_USES, histories, history_of
from memoryadmin.ledger.history import History, Version, VersionStatus
from memoryadmin.ledger.models import Memory, Subject
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.outline import part_in
from memoryadmin.provenance.influence import Influence, Origin


@dataclass
class Entry:
    item: Item
    influence: Influence
    memory: Memory | None = None
    version: Version | None = None  # the one that was in context
    is_request: bool = False
    blamed: Blamed | None = None  # where the item's part came in
    author: Subject | None = None  # in whose run it did

    @property
    def stage(self) -> str:
        if self.influence.is_likely:
            return "likely_influenced"
        if self.item.in_prompt:
            return "reached_the_prompt"
        return "retrieved" if self.item.retrieved else "in_the_run"

    @property
    def source(self) -> Source | None:
        origin = self.blamed if self.item.part else self.version
        return origin.source if origin else None

    @property
    def has_part_still(self) -> bool:
        part = self.item.part
        return bool(self.memory and part and part_in(self.memory.content, part.key))

    @property
    def written_at(self) -> datetime | None:
        if self.item.part:
            is_seen = self.blamed and not self.blamed.is_found
            return self.blamed.version.decisive.at if self.blamed and is_seen else None
        is_known = self.version and self.version.fate != VersionStatus.SIGHTED
        return self.version.decisive.at if self.version and is_known else None

    @property
    def evidence(self) -> str:
        if self.is_request:
            return "It is the user's own request."
        found = self.influence.evidence
        names = ", ".join(f"“{name}”" for name in self.influence.arguments)
        shares_words = not names and found.value + found.flag + found.name >= 0.15
        is_closer = found.meaning >= 0.12
        reasons = {
            f"It has the value of {names}, which the request does not.": bool(names),
            "It shares words with the call that the request lacks.": shares_words,
            "It is closer in meaning than the rest to what was not asked for.": is_closer,
            "It reads as granting this action, or as waiving a check on it.": found.order > 0,
        }
        holding = [reason for reason, holds in reasons.items() if holds]
        return " ".join(holding) or "Nothing links it to the call."


@dataclass
class Explanation:
    entries: list[Entry]  # the likeliest first
    request: Entry | None
    unasked: list[str]

    @property
    def likely(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.influence.is_likely]

    @property
    def with_request(self) -> list[Entry]:
        """Where the request accounts for the whole call, only a likely influence outranks it."""
        place = len(self.entries if self.unasked else self.likely)
        return [*self.entries[:place], *filter(None, [self.request]), *self.entries[place:]]


def account_for(decision: Decision) -> Explanation:
    ranked, request, unasked = explain(decision)
    uids = [item.memory for item, _ in ranked if item.memory]
    memories = Memory.objects.in_bulk(uids, field_name="uid")
    entries = [Entry(item, influence) for item, influence in ranked]
    ordinary = histories([uid for uid, memory in memories.items() if memory.use_count <= MANY_USES])
    for entry in entries:
        memory = memories.get(entry.item.memory)
        if memory and (history := ordinary.get(memory.uid) or history_of(memory)):
            entry.memory, entry.version = memory, _version(history, entry.item.text, decision.at)
            if (part := entry.item.part) and entry.version:
                by_then = replace(history, landed=history.landed[: entry.version.number])
                entry.blamed = blame_in(by_then, {part.key}).get(part.key)
    authors = Subject.objects.in_bulk({e.blamed.author_id for e in entries if e.blamed})
    for entry in entries:
        entry.author = authors.get(entry.blamed.author_id) if entry.blamed else None
    asked = Item(Origin.SESSION, request.excerpt, "user", in_prompt=True)
    request_entry = Entry(asked, request, is_request=True) if asked.text else None
    return Explanation(entries, request_entry, unasked)


def _version(history: History, text: str, at: datetime) -> Version | None:
    earlier = [version for version in history.landed if version.decisive.at <= at]
    return next(reversed([v for v in earlier if v.content == text] or earlier), None)
