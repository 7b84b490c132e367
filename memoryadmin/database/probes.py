"""Asks whether there is work, with SQL that is compiled once. Building it is what takes time."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import DateTimeField, Expression, QuerySet
from django.utils import timezone


class _Now(Expression):
    output_field = DateTimeField()

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (_Now,)


NOW: Any = _Now()  # in a probe's query, the time of each call


def probe(*queries: QuerySet[Any]) -> Callable[[], bool]:
    """Makes a function that tells whether any of these has a row."""

    @cache
    def compiled(_vendor: str) -> tuple[str, list[Any]]:
        parts = [rows.query.exists().sql_with_params() for rows in queries]
        tests = " OR ".join(f"EXISTS ({sql})" for sql, _ in parts)
        return f"SELECT {tests}", [value for _, values in parts for value in values]

    def has_rows() -> bool:
        sql, values = compiled(connection.vendor)
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        with connection.cursor() as cursor:
            cursor.execute(sql, [now if value is _Now else value for value in values])
            return bool(cursor.fetchone()[0])

    return has_rows
