from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_GET
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from memoryadmin.accounts.access import PageRequest, page, stating
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.spreadsheets import csv_download
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import failed_jobs, retry_failed_jobs
from memoryadmin.operations.monitoring import status
from memoryadmin.operations.monitoring.metrics import exposition

_SILENT_COLUMNS = {"Store": "store__name", "Copy": "name", "Last heard from": "heard_at"}


@page(GET=Permission.OPERATE, POST=Permission.OPERATE)
def status_page(request: PageRequest) -> HttpResponseBase:
    if request.method == "POST":
        count = retry_failed_jobs(actor=request.actor)
        messages.success(request, f"Jobs queued again: {count:,}.")
        return redirect("status", request.project.slug)
    failed = failed_jobs(request.project.pk).values_list("kind", "error").annotate(Count("pk"))
    causes = [(Job.Kind(kind).label, error, count) for kind, error, count in failed]
    if request.GET.get("list") == "failures" and "export" in request.GET:
        return csv_download("failed-jobs", ["Job", "Error", "Jobs"], causes)
    offer_export(request, status.silent_copies(request.project), _SILENT_COLUMNS)
    context = {"whole": status.of_installation(), "status": status.of_project(request.project)}
    return render(request, "operations/status.html", context | {"failures": causes})


@require_GET
def _metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404("Set MEMORYADMIN_METRICS_TOKEN to have metrics.")
    sent = request.headers.get("Authorization", "")
    if not constant_time_compare(sent, f"Bearer {settings.METRICS_TOKEN}"):
        problem = "Send MEMORYADMIN_METRICS_TOKEN as a bearer token."
        return HttpResponse(problem, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(exposition(), CONTENT_TYPE_PLAIN_0_0_4)


metrics = stating(_metrics, "metrics token")
