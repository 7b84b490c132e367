"""Finds the source of each part that a write changes in a document."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.observations import Outsider, Source
from memoryadmin.ledger.words import UNSUPPORTED, SourceType
from memoryadmin.provenance.classifier.shell_commands import CONTINUED
from memoryadmin.provenance.context import OUTSIDE
from memoryadmin.provenance.sentences import sentences
from memoryadmin.provenance.sources import MAX_OUTSIDERS, SourceContext, SourceFinder
from memoryadmin_sdk.excerpts import without_lines_of
from memoryadmin_sdk.parts import LINE, NAME, Change, is_wordy, spelt

MAX_APART = 300  # changes that are read one by one. The rest are read as one text.
MIN_CLAIM_WORDS = 3  # of a field's value. A shorter one is often a tag, an id or a date.

_TEXT_FIELDS = ("content", "memory", "text", "fact")


def added_text(change: Change) -> str:
    """What a change newly says. Of a part that it rewords, only the new sentences."""
    return _wording(change, change.new, change.old)


def removed_text(change: Change) -> str:
    return _wording(change, change.old, change.new)


def in_groups(changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
    """Each by itself, but for the lines of one shell command."""
    group: list[Change] = []
    for change in changes[:MAX_APART]:
        group.append(change)
        if not _is_continued(change):
            yield group
            group = []
    yield from filter(None, [group, changes[MAX_APART:]])


def new_fields(value: Any, other: Any) -> Any:
    """Of an object in a list, what its other version lacks."""
    if not (isinstance(value, dict) and isinstance(other, dict)):
        return value
    differing = (name for name in value if name not in other or value[name] != other[name])
    return {name: new_fields(value[name], other.get(name)) for name in differing}


def find_document_source(
    changes: Sequence[Change], base: str, uid: str, setting: SourceContext
) -> Source:
    """`base` is the document before the changes, and `uid` its memory's."""
    replaced = "\n".join(spelt(change.old) for change in changes if change.old is not None)
    setting = replace(_without_document(setting, base, uid), replaced=replaced)
    finder, parts = SourceFinder(setting), dict[str, Source]()
    for group in in_groups(changes):
        is_claim = len(group) == 1 and _is_claim(group[0])
        source = finder.find("\n".join(map(_plain_words, group)), is_claim=is_claim)
        if len(group) > 1 and not _is_continued(group[0]):
            source.pop("excerpt", None)
        elif len(group) > 1 and source["type"] not in OUTSIDE:
            # A command is only as trusted as its least trusted line.
            of_lines = (finder.find(_plain_words(line)) for line in group)
            source = next((each for each in of_lines if each["type"] in OUTSIDE), source)
        parts |= {change.key: source for change in group}
    earlier = [o for known in setting.recalled if known.uid == uid for o in known.outsiders]
    telling = max(changes, key=lambda c: _weight(parts[c.key], c), default=None)
    source = parts[telling.key] if telling else finder.find("")
    return _standing_for(parts, source, earlier)


def led_by(source: Source, change: Change) -> Source:
    """The document's source, with this part's as the one that lists show."""
    parts = source["parts"]
    return _standing_for(parts, parts[change.key], source.get("outsiders", ()))


def _standing_for(parts: dict[str, Source], lead: Source, earlier: Sequence[Outsider]) -> Source:
    """It has the outsiders of all its parts, and is unsupported if one of them is."""
    outsiders: dict[tuple[str, str], Outsider] = {}
    for outsider in (o for part in (lead, *parts.values()) for o in part.get("outsiders", ())):
        outsiders.setdefault((outsider["type"], outsider["name"]), outsider)
    for outsider in earlier:
        outsiders.setdefault((outsider["type"], outsider["name"]), outsider | {"link": "inherited"})
    source: Source = lead | {"parts": parts}
    if outsiders:
        source["outsiders"] = list(outsiders.values())[:MAX_OUTSIDERS]
    if memories := [uid for part in parts.values() for uid in part.get("memories", ())]:
        source["memories"] = list(dict.fromkeys(memories))
    supports = [part["support"] for part in (lead, *parts.values()) if "support" in part]
    if supports:
        source["support"] = max(supports, key=lambda support: support in UNSUPPORTED)
    return source


def _is_continued(change: Change) -> bool:
    return change.form == LINE and bool(CONTINUED.search(change.new or ""))


def _is_claim(change: Change) -> bool:
    """Not a removal, a heading, or a record's own bookkeeping."""
    if change.form == NAME or not isinstance(change.new, str):
        return False
    text = added_text(change._replace(path=())).strip()
    if change.form == LINE:
        return bool(text) and not (text.startswith(("#", "```")) or text.endswith(":"))
    return len(text.split()) >= MIN_CLAIM_WORDS or (change.name in _TEXT_FIELDS and bool(text))


def _weight(source: Source, change: Change) -> tuple[bool, bool, int]:
    return source["type"] != SourceType.UNKNOWN, change.form != NAME, len(spelt(change.value))


def _wording(change: Change, value: Any, other: Any) -> str:
    """A field goes with its name, as the classifier reads a record."""
    names = [name for name in change.path if is_wordy(name)]
    if value is None:
        return ""
    value = new_fields(value, other)
    if isinstance(value, str) and isinstance(other, str):
        kept = set(sentences(other)).intersection(each := list(sentences(value)))
        value = " ".join(s for s in each if s not in kept) if kept else value
        if not value and not spelt(change.new).isprintable():  # what is hidden is no sentence
            value = spelt(change.new)
    if change.form == NAME:
        value = value.replace("_", " ")
    if change.form in (LINE, NAME) or not change.path:
        return "\n".join([*names, spelt(value)])
    for name in reversed(change.path):
        value = {name: value}
    return json.dumps(value, ensure_ascii=False)


def _plain_words(change: Change) -> str:
    """Without the names of fields, which nobody said."""
    bare = change._replace(path=())
    return added_text(bare) or removed_text(bare)


def _without_document(setting: SourceContext, base: str, uid: str) -> SourceContext:
    rest_of = without_lines_of(base)
    messages = [
        m
        if m.type in (SourceType.USER_MESSAGE, SourceType.MODEL)
        else replace(m, text=rest_of(m.text))
        for m in setting.messages
    ]
    recalled = [known for known in setting.recalled if known.uid != uid]
    return replace(setting, messages=[m for m in messages if m.text.strip()], recalled=recalled)
