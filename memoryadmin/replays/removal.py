"""Takes a memory's text out of a request, and leaves every other character as it was."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from memoryadmin.decisions.quotations import MIN_CHARACTERS
from memoryadmin.ledger.mentions import LETTER
from memoryadmin.ledger.outline import Part, outline
from memoryadmin.provenance.terms import leaves
from memoryadmin.replays.chat import Request
from memoryadmin_sdk.parts import FIELD, spelt

# One character, under any number of JSON's or Python's escapes.
_ESCAPE = re.compile(
    r"\\++(?:u[dD][89abAB][0-9a-fA-F]{2}\\++u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|[nrt\"'/])?"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "": "\\"}
_BULLET = re.compile(r"^\s*(?:[-*+>]|\d+[.)])\s+")
_IS_LETTER = re.compile(f"[{LETTER}]")
_APPLICATIONS = ("system", "tool")  # the roles in which an application passes memories on


class Removal(NamedTuple):
    request: Request
    places: Counter[str]  # how often it was found in the messages of each role
    missed: list[str]  # the values that it does not have word for word


class _Wanted(NamedTuple):
    pattern: re.Pattern[str]  # its first group goes
    replacement: str = ""
    roles: tuple[str, ...] | None = None  # None for all


def parts_of(text: str, key: str) -> list[Part]:
    """The part with this key, or with no key all that the memory states."""
    return [part for part in outline(text) if (part.key == key if key else not part.is_markup)]


def without(request: Request, parts: list[Part]) -> Removal:
    request, places, missed = deepcopy(request), Counter[str](), dict[str, bool]()
    # The longest first, or “Likes tea” would cut into “Likes tea cakes”.
    for part in sorted(parts, key=lambda part: -len(spelt(part.value))):
        for name, value in leaves(part.value, part.path[-1] if part.form == FIELD else ""):
            for wanted in _spellings(name, value):
                if found := _take_out(request, wanted):
                    places += found
                    missed[spelt(value)] = False
                    break
            missed.setdefault(spelt(value), True)
    request["messages"] = [
        turn
        for turn in request["messages"]
        if turn["content"].strip() or turn["role"] == "tool" or "tool_calls" in turn
    ]
    return Removal(request, places, [value for value in missed if missed[value]])


def said_in(request: Request) -> str:
    return "\n".join(_plain(holder[key]) for _, holder, key in _texts(request))


def _spellings(name: str, value: Any) -> Iterator[_Wanted]:
    """A short value such as “yes” or 3 is sought beside its field's name, and only then alone."""
    is_text = isinstance(value, str)
    text = _plain(_BULLET.sub("", value) if is_text else spelt(value)).strip().rstrip(".")
    if not text or value in (None, [], {}):
        return
    words = r"\s+".join(map(re.escape, text.split()))
    ending = rf"(?![{LETTER}]|[.,]\d)" if _IS_LETTER.match(text[-1]) else ""
    whole = rf"({_opening(text)}{words}{ending}\.?)"
    if is_text and len(text) >= MIN_CHARACTERS:
        yield _Wanted(re.compile(whole, re.IGNORECASE))
        return
    if name:
        beside = rf"{_opening(name)}{re.escape(name)}[\"'*]* ?[:=][ \"'*]*{whole}"
        yield _Wanted(re.compile(beside, re.IGNORECASE), "" if is_text else "null")
    if is_text:
        yield _Wanted(re.compile(whole), roles=_APPLICATIONS)


def _opening(text: str) -> str:
    return f"(?<![{LETTER}])" if _IS_LETTER.match(text) else ""


def _take_out(request: Request, wanted: _Wanted) -> Counter[str]:
    places = Counter[str]()
    for role, holder, key in _texts(request):
        if wanted.roles and role not in wanted.roles:
            continue
        text = holder[key]
        if found := [match.span(1) for match in wanted.pattern.finditer(_plain(text))]:
            offsets = _offsets(text)
            for start, end in reversed(found):
                text = text[: offsets[start]] + wanted.replacement + text[offsets[end] :]
            holder[key] = text
            places[role] += len(found)
    return places


def _texts(request: Request) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each text's role, and the dict and the key that hold it."""
    for turn in request["messages"]:
        yield turn["role"], turn, "content"
        for call in turn.get("tool_calls", ()):
            yield turn["role"], call["function"], "arguments"
    for tool in request.get("tools", ()):
        if "description" in tool["function"]:
            yield "system", tool["function"], "description"


def _plain(text: str) -> str:
    """Exactly one character for each escape."""
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _unescaped(escape: re.Match[str]) -> str:
    if len(bare := escape[0].lstrip("\\")) <= 1:
        return _CONTROLS.get(bare, bare)
    return str(json.loads('"' + re.sub(r"\\+", r"\\", escape[0]) + '"'))[0]


def _offsets(text: str) -> list[int]:
    """Where each character of its plain form starts, and then its end."""
    offsets, at = list[int](), 0
    for escape in _ESCAPE.finditer(text):
        offsets += range(at, escape.start() + 1)
        at = escape.end()
    return [*offsets, *range(at, len(text) + 1)]
