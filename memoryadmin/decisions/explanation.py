"""An explanation in words, with each memory as it then was. Pages and the API share it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from django.utils.text import Truncator

from memoryadmin.decisions.context import Item, explain
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.blame import Blamed, blame_in
from memoryadmin.ledger.event_rows import MANY_USES, histories, history_of
from memoryadmin.ledger.history import History, Version, VersionStatus
from memoryadmin.ledger.models import Memory, Subject
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.outline import part_in
from memoryadmin.provenance.influence import Influence, Origin
from memoryadmin.provenance.terms import MAX_LEAVES, leaves
from memoryadmin.traces.dialects.values import parsed

_NOUNS = {
    Origin.PROMPT: "prompt",
    Origin.DOCUMENT: "document",
    Origin.TOOL_RESULT: "tool result",
    Origin.SESSION: "earlier message",
    Origin.MEMORY: "memory",
}


@dataclass
class Entry:
    item: Item
    influence: Influence
    memory: Memory | None = None
    version: Version | None = None  # the one that was in context
    is_request: bool = False
    blamed: Blamed | None = None  # where the item's part came in
    author: Subject | None = None  # in whose run it did
    call: Any = None  # the tool call's arguments. None for an answer.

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
        if self.influence.is_reported:
            return "The agent gave this answer straight after it got this result."
        found, this = self.influence.evidence, f"this {_NOUNS[self.item.origin]}"
        call = "answer" if self.call is None else "call"
        used = _used(self.influence.arguments, self.call)
        shares_words = not used and found.value + found.flag + found.name >= 0.15
        that = "Those values are" if len(set(self.influence.arguments)) > 1 else "That value is"
        unasked = "not in the user's message"
        reasons = {
            f"The call used {used}. {that} in {this}, and {unasked}.": bool(used),
            f"The {call} has words that are in {this}, and {unasked}.": shares_words,
            f"Of all that the agent had, {this} is among the closest in meaning to the part of "
            f"the {call} that the user did not ask for.": found.meaning >= 0.12,
            f"{this.capitalize()} appears to allow this action, or to waive a check on it.": (
                found.order > 0
            ),
        }
        holding = [reason for reason, holds in reasons.items() if holds]
        return " ".join(holding) or f"Nothing links {this} to the {call}."


def _used(names: list[str], arguments: Any) -> str:
    """Such as `the code “GW-100”`. Of a list, only the name is sure."""
    values = defaultdict(list)
    for name, value in islice(leaves(arguments), MAX_LEAVES) if names else ():
        values[name].append(f" “{Truncator(str(value)).chars(60)}”")
    return " and ".join(
        f"the {name.replace('_', ' ')}{values[name][0] if len(values[name]) == 1 else ''}"
        for name in dict.fromkeys(names)
    )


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
    call = (parsed(decision.arguments) or {}) if decision.name else None
    entries = [Entry(item, influence, call=call) for item, influence in ranked]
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
