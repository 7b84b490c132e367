"""A document's parts, and how two versions differ in them. The server uses the same functions.

A part is a field of a JSON object, an item of a list, or a line of text that is not blank.
"""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

FIELD, ITEM, LINE = "field", "item", "line"
NAME = "name"  # of a new field that is null, since a name can be a sentence too
ANCHORS = 3
MAX_DEPTH = 50
MAX_COMPARED = 2500  # pairs of a removed and an added line, to find which became which
BOM = "\ufeff"

_HEADING = re.compile(r"#{1,6} ")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Change(NamedTuple):
    """To one part. None stands for a part that is absent or null."""

    path: tuple[str, ...]  # the fields that lead to it
    form: str
    old: Any
    new: Any
    is_null: bool = False  # the field stays, as null, where it has no value
    lacking: int = 0  # if one side has not even its container, the length of the path to that
    # For an item or a line:
    before: Sequence[str] = ()  # the `places` of those that follow it
    copies: Sequence[int] = (0, 1)  # how many equal ones remain of the old, and exist of the new
    gaps: Sequence[bool] = (False, False)  # whether a blank line is above it, and below it
    section: str = ""  # the `place` of the heading that a new line is under

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Change":
        """From what `_asdict` gave."""
        return cls(**fields)._replace(path=tuple(fields["path"]))

    @property
    def value(self) -> Any:
        return self.old if self.new is None else self.new

    @property
    def key(self) -> str:
        """The same in every version that has this part."""
        return key_of(self.path, self.value)

    @property
    def name(self) -> str:
        """Its field, without the `content` in which many stores wrap a whole record."""
        return ".".join(self.path[1:] if self.path[1:] and self.path[0] == "content" else self.path)

    @property
    def shown(self) -> str:
        is_named = self.name and self.form in (FIELD, ITEM)
        return f"{self.name}: {spelt(self.value)}" if is_named else spelt(self.value)

    def is_made_in(self, keys: Container[str]) -> bool:
        """Whether a document whose parts have these keys shows this change."""
        return (self.key in keys) == (self.new is not None)

    def inverse(self) -> "Change":
        copies = self.copies[1] - 1, self.copies[0] + 1
        return self._replace(old=self.new, new=self.old, copies=copies)


def is_wordy(name: str) -> bool:
    """Whether a field's name could say something by itself."""
    return len(name) > 20 or " " in name or name.count("_") > 1


def spelt(value: Any) -> str:
    return value if isinstance(value, str) else _canonical(value)


def key_of(path: Sequence[str], value: Any) -> str:
    text = _canonical([path, value]).encode(errors="replace")
    return hashlib.blake2b(text, digest_size=6).hexdigest()


def parsed(text: str) -> Any:
    """The JSON object or list that the text is, or else the text."""
    if text.removeprefix(BOM).lstrip()[:1] not in ("{", "["):
        return text
    try:
        value = json.loads(text.removeprefix(BOM), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return text
    return value if _is_portable(value, MAX_DEPTH) else text


def is_document(text: str) -> bool:
    return "\n" in text or not isinstance(parsed(text), str)


def parts_of(text: str) -> list[Change]:
    """In their order, each as the change that would add it to nothing."""
    return changes_between(None, text) or []


def changes_between(old: str | None, new: str) -> list[Change] | None:
    """None unless they are versions of one document. A part that only moved has not changed."""
    before, after = parsed(old) if old else None, parsed(new)
    if old and type(before) is not type(after):
        if not _share_a_line(old, new) or not (isinstance(before, str) or _is_json_lines(new)):
            return None
        before, after = old, new  # as when a JSON Lines file gets its second line
    if isinstance(after, str) and "\n" not in after and "\n" not in (before or ""):
        return None
    changes = _changes((), before, after, False)
    return [change._replace(lacking=0) for change in changes] if before is None else [*changes]


def entries_of(form: str, container: Any) -> list[Any]:
    """A list's items, or a text's lines without their ends."""
    if form == ITEM:
        return list(container or ())
    text = (container or "").removeprefix(BOM).replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def headings_in(lines: Sequence[str]) -> list[int]:
    """Where the Markdown headings are. A comment in a code block is none."""
    found, is_code = [], False
    for at, line in enumerate(lines):
        is_code ^= line.lstrip().startswith("```")
        found += [at] if not is_code and _HEADING.match(line) else []
    return found


def is_blank(entry: Any) -> bool:
    return entry is None or (isinstance(entry, str) and not entry.strip())


def is_layout(entry: Any) -> bool:
    """A line that many blocks have alike, such as a code fence."""
    return isinstance(entry, str) and bool(re.fullmatch(r"\s*```.*|\W*", entry))


def identities(form: str, entries: Sequence[Any]) -> list[str]:
    return list(entries) if form == LINE else [_canonical(entry) for entry in entries]


def place_of(identity: str, number: int) -> str:
    """Names the first, second… of a document's equal entries, without quoting it."""
    return f"{key_of((), identity)}.{number}"


def _share_a_line(one: str, other: str) -> bool:
    shared = set(entries_of(LINE, one)).intersection(entries_of(LINE, other))
    return any(not is_layout(line) for line in shared)


def _is_json_lines(text: str) -> bool:
    lines = (line for line in entries_of(LINE, text) if not is_blank(line))
    return not any(isinstance(parsed(line), str) for line in lines)


def _changes(path: tuple[str, ...], old: Any, new: Any, is_null: bool) -> Iterator[Change]:
    kinds, inner = {type(side) for side in (old, new) if side is not None}, None
    if kinds == {dict}:
        inner = _among_fields(path, old or {}, new or {})
    elif kinds == {list}:
        inner = _among_entries(path, ITEM, old, new)
    elif kinds == {str} and ("\n" in (old or "") or "\n" in (new or "")):
        inner = _among_entries(path, LINE, old, new)

    if inner and not (path and None in (old, new)):
        yield from inner
    elif within := list(inner or ()):
        yield from (change._replace(lacking=len(path), is_null=is_null) for change in within)
    elif _canonical(old) != _canonical(new):
        yield Change(path, FIELD, old, new, is_null)


def _among_fields(
    path: tuple[str, ...], old: dict[str, Any], new: dict[str, Any]
) -> Iterator[Change]:
    for name in new | old:
        if name not in old and new[name] is None:
            yield Change(path, NAME, None, name)
        yield from _changes(
            (*path, name), old.get(name), new.get(name), name in old and name in new
        )


def _among_entries(path: tuple[str, ...], form: str, old: Any, new: Any) -> Iterator[Change]:
    was, now = entries_of(form, old), entries_of(form, new)
    old_ids, new_ids = identities(form, was), identities(form, now)
    start = common_length(old_ids, new_ids)
    tail = common_length(old_ids[start:][::-1], new_ids[start:][::-1])
    removed = _hunks(was, old_ids, range(start, len(was) - tail), new_ids[start : len(now) - tail])
    added = _hunks(now, new_ids, range(start, len(now) - tail), old_ids[start : len(was) - tail])
    if not (removed or added):
        return
    left, made = Counter(old_ids), Counter(old_ids)
    fresh = {to for some in added.values() for to in some}
    headings = headings_in(now) if form == LINE and fresh else []
    under = {to: headings[n - 1] for to in fresh if (n := bisect_right(headings, to))}
    under = {to: heading for to, heading in under.items() if heading != to}
    # Where this change is merged, another block's fence or line would pass for one of its own.
    in_blocks = {to for to in fresh if is_layout(now[to]) or under.get(to) in fresh}
    marks = [at for at in range(start, len(now)) if at not in in_blocks and not is_blank(now[at])]
    numbers = numbered(new_ids) if marks or under else []
    position = {new_ids[at]: at for at in reversed(range(start, len(now) - tail))}
    for hunk in added | removed:
        end = len(now) - tail if hunk is None else position[hunk]
        for at, to in _paired(removed.get(hunk, []), added.get(hunk, []), old_ids, new_ids):
            left.subtract([] if at is None else [old_ids[at]])
            made.update([] if to is None else [new_ids[to]])
            after = bisect_left(marks, end if to is None else to + 1)
            entries, index = (was, at or 0) if to is None else (now, to)
            heading = under.get(index) if at is None else None
            yield Change(
                path,
                form,
                None if at is None else was[at],
                None if to is None else now[to],
                before=[place_of(new_ids[n], numbers[n]) for n in marks[after : after + ANCHORS]],
                copies=(
                    0 if at is None else left[old_ids[at]],
                    1 if to is None else made[new_ids[to]],
                ),
                gaps=(_is_gap(entries, index - 1), _is_gap(entries, index + 1)),
                section="" if heading is None else place_of(new_ids[heading], numbers[heading]),
            )


def common_length(one: Sequence[str], other: Sequence[str]) -> int:
    """How many entries they begin with alike."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _hunks(
    entries: Sequence[Any], ids: Sequence[str], among: range, others: Sequence[str]
) -> dict[str | None, list[int]]:
    """Where the entries are that the other version lacks, by the next entry that both have."""
    spare, hunks, run = Counter(others), defaultdict[str | None, list[int]](list), list[int]()
    for at in (at for at in among if not is_blank(entries[at])):
        spare[ids[at]] -= 1
        if spare[ids[at]] < 0:
            run.append(at)
        elif run:
            hunks[ids[at]] += run
            run = []
    return dict(hunks) | ({None: run} if run else {})


def _paired(
    removed: list[int], added: list[int], old: Sequence[str], new: Sequence[str]
) -> list[tuple[int | None, int | None]]:
    """Each removed entry with the added one that took its place, if any did."""
    in_turn = list(zip_longest(removed, added))
    if not 1 < len(removed) * len(added) <= MAX_COMPARED:
        return in_turn
    was, now = (
        {at: words_in(ids[at]) for at in some} for ids, some in ((old, removed), (new, added))
    )
    likeness = {(a, b): len(was[a] & now[b]) / len(was[a] | now[b]) for a in was for b in now}
    became: dict[int, int] = {}
    facing = set(in_turn)
    for at, to in sorted(likeness, key=lambda pair: (-likeness[pair], pair not in facing)):
        if likeness[at, to] >= 0.3 and to not in became and at not in became.values():
            became[to] = at
    if len(removed) == len(added) and facing.issuperset((at, to) for to, at in became.items()):
        return in_turn
    gone = [(at, None) for at in removed if at not in became.values()]
    return [*gone, *((became.get(to), to) for to in added)]


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold())) or {text}


def numbered(ids: Sequence[str]) -> list[int]:
    """For each entry, how many equal ones precede it."""
    seen: dict[str, int] = {}
    numbers = []
    for identity in ids:
        seen[identity] = number = seen.get(identity, -1) + 1
        numbers.append(number)
    return numbers


def _is_gap(entries: Sequence[Any], at: int) -> bool:
    return 0 <= at < len(entries) and is_blank(entries[at])


def _canonical(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _is_portable(value: Any, depth: int) -> bool:
    """Whether every database and JSON library would return it as it is."""
    if isinstance(value, dict | list):
        inner = [*value, *value.values()] if isinstance(value, dict) else value
        return depth > 0 and all(_is_portable(item, depth - 1) for item in inner)
    if isinstance(value, str):
        return not _UNSTORABLE.search(value)
    return value is None or abs(value) < 2**63


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("A repeated name would hide its first value, so this is read as text.")
    return members
