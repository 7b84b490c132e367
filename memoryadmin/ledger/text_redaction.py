"""Blanks a document's erased parts wherever other text quotes them, escaped or cut short."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from memoryadmin.ledger.mentions import LETTER
from memoryadmin_sdk.parts import common_length

MARK = "[erased]"
DISTINCTIVE = 12  # characters. A shorter value, such as "Oslo", goes only where it stands alone.
MIN_DIGITS = 5
MIN_QUOTED = 30  # bytes of a document's parts, which a text does not have by chance

# One character, under any number of JSON's escapes.
_ESCAPED = r"\\+u[dD][89abAB][0-9a-fA-F]{2}\\+u[0-9a-fA-F]{4}|\\+u[0-9a-fA-F]{4}|\\+."
_ESCAPE, _CHARACTER = re.compile(_ESCAPED, re.S), re.compile(f"{_ESCAPED}|.", re.S)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_DECORATION = "-*#>\"'\\ \t\r\n"
_OPENING = re.compile(r"(?:\A|[\"'\n\t→…\]]|: )[-*#> ]*\Z")
_CLOSING = re.compile(r" *(?:\Z|[\"'\r\n…]|\[…|\.\.\.)")
_IN_A_WORD = re.compile(f"[{LETTER}]{{2}}")

_Range = tuple[int, int]


class TextRedaction:
    """`kept` are other people's parts, which stay even if they contain an erased one."""

    def __init__(self, erased: Iterable[Any], kept: Iterable[Any]) -> None:
        self._erased, self._kept = set(_texts(erased)), set(_texts(kept))

    def quotes_the_document(self, text: str) -> bool:
        plain = _plain(text)
        if not any(len(value.encode()) >= DISTINCTIVE and value in plain for value in self._erased):
            return False
        return sum(len(v.encode()) for v in self._erased | self._kept if v in plain) >= MIN_QUOTED

    def value(self, value: Any) -> Any:
        """Every string in a JSON value. The names of its fields stay."""
        if isinstance(value, dict):
            return {name: self.value(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        plain = _plain(text)
        if not (found := sorted(each for v in self._erased for each in _quotations(v, plain))):
            return text
        kept = [m.span() for v in self._kept if v in plain for m in _occurrences(v, plain)]
        offsets = [*(m.start() for m in _CHARACTER.finditer(text)), len(text)]
        pieces, done = [], 0
        for start, end in found:
            if end > done and not any(a <= start and end <= b for a, b in kept):
                if start >= done:
                    mark = "null" if plain[start:end].isdigit() else MARK  # JSON stays valid
                    pieces += [text[offsets[done] : offsets[start]], mark]
                done = end
        return "".join(pieces) + text[offsets[done] :]


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict | list):
            yield from _texts(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str):
            lines = (_plain(line).strip(_DECORATION) for line in value.split("\n"))
            yield from filter(None, lines)
        elif isinstance(value, int) and len(str(abs(value))) >= MIN_DIGITS:
            yield str(abs(value))


def _quotations(value: str, text: str) -> Iterator[_Range]:
    is_distinctive = len(value.encode()) >= DISTINCTIVE
    if len(value) < DISTINCTIVE:
        is_plain = is_distinctive or (value.isdigit() and len(value) >= MIN_DIGITS)
        for start, end in (match.span() for match in _occurrences(value, text)):
            if _is_whole(text, start, end) if is_plain else _stands_alone(text, start, end):
                yield start, end
        return
    for match in _occurrences(value[:DISTINCTIVE], text):
        start = match.start()
        end = start + common_length(value, text[start : start + len(value)])
        if end - start == len(value) or _CLOSING.match(text, end):
            yield start, end
    for match in _occurrences(value[-DISTINCTIVE:], text):
        end = match.end()
        start = end - common_length(value[::-1], text[max(0, end - len(value)) : end][::-1])
        if _OPENING.search(text, max(0, start - 8), start):
            yield start, end
    if len(middle := text.strip("… ")) >= DISTINCTIVE and middle in value:
        yield 0, len(text)


def _occurrences(value: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(re.escape(value), text) if value in text else iter(())


def _is_whole(text: str, start: int, end: int) -> bool:
    return not any(at and _IN_A_WORD.match(text, at - 1) for at in (start, end))


def _stands_alone(text: str, start: int, end: int) -> bool:
    return bool(_OPENING.search(text, max(0, start - 8), start) and _CLOSING.match(text, end))


def _plain(text: str) -> str:
    """Exactly one character for each match of `_CHARACTER`."""
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _unescaped(escape: re.Match[str]) -> str:
    if len(bare := escape[0].lstrip("\\")) <= 1:
        return _CONTROLS.get(bare, escape[0][-1])
    return str(json.loads('"' + re.sub(r"\\+", r"\\", escape[0]) + '"'))[0]
