from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.list_exports import offer_export
from memoryadmin.costs import costs
from memoryadmin.dashboard.links import link
from memoryadmin.database.totals import total
from memoryadmin.findings.flaws import FLAWS
from memoryadmin.findings.meaning import files
from memoryadmin.findings.quality.model_supply import model_problem
from memoryadmin.findings.quality.shares import ALL, MEASURED, UNJUDGED, Shares
from memoryadmin.ledger.queries import MemoryFilter
from memoryadmin.ledger.words import Layer, State

PERIODS = {"30": "30 days", "90": "90 days", "365": "A year", "": "All time"}
NARROWED_BY = ("store", "release", "release_unknown")
MAX_ROWS = 30

Filters = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    count: int
    percent: int
    url: str


class Row(NamedTuple):
    label: str | date
    narrowing: str  # this page, for that store or release alone
    memories: Cell
    flaws: list[Cell]


@page(GET=Permission.VIEW)
def quality(request: PageRequest) -> HttpResponse:
    project, days = request.project, request.GET.get("days", "")
    days = days if days in PERIODS else ""
    narrowed = {name: request.GET[name] for name in NARROWED_BY if request.GET.get(name)}
    first = timezone.now().date() - timedelta(int(days) - 1) if days else None
    filters: Filters = narrowed | ({"written_from": first} if first else {})
    shares = Shares.of(MemoryFilter(filters, project.memories.all()).qs)

    def row(label: str | date, counts: Counter[str], own: Filters, *, narrows: bool = True) -> Row:
        here = link("quality", project, **narrowed | own, days=days) if narrows else ""
        cells = [_cell(project, counts, name, filters | own) for name in (ALL, *MEASURED)]
        return Row(label, here, cells[0], cells[1:])

    tables = {
        "Store": [row(s, n, {"store": s}) for s, n in shares.by(lambda c: c.store).items()],
        "Release": [
            row(r or "Unknown", n, {"release": r} if r else {"release_unknown": "true"})
            for r, n in shares.by(lambda cohort: cohort.release).items()
        ],
        "Week": [
            row(week, counts, _days_of(week, first), narrows=False)
            for week, counts in shares.by(lambda cohort: cohort.week).items()
        ],
    }
    whole = shares.total()
    _offer_export(request, {"All": [row("", whole, {})]} | tables)
    figures = [
        (FLAWS[name], _cell(project, whole, name, filters), _repair(project, name, filters))
        for name in MEASURED
    ]
    context = {
        "periods": PERIODS,
        "days": days,
        "narrowed": narrowed,
        "memories": _cell(project, whole, ALL, filters),
        "unjudged": whole[UNJUDGED],
        "figures": figures,
        "tables": [(name, rows[:MAX_ROWS], len(rows) > MAX_ROWS) for name, rows in tables.items()],
        "unchecked": total(project.pk, "unchecked"),
        "model_problem": model_problem(),
        "model_is_off": files.is_off(),
        "since": first,
        "costs": {} if narrowed else _costs(project, first or date.min),
    }
    return render(request, "dashboard/quality.html", context)


def _offer_export(request: PageRequest, tables: dict[str, list[Row]]) -> None:
    counted = ["Memories", *(FLAWS[name].label for name in MEASURED)]
    rows = [
        {"By": by, "Name": row.label}
        | {name: cell.count for name, cell in zip(counted, (row.memories, *row.flaws), strict=True)}
        for by, its_rows in tables.items()
        for row in its_rows
    ]
    offer_export(request, rows, {name: name for name in rows[0]})


def _costs(project: Project, since: date) -> dict[str, list[costs.Spending]]:
    report = costs.Report(project, since)
    return {"release": report.by_release(), "store": report.by_store()}


def _cell(project: Project, counts: Counter[str], name: str, filters: Filters) -> Cell:
    which = {"state": State.ACTIVE, "layer": Layer.LONG_TERM} if name == ALL else {"flaw": name}
    percent = round(100 * counts[name] / (counts[ALL] or 1))
    return Cell(counts[name], percent, link("memories", project, **filters, **which))


def _repair(project: Project, flaw: str, filters: Filters) -> str:
    """Of two memories that conflict, the repair proposes the older."""
    return link(
        "new-repair", project, **filters, flaw="outdated" if flaw == "conflicting" else flaw
    )


def _days_of(week: date, first: date | None) -> Filters:
    return {"written_from": max(week, first or week), "written_to": week + timedelta(6)}
