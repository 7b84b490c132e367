"""Replaces secrets with a marker such as `[masked card number]`, before anything is stored."""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import re2

from memoryadmin.ledger.secret_patterns import (
    CARD,
    KEY_HINT,
    PATTERNS,
    Pattern,
    is_secret_under,
    names_another_number,
)
from memoryadmin.ledger.text import storable

MAX_KEY = 64  # only the end of a key says what its value is
LONG_TEXT = 2000
AFTER_HINT = 40  # characters within which a secret begins, and in which only a card wraps
MARKER = re.compile(r"\[masked ([a-z A-Z]{1,40})\]")
_PASSWORD = "[masked password]"
_ID_KEY = re.compile(r"(?:^|[._])(?:id|key|namespace|address|subject|tenant)$|[a-z]Id$")


def own_pattern(label: str, regex: str) -> Pattern:
    """A project's pattern. RE2 runs in linear time, so no pattern can stall ingest."""
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(regex, options)
        exact = re2.compile(f"({regex})", options)
    except re2.error as error:
        raise ValueError(f"This is not an RE2 expression: {error.args[0].decode()}") from None
    if exact.search(""):
        raise ValueError("It matches the empty text, and so would match everywhere.")
    return Pattern(label, regex, exact, lambda match: bool(match[1]))


class Masker:
    def __init__(self, own: Iterable[Pattern] = ()) -> None:
        self._own = list(own)
        self._hints = re2.Set.SearchSet()
        for hint in (*(pattern.hint for pattern in PATTERNS), KEY_HINT):
            self._hints.Add(hint)
        self._hints.Compile()

    def may_find(self, text: bytes) -> bool:
        """One pass over a span's JSON, which lets most spans skip the rest.

        A project's own pattern may be anchored, or trip over an escape, so it gets no shortcut.
        """
        return bool(self._own or self._hints.Match(text))

    def text(self, text: str, key: str = "") -> str:
        hits = self._hints.Match(text.encode(errors="replace")) or []
        if not (hits or self._own):
            return text
        if text.lstrip().startswith(("{", "[")) and (masked := self._json(text, key)) is not None:
            return masked
        text = storable(text)
        for pattern in (PATTERNS[index] for index in sorted(hits) if index < len(PATTERNS)):
            if pattern.label != CARD or not names_another_number(key):
                text = _apply(pattern, text, _near_hints(pattern, text))
        # Masking ids would make everyone whose id fits the pattern one person.
        for pattern in () if _ID_KEY.search(key) else self._own:
            text = _apply(pattern, text, [(0, len(text))])
        return text

    def value(self, value: Any, key: str = "") -> Any:
        """Mask the strings, keys and numbers of any JSON value."""
        if isinstance(value, dict):
            # What lies within {"password": {…}} is as secret as a plain password.
            outer = key if is_secret_under(key, "") else ""
            match value:
                case {"name": str(n), "value": str(v)} if v and is_secret_under(n[-MAX_KEY:], v):
                    value = value | {"value": _PASSWORD}
            return {
                self.text(name, "key"): self.value(item, outer or name[-MAX_KEY:])
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self.value(item, key) for item in value]
        if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
            return value
        text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
        if is_secret_under(key, text):
            return _PASSWORD
        masked = self.text(text, key)
        return value if masked == text else masked

    def _json(self, text: str, key: str) -> str | None:
        """Masking the parsed value sees through escapes and keeps it valid. None if not JSON."""
        try:
            parsed = json.loads(text, object_pairs_hook=_without_repeats)
            masked = self.value(parsed, key)
        except (ValueError, RecursionError):
            return None
        return text if masked == parsed else storable(json.dumps(masked, ensure_ascii=False))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("A repeated key would hide its first value, so this is masked as text.")
    return members


BUILT_IN = Masker()


def secrets_in(masked: str) -> list[str]:
    """What was masked in a text, by label."""
    return list(dict.fromkeys(MARKER.findall(masked)))


def _near_hints(pattern: Pattern, text: str) -> list[tuple[int, int]]:
    """Stretches of whole lines. An exact pattern is a hundred times slower than its hint."""
    if len(text) < LONG_TEXT or pattern.exact.flags & re.DOTALL:
        return [(0, len(text))]
    stretches: list[tuple[int, int]] = []
    for hit in _hint_of(pattern.hint).finditer(text):
        if stretches and hit.end() + AFTER_HINT <= stretches[-1][1]:
            continue
        start = text.rfind("\n", 0, hit.start()) + 1
        end = text.find("\n", hit.end() + AFTER_HINT) + 1 or len(text)
        if stretches and start <= stretches[-1][1]:
            start = stretches.pop()[0]
        stretches.append((start, end))
        if end == len(text):
            break
    return stretches


@cache
def _hint_of(hint: str) -> Any:
    return re2.compile(hint)


def _apply(pattern: Pattern, text: str, stretches: list[tuple[int, int]]) -> str:
    pieces, kept_from = [], 0
    for match in (m for stretch in stretches for m in pattern.exact.finditer(text, *stretch)):
        start, end = match.span(1)
        if start >= kept_from and pattern.confirm(match):
            pieces += [text[kept_from:start], f"[masked {pattern.label}]"]
            kept_from = end
    return "".join(pieces) + text[kept_from:]
