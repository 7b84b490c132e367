from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.pages import paginate
from memoryadmin.costs.costs import Report
from memoryadmin.costs.forms import price_rows
from memoryadmin.costs.prices import price_list_of, set_prices
from memoryadmin.costs.retrievals import Retrievals
from memoryadmin.database.totals import totals_by

PERIODS = {"7": 7, "30": 30, "90": 90}
RETRIEVAL_COLUMNS = {"Retrievals": "retrievals", "Tokens (estimate)": "tokens"}
SPENDING_COLUMNS = {
    "Input tokens": "input_tokens",
    "Output tokens": "output_tokens",
    "Cost": "cost",
    "Currency": "currency",
    "Tokens with no price": "unpriced_tokens",
    "Extraction tokens": "extraction_tokens",
    "Extraction cost": "extraction_cost",
    "Memory's share of the input (estimate)": "memory_share",
}


def _retrievals(request: PageRequest) -> Retrievals:
    return Retrievals(request.project, PERIODS.get(request.GET.get("days", ""), 30))


@page(GET=Permission.VIEW)
def health(request: PageRequest) -> HttpResponse:
    project, retrievals = request.project, _retrievals(request)
    calls, costliest = Report(project, retrievals.first_day), retrievals.by_memory()
    groups = {"agent": retrievals.by_agent(), "store": retrievals.by_store()}
    spending = {"release": calls.by_release, "store": calls.by_store, "model": calls.by_model}
    table, by = request.GET.get("list"), request.GET.get("by", "")
    if table == "retrievals" and by in groups:
        offer_export(request, groups[by], {by.capitalize(): "name"} | RETRIEVAL_COLUMNS)
    elif table == "memories":
        rows = [cost._asdict() | {"text": memory.content} for memory, cost in costliest]
        offer_export(request, rows, {"Memory": "name", "Text": "text"} | RETRIEVAL_COLUMNS)
    elif by in spending:
        offer_export(request, spending[by](), {by.capitalize(): "name"} | SPENDING_COLUMNS)
    context = {
        **retrievals.figures(),
        "days": retrievals.days,
        "periods": PERIODS.values(),
        "since": retrievals.since,
        "calls": calls,
        "groups": groups,
        "costliest": costliest,
        "new_by_day": totals_by("day", project.pk, "first_seen", day__gte=retrievals.first_day),
    }
    return render(request, "costs/health.html", context)


@page(GET=Permission.VIEW)
def empty_searches(request: PageRequest) -> HttpResponse:
    found = _retrievals(request).empty_searches().order_by("-at")
    columns = {"at": "at", "query": "content", "person": "user__external_id"}
    columns |= {"store": "store__name", "trace": "trace__otel_id"}
    context = {
        "page": paginate(request, found.select_related("trace", "user", "store"), columns=columns)
    }
    return render(request, "costs/empty_searches.html", context)


@page(GET=Permission.VIEW, POST=Permission.ADMINISTER)
def prices(request: PageRequest) -> HttpResponse:
    project, is_sent = request.project, request.method == "POST"
    price_list = price_list_of(project)
    called = Report(project, Retrievals(project, max(PERIODS.values())).first_day).by_model()
    unpriced = [model.name for model in called if model.name and model.unpriced_tokens]
    rows = price_rows(request.POST if is_sent else None, price_list, unpriced)
    currency = request.POST.get("currency", price_list.currency).strip()
    if is_sent and rows.is_valid():
        try:
            set_prices(currency=currency, prices=rows.prices(), actor=request.actor)
        except Refused as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, "The prices are saved.")
            return redirect("prices", project.slug)
    return render(request, "costs/prices.html", {"rows": rows, "currency": currency})
