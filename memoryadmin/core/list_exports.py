"""Gives any list as a CSV file: the page's own query, with `?export=csv` added to its address."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from memoryadmin.core.pagination import page_of, unique_order
from memoryadmin.core.spreadsheets import csv_download

Columns = Mapping[str, str]  # each heading, with its field's lookup

AT_ONCE = 1000


class Export(Exception):
    """Ends a view early. `accounts.access.page` answers with the file."""

    def __init__(self, response: StreamingHttpResponse) -> None:
        self.response = response


def offer_export(request: HttpRequest, rows: QuerySet[Any], columns: Columns) -> None:
    """The page shows the link with `parts/export.html`, which the pager includes."""
    if request.GET.get("export") == "csv":
        name = request.resolver_match.url_name if request.resolver_match else None
        raise Export(csv_download(name or "list", list(columns), _cells(rows, columns)))


def _cells(rows: QuerySet[Any], columns: Columns) -> Iterator[list[object]]:
    """Page by page, so that a slow download keeps no transaction open."""
    keys = [column.lstrip("-") for column in unique_order(rows)]
    plain, cursor = rows.values(*{*columns.values(), *keys}), ""
    while True:
        page = page_of(plain, cursor, AT_ONCE)
        yield from ([_cell(row[lookup]) for lookup in columns.values()] for row in page)
        if not (cursor := page.next):
            return


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return "" if value is None else value
