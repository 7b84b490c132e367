"""A memory's parts as a reader sees them: each with its wording, its place and its heading."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from memoryadmin_sdk.content import TEXT_KEYS
from memoryadmin_sdk.parts import (
    FIELD,
    ITEM,
    LINE,
    NAME,
    entries_of,
    is_wordy,
    key_of,
    parsed,
    parts_of,
    spelt,
)

_HEADING = re.compile(r"#+ .*|\*\*[^*]+\*\*:?|[^-*+\s].*:")


class Part(NamedTuple):
    value: Any
    form: str = ""  # empty for the whole of a memory that is no document
    path: tuple[str, ...] = ()
    field: str = ""
    number: int = 0  # its line in a text, or its place among the parts of JSON
    section: str = ""  # the heading, the outer bullet or the list that it is under
    is_markup: bool = False  # a heading, code or an empty field, which states nothing by itself

    @property
    def key(self) -> str:
        return self.form and key_of(self.path, self.value)

    @property
    def identity(self) -> tuple[tuple[str, ...], str]:
        """As telling as its key, and quicker to make."""
        return self.path, spelt(self.value)

    @property
    def line(self) -> int | None:
        return self.number if self.form == LINE and not self.path else None

    @property
    def is_prose(self) -> bool:
        """It means the same without the name of its field."""
        is_unnamed = self.form != FIELD or self.path[-1] in TEXT_KEYS
        return is_unnamed and isinstance(self.value, str) and not self.is_markup

    @property
    def text(self) -> str:
        is_named = self.field and self.form in (FIELD, ITEM) and self.path[-1] not in TEXT_KEYS
        return f"{self.field}: {spelt(self.value)}" if is_named else spelt(self.value)

    def is_apart_from(self, other: "Part") -> bool:
        """A part under another heading is about something else."""
        return bool(self.section and other.section and self.section != other.section)

    @property
    def place(self) -> str:
        if self.line:
            return f"Line {self.line:,}"
        return f"Field “{self.field}”" if self.field else "A part"


def outline(text: str) -> list[Part]:
    """In their order. A memory that is no document has one part, with no key."""
    document = parsed(text)
    if isinstance(document, str):
        return list(_lines(text)) if "\n" in text else [Part(text)]
    # langmem puts the name of a record's class beside its content.
    is_wrapped = isinstance(document, dict) and document.keys() == {"kind", "content"}
    return [
        Part(c.new, c.form, c.path, c.name, number, c.name * (c.form == ITEM), c.form == NAME)
        for number, c in enumerate(parts_of(text), 1)
        if c.new not in ("", [], {})
        and (c.form != NAME or is_wordy(c.new))
        and not (is_wrapped and c.path == ("kind",))
    ]


def part_in(text: str, key: str) -> Part | None:
    return next((part for part in outline(text) if part.key == key), None) if key else None


def _lines(text: str) -> Iterator[Part]:
    heading, outer, is_code = "", "", False
    for number, line in enumerate(entries_of(LINE, text), 1):
        if not (bare := line.strip()):
            continue
        is_fence, is_inner = bare.startswith("```"), line[0].isspace()
        is_heading = not (is_code or is_inner) and bool(_HEADING.fullmatch(bare))
        is_code ^= is_fence
        heading = bare if is_heading else heading
        outer = outer if is_inner else "" if is_heading else bare
        section = heading + outer * is_inner
        yield Part(line, LINE, (), "", number, section, is_heading or is_fence or is_code)
