"""The pages on which members get their traces in, and read well."""

from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.db.models import Max, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.agent_environment import agent_environment, as_shell
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, public_url, reporting
from memoryadmin.jobs.queue import backlog_of
from memoryadmin.ledger.masking import Masker, own_pattern
from memoryadmin.traces import actions
from memoryadmin.traces.coverage import describe_services, service_names
from memoryadmin.traces.dialects import DIALECTS
from memoryadmin.traces.file_import import import_file
from memoryadmin.traces.forms import MaskForm, StorePatternForm, ToolMappingForm
from memoryadmin.traces.mapping_preview import preview
from memoryadmin.traces.models import SpanCount
from memoryadmin.traces.rules import reader_of
from memoryadmin.traces.samples import recent_calls
from memoryadmin.traces.tool_suggestions import survey


@page(GET=Permission.VIEW)
def connect(request: PageRequest) -> HttpResponse:
    received = request.project.tallies.filter(kind=SpanCount.Kind.RECEIVED)
    heard = set(received.values_list("label", flat=True))
    by_name = {dialect.name: dialect for dialect in DIALECTS}
    context = {
        "environment": as_shell(agent_environment(public_url(request), "YOUR_KEY")),
        "received": received.aggregate(spans=Sum("count"), last_at=Max("last_at")),
        "rejected": request.project.tallies.filter(kind=SpanCount.Kind.REJECTED).exists(),
        "dialects": [(name, name in heard) for name in sorted(by_name)],
        "chosen": by_name.get(request.GET.get("with", ""), DIALECTS[-1]),
    }
    return render(request, "traces/connect.html", context)


@page(GET=Permission.VIEW)
def coverage(request: PageRequest) -> HttpResponse:
    shown = paginate(request, service_names(request.project), size=10)
    services = describe_services(request.project, [row["service"] for row in shown])
    return render(request, "traces/coverage.html", {"page": shown, "services": services})


@page(GET=Permission.VIEW)
def tools(request: PageRequest) -> HttpResponse:
    project = request.project
    context = {
        "tools": survey(recent_calls(project), reader_of(project).shapes),
        "mappings": project.tool_mappings.order_by("tool"),
        "backlog": backlog_of(project.pk),
    }
    return render(request, "traces/tools.html", context)


@page(GET=Permission.OPERATE, POST=Permission.OPERATE)
def map_tool(request: PageRequest) -> HttpResponse:
    """A GET with the form's values previews a mapping too, for links and while typing."""
    form = ToolMappingForm(request.POST or request.GET or None)
    previewed = preview_digest(form.cleaned_data) if form.is_valid() else ""
    if previewed and is_confirmed(request, previewed):
        with reporting(request, "Saved. The stored calls of this tool are being read again."):
            actions.map_tool(**form.cleaned_data, actor=request.actor)
        return redirect("tools", request.project.slug)
    previews = preview(request.project, form.instance) if form.is_valid() else None
    context = {"form": form, "previews": previews, "previewed": previewed}
    return render(request, "traces/map_tool.html", context)


@page(POST=Permission.OPERATE)
def unmap_tool(request: PageRequest, pk: int) -> HttpResponse:
    mapping = get_object_or_404(request.project.tool_mappings, pk=pk)
    with reporting(request, "Mapping removed. The tool's stored calls are being read again."):
        actions.unmap_tool(mapping, actor=request.actor)
    return redirect("tools", request.project.slug)


@page(POST=Permission.OPERATE)
def group_stores(request: PageRequest) -> HttpResponse:
    form = StorePatternForm(request.POST)
    with reporting(request, "Saved. The stores are being grouped."):
        if not form.is_valid():
            raise Refused("Give a pattern and a name, of at most 200 characters each.")
        actions.group_stores(**form.cleaned_data, actor=request.actor)
    return redirect("stores", request.project.slug)


@page(POST=Permission.OPERATE)
def ungroup_stores(request: PageRequest, pk: int) -> HttpResponse:
    grouping = get_object_or_404(request.project.store_patterns, pk=pk)
    with reporting(request, "Pattern removed. The stores are being taken apart again."):
        actions.ungroup_stores(grouping, actor=request.actor)
    return redirect("stores", request.project.slug)


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def masking(request: PageRequest) -> HttpResponse:
    form, tried, previewed = MaskForm(request.POST or None), None, ""
    if form.is_valid():
        label, regex = form.cleaned_data["label"], form.cleaned_data["regex"]
        previewed = preview_digest(label, regex)
        try:
            if is_confirmed(request, previewed):
                actions.add_mask(label=label, regex=regex, actor=request.actor)
                messages.success(request, "Saved. It applies to what arrives from now on.")
                return redirect("masking", request.project.slug)
            actions.check_mask(label=label, regex=regex)
            tried = Masker([own_pattern(label, regex)]).text(form.cleaned_data["sample"])
        except Refused as refusal:
            messages.error(request, str(refusal))
    masks = request.project.mask_patterns.order_by("pk")
    context = {"form": form, "tried": tried, "previewed": previewed, "masks": masks}
    return render(request, "traces/masking.html", context)


@page(POST=Permission.ADMINISTER)
def remove_mask(request: PageRequest, pk: int) -> HttpResponse:
    mask = get_object_or_404(request.project.mask_patterns, pk=pk)
    with reporting(request, "Pattern removed. What it has masked stays masked."):
        actions.remove_mask(mask, actor=request.actor)
    return redirect("masking", request.project.slug)


@page(GET=Permission.OPERATE, POST=Permission.OPERATE)
def imports(request: PageRequest) -> HttpResponse:
    """An upload is imported from memory, since on disk it would lie unmasked."""
    if request.method == "POST":
        files = request.FILES.getlist("files")
        for file in files:
            import_file(file, name=file.name or "", actor=request.actor)
        if not files:
            limit = settings.FILE_UPLOAD_MAX_MEMORY_SIZE // 2**20
            messages.error(
                request, f"Choose files of up to {limit} MiB in all, or use the command."
            )
        return redirect("imports", request.project.slug)
    context = {
        "page": paginate(request, request.project.imports.order_by("-pk")),
        "stalled_before": timezone.now() - timedelta(minutes=2),
    }
    return render(request, "traces/imports.html", context)
