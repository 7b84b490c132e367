"""The results, as a Markdown table."""

import os
import platform
import sqlite3

import psutil

from bench import workload
from bench.stages import Comparison, Result
from bench.timing import WARM_UP

_HEADINGS = [
    *("Receiver", "Spans", "Spans/s", "To floor", "To MLflow"),
    *("Queryable", "Analysed", "Peak PSS", "Peak RSS"),
]


def report(comparison: Comparison, scale: tuple[Result, Result] | None) -> str:
    results = [comparison.floor, comparison.mlflow, comparison.ours, *(scale or ())]
    rows = [_row(result, comparison) for result in results if result]
    return "\n".join([*_table(rows), "", *_notes(comparison, scale), _machine()])


def _row(result: Result, comparison: Comparison) -> list[str]:
    best, mlflow = result.best, comparison.mlflow
    return [
        result.name,
        f"{best.spans:,}",
        f"{best.rate:,.0f}",
        f"{best.rate / comparison.floor.best.rate:.1%}",
        f"{best.rate / mlflow.best.rate:.1f}x" if mlflow else "",
        f"{best.queryable_after:.2f} s",
        f"{best.analysed_after:.2f} s" if result.analyses else "",
        *(f"{size / 1e6:,.0f} MB" if size else "" for size in (result.peak.pss, result.peak.rss)),
    ]


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    lines = [_HEADINGS, ["-" * width for width in widths], *rows]
    return [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]


def _notes(comparison: Comparison, scale: tuple[Result, Result] | None) -> list[str]:
    ours, mlflow = comparison.ours, comparison.mlflow
    size = sum(map(len, workload.requests(ours.best.spans, WARM_UP))) / ours.best.spans
    notes = [
        f"One sender, {workload.SPANS_A_REQUEST} spans a request, {size:.0f} bytes a span. "
        f"Best of {len(ours.timings)}, each on a new database after one request to warm up."
    ]
    if mlflow and mlflow.best.spans < ours.best.spans:
        notes.append("MLflow got fewer spans, because it is slow.")
    if scale:
        first, last = (result.best.rate for result in scale)
        notes.append(f"In one run, the last stretch had {last / first:.0%} of the first's rate.")
    return notes


def _machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}."
    )
