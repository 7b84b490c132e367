"""Reads a spreadsheet's list of privacy requests. It orders deletions, so doubt is a refusal."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from typing import NamedTuple

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.privacy.list_dates import read_dates

MAX_BYTES = 2**20
MAX_ROWS = 1000
MAX_TITLE_ROWS = 20

# These match a header as `_plain` leaves it.
_PERSON = "(datasubject|subject|user|customer|client|member|person|requester|external)"
_HEADERS = {
    "subject": re.compile(f"{_PERSON}?(ids?|identifier|e?mails?(address(es)?)?)|{_PERSON}s?"),
    "tenant": re.compile("tenant(id|name)?"),
    "type": re.compile("(request)?(type|kind|action)|typeofrequest"),
    "received": re.compile("(date)?(received|requested)(on|at|date)?|(request)?date"),
}
_TYPES = {
    **dict.fromkeys(("deletion", "delete", "erasure", "erase", "forget", "forgotten"), "deletion"),
    **dict.fromkeys(("access", "subjectaccess", "dataaccess", "export"), "access"),
    **dict.fromkeys(("restriction", "restrict", "restrictprocessing"), "restriction"),
}
_ADDRESS = re.compile(r"[^\s@<>,;:\"]+@[\w-]+(\.[\w-]+)+")
_MANGLED = re.compile(
    r"\d+([.,]\d+)?E[+-]\d+|\d+[.,]\d+E\d+"  # 1.2E+11
    r"|\d+[.,]0+|\d{1,3}([,.'\s]\d{3})+([.,]0+)?"  # 1234.00 and 1,234
    r"|[1-9]\d{14}0{2,}"  # a spreadsheet keeps 15 digits
    r"|#+|#N/A|#[A-Z/0]+[!?]|['=].*",
    re.IGNORECASE,
)
_TOTAL = r"(grand |sub-?)?totals?|sum|count"
_FOOTER = re.compile(
    rf"({_TOTAL}|end|notes?|source|page|generated|exported|printed|confidential)([\s:(].*)?"
    r"|\(?\d+ (rows?|records?|requests?)\b.*|[\W_]+",
    re.IGNORECASE,
)


class Listed(NamedTuple):
    line: int
    subject: str
    tenant: str | None
    type: str
    received: date | None


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, column: int | None) -> str:
        return "" if column is None or column >= len(self.cells) else self.cells[column]

    def refusal(self, value: str, reason: str) -> Refused:
        shown = value if len(value) <= 80 else f"{value[:80]}…"
        return Refused(f"Line {self.line}: “{shown}” {reason}")


def read_list(content: bytes) -> list[Listed]:
    header, rows = _table(_text(content))
    if len(rows) > MAX_ROWS:
        raise Refused(f"The list is longer than the limit of {MAX_ROWS:,} rows. Split it.")
    if not rows:
        raise Refused("The list has no requests. Put one on each line below the header.")
    columns = _columns(header, rows)
    subjects = [_subject(row, header, columns["subject"]) for row in rows]
    _refuse_footers(rows, subjects)
    types = _types(rows, columns)
    dates = read_dates({row.line: row.at(columns.get("received")) for row in rows})
    requests: dict[tuple[object, ...], Listed] = {}
    for row, subject, kind in zip(rows, subjects, types, strict=True):
        tenant = row.at(columns.get("tenant"))
        listed = Listed(row.line, subject, tenant or None, kind, dates.get(row.line))
        requests.setdefault(listed[1:], listed)
    return list(requests.values())


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Refused(f"The file is larger than the limit of {MAX_BYTES // 2**20} MiB. Split it.")
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    raise Refused("The file is not UTF-8 text. In the spreadsheet, save it as “CSV UTF-8”.")


def _table(text: str) -> tuple[_Row, list[_Row]]:
    """The header and the rows below it, split by the separator that shows the most of a header."""
    stated = re.match(r'"?sep=([,;\t|])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE)
    text = text[stated.end() :] if stated else text
    separators = stated[1] if stated else ",;\t"
    found = []
    for separator in separators:
        with suppress(Refused):  # under the wrong separator, quotes seem out of place
            for index, row in enumerate(islice(_rows(text, separator), MAX_TITLE_ROWS + 1)):
                names = {_meaning(cell) for cell in row.cells} - {None}
                if "subject" in names and not any(map(_is_address, row.cells)):
                    found.append((-len(names), row.line, -len(row.cells), index, separator))
    if not found:
        return _Row(0, ["email"]), _bare_addresses(text, separators)
    *_, index, separator = min(found)
    rows = _first_rows(text, separator)
    for row in rows[:index]:
        if _is_address(first := next(filter(None, row.cells))):
            raise row.refusal(first, "is above the header. Move it below, or delete the line.")
    return rows[index], rows[index + 1 :]


def _rows(text: str, separator: str) -> Iterator[_Row]:
    """Those with something in them."""
    lines = io.StringIO(text, newline=None)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(trimmed := [_trimmed(cell) for cell in cells]):
                yield _Row(line, trimmed)
            line = reader.line_num + 1
    except csv.Error:
        fix = "Check its quotation marks, or save the file again as “CSV UTF-8”."
        raise Refused(f"Line {line} is not valid CSV. {fix}") from None


def _first_rows(text: str, separator: str) -> list[_Row]:
    """Enough to tell that a list is too long."""
    return list(islice(_rows(text, separator), MAX_TITLE_ROWS + MAX_ROWS + 2))


def _bare_addresses(text: str, separators: str) -> list[_Row]:
    rows = _first_rows(text, max(separators, key=text.count))
    rows = [_Row(row.line, list(filter(None, row.cells))) for row in rows]
    for row in rows:
        if len(row.cells) > 1 or not _is_address(row.cells[0]):
            raise row.refusal(
                ", ".join(row.cells),
                "is not one email address, and no header names the column of people. "
                "Put “subject” or “email” above that column.",
            )
    return rows


def _columns(header: _Row, rows: list[_Row]) -> dict[str, int]:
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


def _two_columns(header: _Row, one: int, other: int, name: str) -> Refused:
    second = f"“{header.at(other)}”" if header.at(other) else f"column {other + 1}"
    fix = "Delete the column that is not."
    return header.refusal(header.at(one), f"and {second} could both be the “{name}” column. {fix}")


def _subject(row: _Row, header: _Row, column: int) -> str:
    value = row.at(column)
    if not value:
        filled = ", ".join(filter(None, row.cells))
        raise row.refusal(filled, "has no subject. Fill it in, or delete the line.")
    if len(value) > MAX_ID_LENGTH or not value.isprintable():
        fix = f"Give one line of at most {MAX_ID_LENGTH} visible characters."
        raise row.refusal(value, f"cannot be an id. {fix}")
    if _is_address(value):
        return value.lower()
    if _meaning(value) == "subject":
        raise row.refusal(value, "looks like a second header. Keep one header, at the top.")
    if _MANGLED.fullmatch(value):
        fix = "Format the column as text, and enter the ids again."
        raise row.refusal(value, f"looks like an id that a spreadsheet changed. {fix}")
    if _FOOTER.fullmatch(value):
        raise _footer(row, value)
    if "mail" in _plain(header.at(column)) or ("@" in value and re.search("[ <,;]|mailto:", value)):
        raise row.refusal(value, "is not one email address. Correct it, or delete the line.")
    return value


def _refuse_footers(rows: list[_Row], subjects: list[str]) -> None:
    """Those that no word in the subject's cell gives away."""
    for row, subject in zip(rows, subjects, strict=True):
        labelled = any(re.fullmatch(rf"({_TOTAL})( \w+)?:?", c.lower()) for c in row.cells)
        if (labelled and subject.isdecimal()) or (" " in subject and " " not in subjects[0]):
            raise _footer(row, subject)
    *others, last = subjects
    if last == str(len(others)) and not all(map(str.isdecimal, others)):
        raise _footer(rows[-1], last)


def _footer(row: _Row, value: str) -> Refused:
    fix = "Delete the line. If it is an id, open that request by itself."
    return row.refusal(value, f"looks like a total or a footer. {fix}")


def _types(rows: list[_Row], columns: dict[str, int]) -> list[str]:
    if "type" not in columns:
        # A column that we failed to recognise must not turn access into deletion.
        for row in rows:
            for column, cell in enumerate(row.cells):
                if column not in columns.values() and _type(cell) not in (None, "deletion"):
                    raise row.refusal(cell, "looks like a type. Name its column “type”.")
    cells = [row.at(columns.get("type")) for row in rows]
    types = [_type(cell) if cell else "deletion" for cell in cells]
    fix = "Write deletion, access or restriction."
    is_mixed = not {"access", "restriction"}.isdisjoint(types)
    for row, cell, kind in zip(rows, cells, types, strict=True):
        if kind is None:
            raise row.refusal(cell, f"is not a type of request. {fix}")
        if is_mixed and not cell:  # as merged cells are saved
            raise row.refusal(row.at(columns["subject"]), f"has no type, unlike others. {fix}")
    return list(filter(None, types))


def _type(cell: str) -> str | None:
    return _TYPES.get(re.sub("^right(tobe|to|of)|(request|ofprocessing)$", "", _plain(cell)))


def _meaning(cell: str) -> str | None:
    plain = _plain(cell)
    return next((name for name, pattern in _HEADERS.items() if pattern.fullmatch(plain)), None)


def _plain(cell: str) -> str:
    # Separators stay, so that a line split at the wrong one matches nothing.
    return re.sub(r"[^\w,;\t]|_", "", cell.casefold())


def _trimmed(cell: str) -> str:
    cell = cell.strip().strip("\u200b\ufeff").strip()
    is_guarded = cell.startswith('="') and cell.endswith('"')  # how exports keep leading zeros
    return cell[2:-1] if is_guarded else cell


def _is_address(cell: str) -> bool:
    return not cell.startswith(("'", "=")) and bool(_ADDRESS.fullmatch(cell))
