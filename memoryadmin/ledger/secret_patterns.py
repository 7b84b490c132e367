"""What secrets look like."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from memoryadmin.ledger.secret_references import is_key_file, is_reference

CARD = "card number"


@dataclass(frozen=True)
class Pattern:
    """`hint` is cheap and errs towards yes. `exact` runs after it, and its group 1 is masked."""

    label: str
    hint: str
    exact: Any  # compiled by `re`, or by `re2` if a member wrote it
    confirm: Callable[[re.Match[str]], bool] = lambda match: True


# Not `\b`: in escaped text a key can follow the "n" of "\n".
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"


def _is_no_word(text: str) -> bool:
    """Names such as `sk-learn-pipeline-notes` are lower-case words; random text is not."""
    words = re.fullmatch(r"\(?[^\W\d_]([^\W\d_]{0,18}(?:[-_' ][^\W\d_]{1,18})*)\)?[.!?:。]?", text)
    return not words or words[1] != words[1].lower()


def _is_random(match: re.Match[str]) -> bool:
    return _is_no_word(match[1]) and not is_reference(match[1])


def _token(label: str, shape: str) -> Pattern:
    return Pattern(label, shape, re.compile(f"{_START}({shape})"), _is_random)


_CARD_ISSUERS = re.compile(
    r"4\d{12}(\d{3}|\d{6})?|(5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}"
    r"|(6011|6[245]\d\d|35\d\d)\d{12}(\d{3})?"
)
_NAMES_ANOTHER_NUMBER = re.compile(
    r"(order|invoice|tracking|ticket|serial|shipment|reference|imei|duration|\btime|\bns|\bid|_id)s?"
    r"(\W{1,3}(number|no|nr|id|is)s?)?(\W{1,3}\d{13,19})?\W{0,5}$",
    re.IGNORECASE,
)
_GAPS = " .\n\u00a0\u202f\u2010\u2011\u2013-"
_GAP = f"[{_GAPS}]"
_CARD_HINT = rf"[2-6]\d{{3}}(?:(?:{_GAP}{{0,3}}|\\+n|\\+u[0-9a-f]{{4}})\d){{9}}"
_HEX = "[0-9a-fA-F]"


def names_another_number(key: str) -> bool:
    words = re.sub(r"_|(?=[A-Z])", " ", key)
    return "card" not in key.lower() and bool(_NAMES_ANOTHER_NUMBER.search(words))


def _is_card(match: re.Match[str]) -> bool:
    digits = re.sub(r"\D", "", match[1])
    if not _CARD_ISSUERS.fullmatch(digits):
        return False
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    if (sum(doubled) + sum(map(int, digits[::-2]))) % 10:
        return False
    start, end = match.span(1)
    before, after = match.string[max(0, start - 50) : start], match.string[end : end + 30]
    around = re.findall(f"{_HEX}*$", before)[0] + re.findall(f"^{_HEX}*", after)[0]
    if len(around) >= 8 and not around.isalpha():  # part of a hex id
        return False
    # One number in ten passes the checksum, so believe a label that says it is something else.
    return "card" in before.lower() or not _NAMES_ANOTHER_NUMBER.search(before)


def _card(shape: str, uuid_guard: str = "") -> Pattern:
    # Not part of a longer number, a decimal fraction or a UUID.
    # A lookahead, so that a number just before the card does not use up its first group.
    exact = rf"(?<!\d)(?<!\d\.)(?<!{_HEX}{{4}}-)(?=({shape})(?!\d|\.\d{uuid_guard}))"
    return Pattern(CARD, _CARD_HINT, re.compile(exact), _is_card)


_PASSWORD = r"pass(?:word|wd|phrase|wort)|_pass|contraseña|mot de passe"
_KEY = (
    r"secret[_-]?(?:access[_-]?)?key|(?:client|app|api)[_-]?secret|(?:api|private|account)[_ -]?key"
    r"|(?:access|refresh|auth|session|api)[_-]?token"
)
# These words also have harmless uses, so the value must look the part too.
_DOUBTFUL = r"pwd|secret|token|authorization|cookie"
_NAME = f"(?:{_PASSWORD}|{_KEY}|{_DOUBTFUL})"
# A looser name is enough beside a value that is plainly random.
_LOOSE_NAME = (
    rf"(?:(?i:{_PASSWORD}|{_KEY}|secret|authorization: token|senha|wachtwoord|пароль)"
    r"|[A-Z]_(?:KEY|TOKEN)|密码|密碼|密钥|パスワード|비밀번호)(?:_[A-Za-z]{2,12}){0,2}"
)
_LOOSE_LEAD = (
    rf"{_LOOSE_NAME}(?: \([\w -]{{1,20}}\)| for [\w-]{{1,20}}|: str(?:ing)?)?"
    r"[ \t`*\\\"'\]|:=>" + "\N{FULLWIDTH COLON}]{1,20}"
)
_RANDOM = r"[A-Za-z0-9+_-][A-Za-z0-9+/_-]{15,}"
_LOOSE_KEY = re.compile(f"{_LOOSE_NAME}$")
_NO_SECRET = re.compile(
    r"(?i)(?:public|publishable|primary|foreign|partition|sort|cache|idempotency|object|page|next)"
    r"\w*_(?:key|token)|_(?:id|name|path|file|url|arn|version|fingerprint)(?![a-z])"
)
KEY_HINT = f'(?:(?i:{_NAME})|{_LOOSE_NAME})\\\\*"'

_SECRET_KEY = re.compile(rf"(?:({_PASSWORD}|{_KEY})|{_DOUBTFUL})$", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(r"(has|is|needs?|requires?|forgot|reset|show|use)[_A-Z-]")
_TICKET = re.compile(
    r"(?i)(?<![a-z])(?:boarding|season|day|monthly|annual|bus|rail|transit|travel|ski|gym|lounge"
    r"|parking)_pass$"
)
_LENGTH = re.compile(r"\d{1,3}[-/]\d{1,3} (?:char|letter|digit|symbol)")


def is_secret_under(key: str, value: str) -> bool:
    """Whether the key gives the value away. A favourite cookie is no session cookie."""
    if _LOOSE_KEY.search(key) and _is_generated(key, value):
        return True
    match = _SECRET_KEY.search(key)
    if match is None or _ABOUT_A_SECRET.match(key) or is_reference(value):
        return False
    if _TICKET.search(key):
        return len(value) >= 8 and " " not in value and _is_no_word(value)
    if is_key_file(value) and not re.fullmatch(f"(?i){_PASSWORD}", match[0]):
        return False
    return bool(match[1]) or _looks_secret(match[0].lower(), value)


def _is_generated(name: str, value: str) -> bool:
    """Unlike joined words, it often changes between letters and digits, or between cases."""
    if not re.fullmatch(f"{_RANDOM}=*", value) or _NO_SECRET.search(name):
        return False
    changes = re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][^a-z])", value)
    return len(changes) >= 4 and not re.fullmatch(r"[\da-f]{8}-[\da-f-]{27}", value)


def _follows_a_loose_name(match: re.Match[str]) -> bool:
    before = re.findall(r"\w*$", match.string[max(0, match.start() - 20) : match.start()])[0]
    return _is_generated(before + match.string[match.start() : match.start(1)], match[1])


def _looks_secret(name: str, value: str) -> bool:
    if name == "cookie":
        return "=" in value
    if re.fullmatch(r"[\d.e+-]+", value):  # such as `time_to_first_token`
        return False
    is_place = value.startswith(("/", "http://", "https://"))
    is_long = len(value) >= (16 if name == "token" else 6)
    return is_long and not is_place and len(value.split()) <= 2 and _is_no_word(value)


def _is_assigned(match: re.Match[str]) -> bool:
    """ "Password: required" and "my password is wrong" give nothing away."""
    lead, value = match.string[match.start() : match.start(1)], match[1]
    name = re.findall(f"(?i)^{_NAME}", lead)[0]
    context = re.findall(r"\w*$", match.string[max(0, match.start() - 20) : match.start()])[0]
    is_last = match.string[match.end() : match.end() + 1] in ("", "\r", "\n")
    line = match.string[max(0, match.start() - 40) : match.start(1)]
    is_setting = is_last and bool(re.search(r"(?m)^ +[A-Z_]+: \Z", line))  # as in a Compose file
    is_code = "=" in lead or lead.endswith(("'", '"')) or is_setting
    is_link = value.startswith(("http://", "https://"))
    if lead.endswith(">") and value.startswith("@"):  # as in `user:<password>@host`
        return False
    if _LENGTH.match(match.string, match.start(1)):  # as in “Password: 8-64 characters”
        return False
    return (
        is_secret_under(context + name, value) and (is_code or _is_no_word(value)) and not is_link
    )


def _assignment(value: str) -> Pattern:
    said = r"(?<= )(?:(?:for|of|to) (?:[\w-]{1,20} ){1,3})?(?:is:?|es|ist|est) "
    lead = rf"{_NAME}\\*[\"']?\**\s{{0,5}}(?:[:=>]|{said})\**\s{{0,5}}"
    hint = rf"(?i){_NAME}(?:\\*[\"'])?(?:\s|\*|\\+[nt])*(?:[:=>]| is| es| for| of| to)"
    return Pattern("password", hint, re.compile(f"(?i){lead}{value}"), _is_assigned)


PATTERNS = [
    Pattern(
        "private key",
        "PRIVATE KEY",
        # A note may mention the first line of a key, with no key after it.
        re.compile(
            r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
            r"(?=.{0,200}?(?:[A-Za-z0-9+/]{32}|MII)"
            r"|[A-Z -]{0,12}(?:\s|\\+[nr]){1,4}(?:Version|Comment|Proc-Type|Charset|MessageID): )"
            r".*?(?:-----END [A-Z ]{0,40}-----|\Z))"
        ),
    ),
    _token("API key", r"sk-[A-Za-z0-9_-]{20,}"),
    _token("API key", r"(?:[sr]k_(?:live|test)|whsec|gsk|hf|npm|lsv2_[a-z]{2})_[A-Za-z0-9_]{16,}"),
    _token("API key", r"(?:xai|pplx|m0|tvly|pcsk|r8|GOCSPX)[-_][A-Za-z0-9_-]{28,}"),
    _token("API key", r"dapi[0-9a-f]{32}"),
    Pattern("token", "sig=", re.compile(r"[?&]sig=([\w%+/=]{32,})")),
    _token("API key", r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{20,}"),
    _token("API key", r"(?:AKIA|ASIA)[0-9A-Z]{16}"),
    _token("API key", r"AIza[0-9A-Za-z_-]{35}"),
    _token("API key", r"ma_(?:agent|privacy|admin)_[A-Za-z0-9_-]{40,}"),
    _token("token", r"(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|ya29\.)[A-Za-z0-9_-]{16,}"),
    _token("token", r"eyJ[A-Za-z0-9_-]{8,200}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*"),
    _token("token", r"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}"),
    Pattern(
        "token",
        r"(?i)bearer |authorization",
        re.compile(r"(?i)(?:bearer|authorization\W{1,6}basic) ([\w.~+/=-]{12,})"),
        _is_random,
    ),
    Pattern(
        "password",
        r"://[^\s:/@]*:[^\s]+@",
        # After a host, digits and then a path or a query are a port, not a password.
        re.compile(r"://[^\s:/@]{0,200}:(?!\d{1,5}[/?#])([^\s\"]{1,200})@"),
        lambda match: not is_reference(match[1]),
    ),
    _assignment(r"\\*[\"'](?!\[masked )([^\"'\\\n]{4,200})"),
    # Unquoted, it runs to a space, or to the next `name=` of a query or a connection string.
    _assignment(
        r"(?!\[masked |Bearer |Basic )((?:(?![;&,]\w+=|[;,](?:\s|$)|</)[^\s\"'\\]){4,200})"
    ),
    Pattern(
        "password",
        r"--password | -u \S+:|mysql",
        re.compile(
            r"(?:--password | -u [\w.@-]{1,60}:|mysql\b.{0,80} -p)(?!\[masked )([^\s\"'\\]{4,200})"
        ),
        lambda match: _is_random(match) and not match[1].isdigit(),
    ),
    Pattern(
        "password",
        _LOOSE_LEAD + _RANDOM,
        re.compile(f"{_LOOSE_LEAD}({_RANDOM}=*)"),
        _follows_a_loose_name,
    ),
    _card(r"\d{13,19}"),
    _card(rf"\d{{4}}(?:{_GAP}{{1,3}}\d{{4}}){{3}}", uuid_guard=f"|-{_HEX}{{8}}"),
    _card(rf"\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"),
]
