"""Gives any list as a CSV file: the page's own query, with `?export=csv` added to its address."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from memoryadmin.core.pagination import page_of, unique_order
from memoryadmin.core.spreadsheets import csv_download

Columns = Mapping[str, str]  # each heading, with its field's lookup
# Adds to some rows what their page shows beyond their fields. Columns then name attributes.
Completer = Callable[[list[Any]], None]

AT_ONCE = 1000


class Export(Exception):
    """Ends a view early. `accounts.access.page` answers with the file."""

    def __init__(self, response: StreamingHttpResponse) -> None:
        self.response = response


def offer_export(
    request: HttpRequest,
    rows: QuerySet[Any] | Sequence[Any],
    columns: Columns,
    complete: Completer | None = None,
) -> None:
    """The page shows the link with `parts/export.html`, which the pager includes."""
    if request.GET.get("export") == "csv":
        name = request.resolver_match.url_name if request.resolver_match else None
        found: Iterable[Any] = (
            rows if isinstance(rows, Sequence) else _fetched(rows, columns, complete)
        )
        cells = ([_cell(_value(row, lookup)) for lookup in columns.values()] for row in found)
        raise Export(csv_download(name or "list", list(columns), cells))


def _fetched(rows: QuerySet[Any], columns: Columns, complete: Completer | None) -> Iterator[Any]:
    """Page by page, so that a slow download keeps no transaction open."""
    keys = [column.lstrip("-") for column in unique_order(rows)]
    rows, cursor = rows if complete else rows.values(*{*columns.values(), *keys}), ""
    while True:
        page = page_of(rows, cursor, AT_ONCE)
        if complete:
            complete(page.rows)
        yield from page
        if not (cursor := page.next):
            return


def _value(row: Any, lookup: str) -> object:
    if isinstance(row, dict):
        return row[lookup]
    name, _, rest = lookup.partition("__")
    value = getattr(row, name)
    return _value(value, rest) if rest and value is not None else value


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return "" if value is None else value
