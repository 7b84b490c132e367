"""Reads a spreadsheet's list of privacy requests. It orders deletions, so doubt is a refusal."""

import re
from datetime import date
from typing import NamedTuple

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.privacy.list_dates import read_dates
from memoryadmin.privacy.list_table import Row, Table, find_table

MAX_BYTES = 2**20

# These match a header as `_plain` leaves it.
_PERSON = "(datasubject|subject|user|customer|client|member|person|requester|external)"
_HEADERS = {
    "subject": re.compile(f"{_PERSON}?(ids?|identifier|e?mails?(address(es)?)?)|{_PERSON}s?"),
    "tenant": re.compile("tenant(id|name)?"),
    "type": re.compile("(request)?(type|kind|action)|typeofrequest"),
    "received": re.compile(
        "(date)?(received|requested|submitted)(on|at|date)?|(request)?date|dateof(request|receipt)"
    ),
}
_TYPES = {
    **dict.fromkeys(("deletion", "delete", "erasure", "erase", "forget", "forgotten"), "deletion"),
    **dict.fromkeys(("access", "subjectaccess", "dataaccess", "export"), "access"),
    **dict.fromkeys(("restriction", "restrict", "restrictprocessing"), "restriction"),
}
_OTHER_RIGHTS = re.compile(
    "rectif.*|correct(ion)?|(data)?portability|object(ion)?|optout|donotsell"
)
_ADDRESS = re.compile(r"[^\s@<>,;:\"]+@[\w-]+(\.[\w-]+)+")
_MANGLED = re.compile(
    r"\d+([.,]\d+)?E[+-]\d+|\d+[.,]\d+E\d+"  # 1.2E+11
    r"|\d+[.,]0+|\d{1,3}([,.'\s]\d{3})+([.,]0+)?"  # 1234.00 and 1,234
    r"|[1-9]\d{14}0{2,}"  # a spreadsheet keeps 15 digits
    r"|#+|#N/A|#[A-Z/0]+[!?]|['=].*",
    re.IGNORECASE,
)
_TOTAL = r"(grand |sub-?)?totals?|sum|count"
_FOOTER = re.compile(rf"({_TOTAL}|end|confidential)([\s:(].*)?|[\W_]+", re.IGNORECASE)


class Listed(NamedTuple):
    line: int
    subject: str
    tenant: str | None
    type: str
    received: date | None


def read_list(content: bytes) -> list[Listed]:
    header, rows = _with_header(find_table(_text(content), _known_columns))
    if not rows:
        raise Refused("The list has no requests. Put one on each line below the header.")
    columns = _columns(header, rows)
    subjects = [_subject(row, header, columns["subject"]) for row in rows]
    _refuse_footers(rows, subjects)
    dates = read_dates({row.line: row.at(columns.get("received")) for row in rows})
    requests: dict[tuple[str, str | None, str], Listed] = {}
    for row, subject in zip(rows, subjects, strict=True):
        key = subject, _id(row, columns.get("tenant")) or None, _type(row, columns)
        listed = Listed(row.line, *key, dates.get(row.line))
        # The deadline runs from the first time that they asked.
        requests[key] = min(requests.get(key, listed), listed, key=lambda r: r.received or date.max)
    return list(requests.values())


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Refused(f"The file is larger than the limit of {MAX_BYTES // 2**20} MiB. Split it.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        fix = "In the spreadsheet, save it as “CSV UTF-8”."
        raise Refused(f"The file is not UTF-8 text. {fix}") from None


def _known_columns(row: Row) -> int:
    names = {_meaning(cell) for cell in row.filled} - {None}
    return len(names) if "subject" in names and not any(map(_is_address, row.filled)) else 0


def _with_header(table: Table) -> tuple[Row, list[Row]]:
    """Only a column of email addresses needs none."""
    for row in table.titles:
        if _is_address(first := row.filled[0]):
            raise row.refusal(first, "is above the header. Move it below, or delete the line.")
    if header := table.header:
        for row in table.titles[:-1]:  # or else a shorter list above would pass for a title
            if _known_columns(row) and set(row.filled) <= set(header.filled):
                raise _second_header(header, row.filled[0])
        return header, table.rows
    for row in table.rows:
        if len(row.filled) > 1 or not _is_address(row.filled[0]):
            raise row.refusal(
                ", ".join(row.filled),
                "is not one email address, and no header names the column of people. "
                "Put “subject” or “email” above that column.",
            )
    return Row(0, ["email"]), [Row(row.line, row.filled) for row in table.rows]


def _columns(header: Row, rows: list[Row]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column, cell in enumerate(header.cells):
        if name := _meaning(cell):
            if name in columns:
                raise _two_columns(header, columns[name], column, name)
            columns[name] = column
    for row in rows:
        if extra := next(filter(None, row.cells[len(header.cells) :]), ""):
            raise row.refusal(extra, "is beyond the last column. Name its column, or delete it.")
    # Beside a column of addresses, “id” may well number the requests and not the people.
    subject = columns["subject"]
    if _plain(header.at(subject)) != "subject" and not _is_address(rows[0].at(subject)):
        for row in rows:
            for column, cell in enumerate(row.cells):
                if column not in columns.values() and _is_address(cell):
                    raise _two_columns(header, subject, column, "subject")
    return columns


def _two_columns(header: Row, one: int, other: int, name: str) -> Refused:
    second = f"“{header.at(other)}”" if header.at(other) else f"column {other + 1}"
    fix = "Delete the column that is not."
    return header.refusal(header.at(one), f"and {second} could both be the “{name}” column. {fix}")


def _id(row: Row, column: int | None) -> str:
    value = row.at(column)
    if len(value) > MAX_ID_LENGTH or not value.isprintable():
        fix = f"Give one line of at most {MAX_ID_LENGTH} visible characters."
        raise row.refusal(value, f"cannot be an id. {fix}")
    return value


def _subject(row: Row, header: Row, column: int) -> str:
    value = _id(row, column)
    if not value:
        raise row.refusal(", ".join(row.filled), "has no subject. Fill it in, or delete the line.")
    if _is_address(value):
        return value.lower()
    if _meaning(value) == "subject":
        raise _second_header(row, value)
    if _MANGLED.fullmatch(value):
        fix = "Format the column as text, and enter the ids again."
        raise row.refusal(value, f"looks like an id that a spreadsheet changed. {fix}")
    if _FOOTER.fullmatch(value):
        raise _footer(row, value)
    if "mail" in _plain(header.at(column)) or ("@" in value and re.search("[ <,;]|mailto:", value)):
        raise row.refusal(value, "is not one email address. Correct it, or delete the line.")
    return value


def _second_header(row: Row, value: str) -> Refused:
    return row.refusal(value, "looks like a second header. Keep one header, at the top.")


def _refuse_footers(rows: list[Row], subjects: list[str]) -> None:
    """Those that no word in the subject's cell gives away."""
    ids_are_words = any(" " not in subject for subject in subjects)
    for row, subject in zip(rows, subjects, strict=True):
        labelled = any(re.fullmatch(rf"({_TOTAL})( \w+)?:?", c.lower()) for c in row.filled)
        if (labelled and subject.isdecimal()) or (" " in subject and ids_are_words):
            raise _footer(row, subject)
    *others, last = subjects
    if last == str(len(others)) and not all(map(str.isdecimal, others)):
        raise _footer(rows[-1], last)


def _footer(row: Row, value: str) -> Refused:
    fix = "Delete the line. If it is an id, open that request by itself."
    return row.refusal(value, f"looks like a total or a footer. {fix}")


def _type(row: Row, columns: dict[str, int]) -> str:
    if "type" not in columns:
        # A column that we failed to recognise must not turn another right into deletion.
        for column, cell in enumerate(row.cells):
            if cell and column not in columns.values():
                right = _right(cell)
                if _TYPES.get(right, "deletion") != "deletion" or _OTHER_RIGHTS.fullmatch(right):
                    raise row.refusal(cell, "looks like a type. Name its column “type”.")
        return "deletion"
    cell, fix = row.at(columns["type"]), "Write deletion, access or restriction."
    if not cell:
        raise row.refusal(row.at(columns["subject"]), f"has no type. {fix}")
    if not (kind := _TYPES.get(_right(cell))):
        raise row.refusal(cell, f"is not a type of request. {fix}")
    return kind


def _right(cell: str) -> str:
    return re.sub("^right(tobe|to|of)|(request|ofprocessing)$", "", _plain(cell))


def _meaning(cell: str) -> str | None:
    plain = _plain(cell)
    return next((name for name, pattern in _HEADERS.items() if pattern.fullmatch(plain)), None)


def _plain(cell: str) -> str:
    # Separators stay, so that a line split at the wrong one matches nothing.
    return re.sub(r"[^\w,;\t|]|_", "", cell.casefold())


def _is_address(cell: str) -> bool:
    return not cell.startswith(("'", "=")) and bool(_ADDRESS.fullmatch(cell))
