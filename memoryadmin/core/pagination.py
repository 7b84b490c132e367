"""Keyset paging: a page begins at a row's values, so the last costs no more than the first."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import DataError
from django.db.models import Q, QuerySet
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode


class BadCursor(Exception):
    pass


@dataclass
class Page:
    rows: list[Any]
    previous: str = ""  # a cursor, if there is such a page
    next: str = ""
    can_export: bool = False

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_other_pages(self) -> bool:
        return bool(self.previous or self.next)


def page_of(rows: QuerySet[Any], cursor: str, size: int) -> Page:
    """`rows` are ordered by columns that are never null, or else come newest first."""
    order = unique_order(rows)
    rows, backwards = rows.order_by(*order), False
    if cursor:
        try:
            backwards, *values = json.loads(urlsafe_base64_decode(cursor))
            rows = rows.filter(_beyond(order, values, backwards=bool(backwards)))
        except (ValueError, TypeError, OverflowError, RecursionError, ValidationError):
            raise BadCursor from None
    try:
        found = list((rows.reverse() if backwards else rows)[: size + 1])
    except (DataError, OverflowError):  # a time that the database cannot hold
        if cursor:
            raise BadCursor from None
        raise
    shown, goes_on = found[:size][:: -1 if backwards else 1], len(found) > size
    has_previous, has_next = (goes_on, True) if backwards else (bool(cursor), goes_on)
    return Page(
        shown,
        _cursor(order, shown[0], backwards=True) if shown and has_previous else "",
        _cursor(order, shown[-1], backwards=False) if shown and has_next else "",
    )


def unique_order(rows: QuerySet[Any]) -> list[str]:
    order = [str(column) for column in rows.query.order_by] or ["-pk"]
    if rows.query.distinct or order[-1].lstrip("-") == "pk":
        return order
    return [*order, "-pk" if order[-1].startswith("-") else "pk"]


def _beyond(order: list[str], values: list[Any], *, backwards: bool) -> Q:
    """As `a <= x AND (a < x OR …)`, whose first term an index can seek to."""
    condition = Q()
    for column, value in reversed(list(zip(order, values, strict=True))):
        if not isinstance(value, int | str) or b"\0" in str(value).encode():
            raise ValueError
        past = f"{column.lstrip('-')}__{'lt' if column.startswith('-') != backwards else 'gt'}"
        strictly = Q((past, value))
        condition = Q((f"{past}e", value)) & (strictly | condition) if condition else strictly
    return condition


def _cursor(order: list[str], row: Any, *, backwards: bool) -> str:
    names = [column.lstrip("-") for column in order]
    values = [row[name] if isinstance(row, dict) else getattr(row, name) for name in names]
    return urlsafe_base64_encode(json.dumps([int(backwards), *values], default=str).encode())
