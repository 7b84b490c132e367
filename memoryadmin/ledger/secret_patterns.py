"""What secrets look like."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Pattern:
    """`hint` is cheap and errs towards yes. `exact` runs after it, and its group 1 is masked."""

    label: str
    hint: str
    exact: Any  # compiled by `re`, or by `re2` if a member wrote it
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
_GAP_HINT = r"(?:[ .\-\x{a0}\x{202f}]{0,3}|\\+u[0-9a-f]{4})"  # as it is, or escaped in JSON
_CARD_HINT = rf"[2-6]\d{{3}}(?:{_GAP_HINT}\d){{9}}"
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|wort)|pwd|contraseña|mot de passe"
    r"|secret(?:[_-]?(?:access[_-]?)?key)?"
    r"|api[_ -]?key|private[_-]?key|(?:access|refresh|auth|session)[_-]?token)"
)
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|authorization|cookie)$", re.IGNORECASE)
KEY_HINT = f"(?i){_SECRET_NAME}|authorization|cookie"


def is_secret_under(key: str, value: str) -> bool:
    """Whether the key gives the value away. A favourite cookie is no session cookie."""
    match = _SECRET_KEY.search(key)
    if match is None:
        return False
    name = match[0].lower()
    if name == "cookie":
        return "=" in value
    if name in ("secret", "authorization"):
        return not value.replace(" ", "").isalpha() and len(value.split()) <= 2
    return True


def names_another_number(key: str) -> bool:
    words = re.sub(r"_|(?=[A-Z])", " ", key)
    return "card" not in key.lower() and bool(_NAMES_ANOTHER_NUMBER.search(words))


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
