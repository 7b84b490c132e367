"""Gives numbers, times and set phrases one spelling, before a text is read word by word."""

import re
import unicodedata

from memoryadmin.suites.matching.vocabulary import MONTHS, NUMBERS

_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_SYMBOLS = str.maketrans({"\u2019": "'", "€": " euro ", "$": " dollar ", "£": " pound "})
_NUMBER_WORD = "|".join([*NUMBERS, "hundred", "thousand"])
_SPELT_NUMBER = re.compile(rf"\b(?:{_NUMBER_WORD})(?:[ -](?:{_NUMBER_WORD}))*\b", re.IGNORECASE)
_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b")
_TIME = re.compile(r"\b(\d\d?)(?:(?::(\d\d))? ?([ap])\.?m\b|:(\d\d)\b)", re.IGNORECASE)
_PAST, _PLANNED = " PAST_ ", " PLANNED_ "
_PHRASES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in {
        r"(?<=\d),(?=\d{3}\b)|(?<=\d)(?:st|nd|rd|th)\b|\.0+\b(?!\.\d)|\bnot only\b": "",
        r"\be-mail": "email",
        r"\btime zone": "timezone",
        r"\bat least\b": "minimum",
        r"(?<=\d) times\b": "",
        r"\bmarried to\b": "married ; spouse",
        r"(?:\bnot|n't) mind\b": " accepts",
        r"\b(?:can't|won't|cannot) stand\b": "dislikes",
        r"\b(?:can|won)'t\b|n't\b": " not",
        r"\b(\w+)[- ]free\b": r"without \1",
        r"\bgave up\b|\bgiven up\b|\b(?:rather than|instead of|opted out)\b": "not",
        r"\b(prefer\w* (?!to\b)(?:\w+ ){1,3}?)(?:over|to)\b(?! be\b)": r"\1 , not",
        r"\bgoes by\b": "named",
        r"\byears?[- ]old\b|\byears of age\b": "age",
        r"\b(?:is|am|comes?|originally) from\b|\b(?:grew up|born) in\b(?! \d)": "origin",
        r"\b(moved|relocated) to (.{1,40}?) from\b": rf"\1 \2 , {_PAST} lives",
        r"\b(moved|relocated) from (.{1,40}?) to\b": rf"{_PAST} lives \2 ; \1",
        r"\b(?:moved|relocated) (?:away from|out of|from)\b": f"{_PAST} lives",
        r"\b(lived|worked|owned)\b": rf"{_PAST} \1",
        rf"\b(has|have|'ve) +(?:\w+ +)?{_PAST}": r" ",
        r"\b(cancell?ed|sold|ended|left(?= (?:the|his|her|their)\b))\b": rf"{_PAST} \1",
        r"\b(?:used to|previously|formerly|former|ex(?=-))\b": _PAST,
        r"\b(?:would like|wants?|wishes) to (?=be|get|receive)": "likes ",
        r"\b(?:would like|wants?|hop\w+|plan\w*|intends?) to\b|\bthinking (?:of|about)\b": _PLANNED,
        r"\b(?:considering|might|planning)\b": _PLANNED,
    }.items()
]


def respelt(text: str) -> str:
    """Letter case stays, since it shows names. PAST_ and PLANNED_ mark what is not so now."""
    text = _MARKS.sub("", unicodedata.normalize("NFKD", text)).translate(_SYMBOLS)
    text = _DATE.sub(lambda m: f"{m[3]} {MONTHS[int(m[2]) - 1].title()} {m[1]}", text)
    text = _SPELT_NUMBER.sub(_in_digits, _TIME.sub(_by_twelve_hours, text))
    for pattern, replacement in _PHRASES:
        text = pattern.sub(replacement, text)
    return text


def _by_twelve_hours(time: re.Match[str]) -> str:
    hour, minutes = int(time[1]), time[2] or time[4] or "00"
    half = (time[3] or "ap"[hour >= 12]).lower()
    return f"{hour % 12 or 12}{'' if minutes == '00' else f'.{minutes}'} {half}m"


def _in_digits(spelt: re.Match[str]) -> str:
    thousands = rest = 0
    for word in re.findall(r"\w+", spelt[0].casefold()):
        if word == "thousand":
            thousands, rest = (rest or 1) * 1000, 0
        else:
            rest = (rest or 1) * 100 if word == "hundred" else rest + NUMBERS.get(word, 0)
    return str(thousands + rest)
