"""Replaces secrets with a marker such as `[masked card number]`, before anything is stored."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import re2

MARKER = re.compile(r"\[masked ([a-z A-Z]{1,40})\]")


@dataclass(frozen=True)
class Pattern:
    """`hint` is cheap and errs towards yes. `exact` runs after it, and its group 1 is masked."""

    label: str
    hint: str
    exact: re.Pattern[str]
    confirm: Callable[[re.Match[str]], bool] = lambda match: True


# Not `\b`: in escaped text a key can follow the "n" of "\n".
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"


def _token(label: str, shape: str) -> Pattern:
    return Pattern(label, shape, re.compile(f"{_START}({shape})"))


_CARD_ISSUERS = re.compile(
    r"4\d{12}(\d{3}|\d{6})?|(5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}"
    r"|(6011|6[245]\d\d|35\d\d)\d{12}(\d{3})?"
)
_NAMES_ANOTHER_NUMBER = re.compile(
    r"(order|invoice|tracking|ticket|serial|shipment|reference|imei|\bid|_id)"
    r"(\W{1,3}(number|no|nr|id|is))?\W{0,5}$",
    re.IGNORECASE,
)


def _is_card(match: re.Match[str]) -> bool:
    digits = re.sub(r"\D", "", match[1])
    if not _CARD_ISSUERS.fullmatch(digits):
        return False
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    if (sum(doubled) + sum(map(int, digits[::-2]))) % 10:
        return False
    # One number in ten passes the checksum, so believe a label that says it is something else.
    before = match.string[max(0, match.start() - 30) : match.start()]
    return "card" in before.lower() or not _NAMES_ANOTHER_NUMBER.search(before)


_GAP = "[ .\\-\u00a0\u202f]"
_CARD_HINT = r"[2-6]\d{3}(?:\D{0,7}\d{2,6}){2}\D{0,7}\d{4}"
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|wort)|pwd|contraseña|mot de passe"
    r"|secret(?:[_-]?(?:access[_-]?)?key)?"
    r"|api[_ -]?key|private[_-]?key|(?:access|refresh|auth|session)[_-]?token)"
)
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|authorization|cookie)$", re.IGNORECASE)


def _card(shape: str) -> Pattern:
    # Not part of a longer number, a decimal fraction or a UUID.
    # A lookahead, so that a number just before the card does not use up its first group.
    exact = rf"(?<!\d)(?<!\d\.)(?<![0-9a-f]{{4}}-)(?=({shape})(?!\d|\.\d|-[0-9a-f]{{4}}))"
    return Pattern("card number", _CARD_HINT, re.compile(exact), _is_card)


PATTERNS = [
    Pattern(
        "private key",
        "PRIVATE KEY",
        re.compile(
            r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z))", re.S
        ),
    ),
    _token("API key", r"sk-[A-Za-z0-9_-]{20,}"),
    _token("API key", r"(?:[sr]k_(?:live|test)|whsec|gsk|hf|npm|lsv2_[a-z]{2})_[A-Za-z0-9_]{16,}"),
    _token("API key", r"(?:AKIA|ASIA)[0-9A-Z]{16}"),
    _token("API key", r"AIza[0-9A-Za-z_-]{35}"),
    _token("API key", r"ma_(?:agent|privacy|admin)_[A-Za-z0-9_-]{40,}"),
    _token("token", r"(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|ya29\.)[A-Za-z0-9_-]{16,}"),
    _token("token", r"eyJ[A-Za-z0-9_-]{8,200}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*"),
    Pattern(
        "token",
        r"(?i)bearer |authorization",
        re.compile(
            r"(?i)(?:bearer|authorization\W{1,6}basic) ((?=[a-z_-]{0,60}[0-9=.])[\w.~+/=-]{16,})"
        ),
    ),
    Pattern(
        "password",
        r"://[^\s:/@]*:[^\s/]+@",
        re.compile(r"://[^\s:/@]{0,200}:([^\s/\"]{1,200})@"),
    ),
    Pattern(
        "password",
        f"(?i){_SECRET_NAME}|accountkey",
        re.compile(
            rf"(?i)(?:{_SECRET_NAME}|accountkey)\\*[\"']? ?(?:[:=]| is:?| es| ist| est) ?\\*[\"']?"
            r"(?!\[masked )([^\s\"'\\;&,]{4,200})"
        ),
        # "Password: required" and "my password is wrong" give nothing away.
        lambda match: "=" in match[0] or not match[1].rstrip(".!?").isalpha(),
    ),
    _card(r"\d{13,19}"),
    _card(rf"\d{{4}}(?:{_GAP}{{1,3}}\d{{4}}){{3}}"),
    _card(rf"\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"),
]


def _compile_hints() -> Any:
    hints = re2.Set.SearchSet()
    for pattern in PATTERNS:
        hints.Add(pattern.hint)
    hints.Add("(?i)cookie")
    hints.Compile()
    return hints


_HINTS = _compile_hints()


def may_hold_secret(text: str | bytes) -> bool:
    """One pass over a whole span, which lets most spans skip the rest of this module."""
    return bool(_HINTS.Match(text))


def mask_text(text: str) -> str:
    hits = _HINTS.Match(text)
    if not hits:
        return text
    if text.lstrip().startswith(("{", "[")) and (masked := _mask_json(text)) is not None:
        return masked
    for index in sorted(hits):
        if index < len(PATTERNS):
            text = _apply(PATTERNS[index], text)
    return text


def mask_value(value: Any, key: str = "") -> Any:
    """Mask the strings, keys and numbers of any JSON value."""
    if isinstance(value, dict):
        return {mask_text(name): mask_value(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [mask_value(item, key) for item in value]
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        return value
    if _SECRET_KEY.search(key):
        return "[masked password]"
    text = str(value)
    if text.isdigit() and "card" not in key.lower() and _names_a_number(key):
        return value
    masked = mask_text(text)
    return value if masked == text else masked


def secrets_in(masked: str) -> list[str]:
    """What was masked in a text, by label."""
    return list(dict.fromkeys(MARKER.findall(masked)))


def _names_a_number(key: str) -> bool:
    return bool(_NAMES_ANOTHER_NUMBER.search(re.sub(r"_|(?=[A-Z])", " ", key)))


def _mask_json(text: str) -> str | None:
    """Masking the parsed value sees through escapes and keeps the JSON valid. None if not JSON."""
    try:
        parsed = json.loads(text)
        masked = mask_value(parsed)
    except (ValueError, RecursionError):
        return None
    return text if masked == parsed else json.dumps(masked)


def _apply(pattern: Pattern, text: str) -> str:
    pieces, kept_from = [], 0
    for match in pattern.exact.finditer(text):
        start, end = match.span(1)
        if start >= kept_from and pattern.confirm(match):
            pieces += [text[kept_from:start], f"[masked {pattern.label}]"]
            kept_from = end
    return "".join(pieces) + text[kept_from:]
