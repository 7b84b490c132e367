"""Applies changes to a document as it now stands. Applying them again changes nothing."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import mode
from typing import Any, NamedTuple

from memoryadmin_sdk.content import reads_as
from memoryadmin_sdk.parts import (
    BOM,
    FIELD,
    ITEM,
    LINE,
    MAX_COMPARED,
    NAME,
    Change,
    entries_of,
    headings_in,
    identities,
    is_blank,
    is_layout,
    key_of,
    numbered,
    parsed,
    parts_of,
    place_of,
    spelt,
    words_in,
)

ALIKE = 0.7  # of the words of two entries, the share that both have

_MASK = "[masked "
_CONTAINERS = {ITEM: list, LINE: str}


class Merged(NamedTuple):
    text: str
    clashes: list[Change]  # their parts have become something else, and were left alone


def merge(text: str, changes: Iterable[Change], *, overwrite: bool = False) -> Merged:
    """With `overwrite`, a change wins over whatever its part has become."""
    changes = list(changes)
    document = text if _takes_lines(text, changes) else parsed(text)
    top, clashes = {"": document if text else None}, list[Change]()
    for (path, form), group in groupby(changes, lambda change: (["", *change.path], change.form)):
        some = list(group)
        is_masked = any(_MASK in name for name in path)
        if is_masked or (holder := _holder(top, [*path, ""] if form == NAME else path)) is None:
            clashes += some
        elif form == NAME:
            _set_names(holder, some)
        elif form == FIELD:
            clashes += [c for c in some if not _set_field(holder, path[-1], c, overwrite)]
        elif isinstance(holder.get(path[-1]), _CONTAINERS[form] | None):
            entries = _Entries(form, holder.get(path[-1]), is_whole=len(path) == 1)
            clashes += entries.take_all(some, overwrite)
            holder[path[-1]] = entries.joined()
        else:
            clashes += some
    emptied = (change for change in changes if change.lacking and change.new is None)
    for outer, is_null in {(c.path[: c.lacking], c.is_null) for c in emptied}:
        if (holder := _holder(top, ["", *outer])) and _is_empty(holder.get(outer[-1])):
            _set_field(holder, outer[-1], Change(outer, FIELD, None, None, is_null), overwrite=True)
    return Merged(_written_like(text, top.get("")), clashes)


def undo(text: str, changes: Sequence[Change]) -> str:
    """The document that has these changes, as it would be without them."""
    return merge(text, [change.inverse() for change in reversed(changes)], overwrite=True).text


def rewordings(base: str, text: str, changes: Sequence[Change]) -> dict[str, Any]:
    """What the entries that are to be removed have become since `base`, by their changes' keys.

    A merge would take such an entry for one that is gone already.
    """
    removals = [c for c in changes if c.new is None and c.form in _CONTAINERS]
    now = {part.key: part for part in parts_of(text)} if removals else {}
    lost = [c for c in removals if c.key not in now and _MASK not in spelt(c.old)]
    known = {c.key for c in (*parts_of(base), *changes)} if lost else now
    new = [(part, words_in(spelt(part.new))) for key, part in now.items() if key not in known]
    found = {}
    for change in lost[: 1 + 100 * MAX_COMPARED // len(new)] if new else ():
        words = words_in(spelt(change.old))
        alike = (p.new for p, theirs in new if p.path == change.path and are_alike(words, theirs))
        if not is_layout(change.old) and (became := next(alike, None)) is not None:
            found[change.key] = became
    return found


def are_alike(words: set[str], others: set[str]) -> bool:
    return len(words & others) >= ALIKE * len(words | others)


def _takes_lines(text: str, changes: Sequence[Change]) -> bool:
    """A JSON Lines file with one line reads as an object, and yet another line can be added."""
    lines = (change for change in changes if (change.path, change.form) == ((), LINE))
    return (
        any(not isinstance(parsed(line.value), str) for line in lines) and "\n" not in text.strip()
    )


def _holder(top: dict[str, Any], path: Sequence[str]) -> dict[str, Any] | None:
    """The object that has the path's last field. None if something else is in its way."""
    holder = top
    for name in path[:-1]:
        if holder.get(name) is None:
            holder[name] = {}
        if not isinstance(holder := holder[name], dict):
            return None
    return holder


def _is_empty(value: Any) -> bool:
    return (
        all(map(_is_empty, value.values())) if isinstance(value, dict) else value in (None, "", [])
    )


def _set_names(holder: dict[str, Any], changes: list[Change]) -> None:
    for change in changes:
        if change.new is not None:
            holder.setdefault(change.new, None)
        elif holder.get(change.old) is None:
            holder.pop(change.old, None)


def _set_field(holder: dict[str, Any], name: str, change: Change, overwrite: bool) -> bool:
    current = holder.get(name)
    if not (overwrite or _is_shown_as(current, change.old) or _is_shown_as(current, change.new)):
        return False
    if change.new is None and not change.is_null:
        holder.pop(name, None)
    elif change.new is None or not _is_shown_as(current, change.new):
        holder[name] = change.new
    return True


def _is_shown_as(value: Any, shown: Any) -> bool:
    """The server knows a part only with its secrets masked."""
    if value is None or shown is None or _MASK not in spelt(shown):
        return json.dumps(value, sort_keys=True) == json.dumps(shown, sort_keys=True)
    return reads_as(spelt(value), spelt(shown))


class _Entries:
    """A list or a text, while it is changed. No change moves an entry, so each is quick."""

    def __init__(self, form: str, container: Any, *, is_whole: bool) -> None:
        self._form, self._container, self._is_whole = form, container, is_whole
        self._entries = entries_of(form, container)
        self._originals = list(self._entries)
        ids = identities(form, self._entries)
        self._counts, self._at = Counter(ids), dict[str, list[int]]()
        for at, identity in enumerate(ids):
            self._at.setdefault(identity, []).append(at)
        self._places = dict(zip(map(place_of, ids, numbered(ids)), range(len(ids)), strict=True))
        self._headings = headings_in(self._entries) if form == LINE else []
        self._removed: set[int] = set()
        self._added: dict[int, list[Change]] = {}  # by the entry that they precede

    def take_all(self, changes: list[Change], overwrite: bool) -> list[Change]:
        """Returns the clashes. A new block gets all its lines, though others have the same."""
        new = [c.new for c in changes if self._lacks(c) and not is_layout(c.new)]
        headings = {key_of((), line) for line in new} if self._form == LINE else set()

        def is_wanted(change: Change) -> bool:
            is_in_block = is_layout(change.new) or change.section.partition(".")[0] in headings
            return self._lacks(change) or (bool(new) and is_in_block)

        return [c for c in changes if not self._take(c, is_wanted(c), overwrite)]

    def _lacks(self, change: Change) -> bool:
        return (
            change.new is not None and self._counts[self._identity(change.new)] < change.copies[1]
        )

    def _anchor(self, change: Change) -> int:
        """The entry that it precedes. A line stays under its heading, whatever was added since."""
        anchors = (self._places[place] for place in change.before if place in self._places)
        anchor, heading = next(anchors, len(self._entries)), self._places.get(change.section)
        if heading is None:
            return anchor
        following = bisect_right(self._headings, heading)
        end = [*self._headings[following : following + 1], len(self._entries)][0]
        if heading < anchor <= end:
            return anchor
        return 1 + next(at for at in range(end - 1, -1, -1) if not is_blank(self._entries[at]))

    def _take(self, change: Change, is_wanted: bool, overwrite: bool) -> bool:
        anchor = self._anchor(change)
        if (at := self._find(change, anchor)) is not None:
            self._counts[self._identity(self._entries[at])] -= 1
            self._entries[at] = change.new
            self._removed |= set() if is_wanted else {at}
        elif is_wanted and change.old is not None and not overwrite:
            return False
        elif is_wanted:
            self._added.setdefault(anchor, []).append(change)
        self._counts[self._identity(change.new)] += is_wanted
        return True

    def joined(self) -> Any:
        entries: list[Any] = []
        for at in range(len(self._entries) + 1):
            if at in self._added:
                self._insert(entries, self._added[at], is_last=at == len(self._entries))
            if at < len(self._entries) and at not in self._removed:
                entries.append(self._entries[at])
        if self._form == ITEM:
            return entries
        text = self._container or ""
        ends = re.findall(r"\r?\n", text) or ["\n"]
        own, usual = dict(zip(self._originals, ends, strict=False)), mode(ends)
        joined = "".join(line + own.get(line, usual) for line in entries)
        is_ended = text.endswith("\n") or (self._is_whole and not text)
        joined = joined if is_ended else re.sub(r"\r?\n\Z", "", joined)
        return BOM * text.startswith(BOM) + joined

    def _insert(self, entries: list[Any], added: list[Change], *, is_last: bool) -> None:
        """A line that ended a paragraph goes above the blank lines, not under them."""
        below: list[str] = []
        while self._form == LINE and added[-1].gaps[1] and entries and is_blank(entries[-1]):
            below.append(entries.pop())
        for change in added:
            if self._form == LINE and change.gaps[0] and entries and not is_blank(entries[-1]):
                entries.append("")
            entries.append(change.new)
        entries += below or [""] * (self._form == LINE and added[-1].gaps[1] and not is_last)

    def _find(self, change: Change, anchor: int) -> int | None:
        """Its old entry, unless that is gone. Of equal ones, the nearest to where it was."""
        if change.old is None:
            return None
        old = self._identity(change.old)
        if old not in self._at and _MASK in old:
            alike = [each for each in self._at if reads_as(each, old)]
            old = alike[0] if len(alike) == 1 else old
        if self._counts[old] <= change.copies[0] or not self._at.get(old):
            return None
        return self._at[old].pop(max(0, bisect_left(self._at[old], anchor) - 1))

    def _identity(self, entry: Any) -> str:
        return identities(self._form, [entry])[0]


def _written_like(original: str, document: Any) -> str:
    """A JSON file keeps its order of fields, its indentation and its line ends."""
    if document is None or isinstance(document, str):
        return document or ""
    is_sorted = not original or original == spelt(parsed(original))
    indent = re.search(r"\n([ \t]+)", original)
    text = json.dumps(
        document, ensure_ascii=False, sort_keys=is_sorted, indent=indent and indent[1]
    )
    text = text.replace("\n", "\r\n") if "\r\n" in original else text
    return BOM * original.startswith(BOM) + text + original[len(original.rstrip()) :]
