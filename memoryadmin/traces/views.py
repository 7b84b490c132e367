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
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import Export, offer_export
from memoryadmin.core.pages import paginate, public_url, reporting
from memoryadmin.core.spreadsheets import csv_download
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.database.totals import total
from memoryadmin.jobs.queue import backlog_of
from memoryadmin.ledger.masking import Masker, own_pattern
from memoryadmin.traces import actions, snippets
from memoryadmin.traces.coverage import describe_services, service_names
from memoryadmin.traces.dialects import DIALECTS
from memoryadmin.traces.file_import import import_file
from memoryadmin.traces.forms import MaskForm, StorePatternForm, ToolMappingForm
from memoryadmin.traces.mapped_tasks import tasks_resting_on
from memoryadmin.traces.mapping_preview import preview
from memoryadmin.traces.models import SpanCount
from memoryadmin.traces.samples import recent_calls
from memoryadmin.traces.tool_suggestions import survey

MAPPING_COLUMNS = {
    "Tool": "tool",
    "What it does": "does",
    "Path of the text": "content_path",
    "Path of the id": "id_path",
    "Path of the results": "hits_path",
}
IMPORT_COLUMNS = {
    "File": "name",
    "Percent read": "percent",
    "Spans": "spans",
    "New spans": "new_spans",
    "Time": "updated_at",
}


@page(GET=Permission.VIEW)
def connect(request: PageRequest) -> HttpResponse:
    received = request.project.tallies.filter(kind=SpanCount.Kind.RECEIVED)
    heard = set(received.values_list("label", flat=True))
    by_name = {dialect.name: dialect for dialect in DIALECTS}
    chosen = by_name.get(request.GET.get("with", ""), DIALECTS[-1])
    context = {
        "environment": as_shell(agent_environment(public_url(request), "YOUR_KEY")),
        "received": received.aggregate(spans=Sum("count"), last_at=Max("last_at")),
        "rejected": request.project.tallies.filter(kind=SpanCount.Kind.REJECTED).exists(),
        "dialects": [(name, name in heard) for name in sorted(by_name)],
        "has_memories": total(request.project.pk, "memories") > 0,
        "chosen": chosen,
        "standard": DIALECTS[-1].name,
        "tracing": snippets.tracing(chosen),
        "governing": snippets.GOVERNING,
    }
    return render(request, "traces/connect.html", context)


@page(GET=Permission.VIEW)
def coverage(request: PageRequest) -> HttpResponse:
    if request.GET.get("export") == "csv":
        names = [row["service"] for row in service_names(request.project)]
        rows = (
            (service.name, gap.gap, gap.extent, " ".join(gap.advice))
            for service in describe_services(request.project, names)
            for gap in service.shortfalls
        )
        raise Export(csv_download("coverage", ("Agent", "Gap", "Extent", "What to do"), rows))
    shown = paginate(request, service_names(request.project), size=10)
    services = describe_services(request.project, [row["service"] for row in shown])
    return render(request, "traces/coverage.html", {"page": shown, "services": services})


@page(GET=Permission.VIEW)
def tools(request: PageRequest) -> HttpResponse:
    project = request.project
    mappings = project.tool_mappings.order_by("tool")
    if request.GET.get("list") == "mappings":
        offer_export(request, mappings, MAPPING_COLUMNS)
    called = survey(project, recent_calls(project))
    if request.GET.get("export") == "csv":
        rows = ((tool.name, tool.calls, tool.is_read, tool.because) for tool in called)
        raise Export(csv_download("tools", ("Tool", "Calls", "Read as memory", "Note"), rows))
    context = {
        "tools": called,
        "mappings": [(each, tasks_resting_on(project, each.tool).first()) for each in mappings],
        "backlog": backlog_of(project.pk),
    }
    return render(request, "traces/tools.html", context)


@page(GET=Permission.OPERATE, POST=Permission.OPERATE)
def map_tool(request: PageRequest) -> HttpResponse:
    """A GET with the form's values previews a mapping too, for links and while typing."""
    form = ToolMappingForm(request.POST or request.GET or None)
    previewed = preview_digest(form.cleaned_data) if form.is_valid() else ""
    if previewed and is_confirmed(request, previewed):
        saved = "Saved. The stored calls of this tool are being read again."
        with reporting(request, saved), write_lock(request.project.pk):
            refuse_if_stale(request, _mapping_facts(request.project, form.cleaned_data["tool"]))
            actions.map_tool(**form.cleaned_data, actor=request.actor)
        return redirect("tools", request.project.slug)
    previews = preview(request.project, form.instance) if form.is_valid() else None
    seen = snapshot(_mapping_facts(request.project, form.cleaned_data["tool"]) if previewed else {})
    context = {"form": form, "previews": previews, "previewed": previewed, "seen": seen}
    return render(request, "traces/map_tool.html", context)


def _mapping_facts(project: Project, tool: str) -> Facts:
    now = project.tool_mappings.filter(tool=tool).first()
    told = (now.get_does_display(), now.content_path, now.id_path, now.hits_path) if now else ()
    return {f"the mapping of {tool}": ", ".join(filter(None, told))}


def grouping_facts(project: Project) -> Facts:
    patterns = project.store_patterns.order_by("pk").values_list("pattern", "store")
    return {"the list of patterns": ", ".join(f"{each} as {store}" for each, store in patterns)}


@page(POST=Permission.OPERATE)
def unmap_tool(request: PageRequest, pk: int) -> HttpResponse:
    mapping = get_object_or_404(request.project.tool_mappings, pk=pk)
    with reporting(request, "Mapping removed. The tool's stored calls are being read again."):
        actions.unmap_tool(mapping, actor=request.actor)
    return redirect("tools", request.project.slug)


@page(POST=Permission.OPERATE)
def group_stores(request: PageRequest) -> HttpResponse:
    form = StorePatternForm(request.POST)
    with reporting(request, "Saved. The stores are being grouped."), write_lock(request.project.pk):
        if not form.is_valid():
            wrong = "a pattern" if "pattern" in form.errors else "a name for the grouped store"
            raise Refused(f"Enter {wrong}, of at most 200 characters.")
        refuse_if_stale(request, grouping_facts(request.project))
        actions.group_stores(**form.cleaned_data, actor=request.actor)
    return redirect("stores", request.project.slug)


@page(POST=Permission.OPERATE)
def ungroup_stores(request: PageRequest, pk: int) -> HttpResponse:
    grouping = get_object_or_404(request.project.store_patterns, pk=pk)
    with reporting(request, "Pattern removed. Its stores will be listed separately again."):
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
    offer_export(request, masks, {"Pattern": "regex", "Label": "label"})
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
        "page": paginate(request, request.project.imports.order_by("-pk"), columns=IMPORT_COLUMNS),
        "stalled_before": timezone.now() - timedelta(minutes=2),
    }
    return render(request, "traces/imports.html", context)
