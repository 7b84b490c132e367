from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.pages import paginate
from memoryadmin.core.pagination import BadCursor
from memoryadmin.decisions.explanation import account_for
from memoryadmin.decisions.search import decisions_matching, search
from memoryadmin.decisions.thread_list import latest_runs, page_of_threads, runs_of_threads
from memoryadmin.decisions.threads import MAX_RUNS, timeline
from memoryadmin.traces.dialects.values import parsed

SHOWN, THREADS_A_PAGE = 8, 50
COLUMNS = {
    "Decision": "uid",
    "Tool": "name",
    "Arguments or answer": "arguments",
    "Result": "result",
    "Asked": "request",
    "Outcome": "status",
    "Person": "trace__user__external_id",
    "Trace": "trace__otel_id",
    "Time": "at",
}
THREAD_COLUMNS = {
    "Thread": "thread",
    "Person": "user__external_id",
    "Agent": "service",
    "First run": "began_at",
    "Latest run": "started_at",
}


@page(GET=Permission.VIEW)
def search_page(request: PageRequest) -> HttpResponse:
    text = request.GET.get("q", "")
    found = {sort: list(rows[: SHOWN + 1]) for sort, rows in search(request.project, text).items()}
    context = {
        "q": text.strip(),
        "found": {sort: rows[:SHOWN] for sort, rows in found.items() if rows},
        "more": {sort: len(rows) > SHOWN for sort, rows in found.items()},
    }
    return render(request, "decisions/search.html", context)


@page(GET=Permission.VIEW)
def decisions(request: PageRequest) -> HttpResponse:
    rows, text = request.project.decisions.select_related("trace__user"), request.GET.get("q", "")
    rows = decisions_matching(rows, text, "answers" if "answers" in request.GET else "calls")
    context = {"q": text, "page": paginate(request, rows.order_by("-at"), columns=COLUMNS)}
    return render(request, "decisions/decisions.html", context)


@page(GET=Permission.VIEW)
def decision(request: PageRequest, uid: UUID) -> HttpResponse:
    found = get_object_or_404(request.project.decisions.select_related("trace__user"), uid=uid)
    account = account_for(found)
    context = {
        "decision": found,
        "arguments": parsed(found.arguments),
        "result": parsed(found.result),
        "account": account,
        "rest": account.entries[len(account.likely) :],
    }
    return render(request, "decisions/decision.html", context)


@page(GET=Permission.VIEW)
def threads(request: PageRequest) -> HttpResponse:
    runs = runs_of_threads(request.project, request.GET.get("q", ""))
    offer_export(request, latest_runs(runs), THREAD_COLUMNS)
    try:
        rows = page_of_threads(runs, request.GET.get("page", ""), THREADS_A_PAGE)
    except BadCursor:
        rows = page_of_threads(runs, "", THREADS_A_PAGE)
    rows.can_export = True
    has_any = request.project.traces.filter(thread__gt="").exists()
    return render(request, "decisions/threads.html", {"page": rows, "has_any": has_any})


@page(GET=Permission.VIEW)
def thread(request: PageRequest) -> HttpResponse:
    """A thread's id is the application's, and may be any text, so it is not part of the path."""
    name = request.GET.get("id", "")
    runs = timeline(request.project, name)
    context = {"thread": name, "runs": runs, "is_cut": len(runs) == MAX_RUNS}
    return render(request, "decisions/thread.html", context)
