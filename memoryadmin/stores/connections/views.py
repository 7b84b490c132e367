from functools import partial
from typing import Any

from django import forms
from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.makers import ItemKind, Makers
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.confirmation import BUTTON, is_confirmed, preview_digest
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.core.stale_pages import SHOWN, Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.stores.connections import actions
from memoryadmin.stores.connections.models import Connector, Disconnection, Schedule
from memoryadmin_sdk.adapters import systems
from memoryadmin_sdk.connecting import install_command
from memoryadmin_sdk.system import System

INTERVALS = {"": "Only when asked", 1: "Every hour", 24: "Every day", 168: "Every week"}
DRIFT_COLUMNS = {
    "Memory": "memory",
    "Text": "memory__content",
    "Change": "kind",
    "Person": "memory__subject__external_id",
}


class ConnectorForm(forms.Form):
    store_name = forms.CharField(
        label="Name",
        max_length=MAX_ID_LENGTH,
        help_text="If your traces or the SDK already name this store, use the same name.",
    )

    def __init__(self, system: System, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for setting in system.settings:
            # What was just typed comes back with a preview. A stored secret is never an initial.
            secret = partial(forms.PasswordInput, render_value=True)
            widget = secret if setting.kind == "secret" else forms.TextInput
            self.fields[setting.name] = forms.CharField(
                label=setting.label + " (optional)" * (setting.default == ""),
                help_text=setting.help,
                initial=setting.default,
                required=setting.default is None,
                max_length=10_000,
                widget=widget({"autocomplete": "off", "spellcheck": "false"}),
            )


class ScheduleForm(forms.Form):
    hours = forms.IntegerField(min_value=1, max_value=actions.MAX_HOURS, required=False)


def panels_of(store: Store) -> dict[str, Any]:
    """What the store's page shows of its connection and its inventories."""
    connector = Connector.objects.filter(store=store).defer("settings").first()
    listed = Count("drift", filter=Q(drift__memory__id__isnull=False))
    taken = store.inventories.annotate(drifted=listed).order_by("-pk")[:5]
    hours = store.schedule.hours if hasattr(store, "schedule") else ""
    is_testing = connector and connector.test_asked_at
    is_about_to = hours and not taken and store.copies.filter(retired_at=None).exists()
    return {
        "connector": connector,
        "connected_by": connector
        and Makers(store.project).names(ItemKind.CONNECTION).get(store.pk),
        "disconnection": Disconnection.objects.filter(store=store).first(),
        "inventories": taken,
        "hours": hours,
        "seen": snapshot(_schedule_facts(store)),
        "intervals": {hours: f"Every {hours} hours"} | INTERVALS,
        "cannot_list": store.cannot("list"),
        "is_changing": is_testing
        or (is_about_to and not store.cannot("list"))
        or any(inventory.is_running for inventory in taken),
    }


def _schedule_facts(store: Store) -> Facts:
    hours = Schedule.objects.filter(store=store).values_list("hours", flat=True).first() or ""
    return {"the schedule": INTERVALS.get(hours, f"Every {hours} hours")}


def _connection_facts(request: PageRequest, name: str) -> Facts:
    """The page shows no secret, so the settings are told apart by a keyed digest."""
    connector = request.project.connectors.filter(store__name=name).first()
    # Beyond what a refusal quotes, so that it only says that the connection changed.
    digest = connector and "connected".ljust(SHOWN) + preview_digest(connector.settings)
    return {f"the connection of “{name}”": digest}


@page(GET=Permission.VIEW)
def choose_system(request: PageRequest) -> HttpResponse:
    rows = [(system, system.declaration()) for system in systems().values()]
    return render(request, "connections/systems.html", {"systems": rows})


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def new_connector(request: PageRequest) -> HttpResponse:
    system = actions.connectable().get(request.GET.get("system", "sql"))
    if system is None:
        raise Http404("No such system can be connected.")
    form = ConnectorForm(system, request.POST or None, initial=_as_it_was(request, system))
    context = {"form": form, "system": system, "declaration": system.declaration()}
    context["install"] = install_command(system)
    context["seen"] = snapshot(_connection_facts(request, request.GET.get("name", "")))
    if form.is_valid():
        name = form.cleaned_data.pop("store_name")
        terms: dict[str, Any] = {"name": name, "system": system.key, "settings": form.cleaned_data}
        try:
            refuse_if_stale(request, _connection_facts(request, name))
            replacement = actions.replacement_by(request.project, **terms)
            previewed = preview_digest(name, replacement)
            context |= {"replacement": replacement, "previewed": previewed}
            if is_confirmed(request, previewed):
                terms["old_connection"] = request.POST.get("old_connection", "")
            elif replacement or BUTTON in request.POST:
                return render(request, "connections/new.html", context)
            return redirect(actions.connect_store(**terms, actor=request.actor).store)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    return render(request, "connections/new.html", context)


def _as_it_was(request: PageRequest, system: System) -> dict[str, str]:
    """Without what is secret, which a URL with a password is too."""
    name = request.GET.get("name", "")
    connector = request.project.connectors.filter(store__name=name, system=system.key).first()
    shown = {setting.name for setting in system.settings if setting.kind != "secret"}
    values = connector.settings if connector else {}
    return {"store_name": name} | {k: v for k, v in values.items() if k in shown and "@" not in v}


@page(POST=Permission.OPERATE)
def test(request: PageRequest, pk: int) -> HttpResponse:
    connector = get_object_or_404(request.project.connectors, store=pk)
    actions.ask_for_test(connector, actor=request.actor)
    return redirect(connector.store)


@page(POST=Permission.ADMINISTER)
def disconnect(request: PageRequest, pk: int) -> HttpResponse:
    connector = get_object_or_404(request.project.connectors, store=pk)
    with reporting(request, "The store is disconnected, and its credentials are deleted."):
        actions.disconnect_store(connector, actor=request.actor)
    return redirect(connector.store)


@page(POST=Permission.ADMINISTER)
def emptied(request: PageRequest, pk: int) -> HttpResponse:
    store = get_object_or_404(request.project.stores, pk=pk)
    with reporting(request, "Recorded under your name: the old place is empty or gone."):
        actions.attest_emptied(store, actor=request.actor)
    return redirect(store)


@page(POST=Permission.OPERATE)
def take_inventory(request: PageRequest, pk: int) -> HttpResponse:
    store = get_object_or_404(request.project.stores, pk=pk)
    with reporting(request, "The inventory has begun."):
        actions.take_inventory(store, actor=request.actor)
    return redirect(store)


@page(POST=Permission.OPERATE)
def schedule(request: PageRequest, pk: int) -> HttpResponse:
    store, form = get_object_or_404(request.project.stores, pk=pk), ScheduleForm(request.POST)
    with reporting(request, "Schedule saved."), write_lock(store.project_id):
        refuse_if_stale(request, _schedule_facts(store))
        if not form.is_valid():
            raise Refused(f"Enter a number of hours from 1 to {actions.MAX_HOURS:,}.")
        actions.schedule_inventory(store, **form.cleaned_data, actor=request.actor)
    return redirect(store)


@page(GET=Permission.VIEW)
def inventory(request: PageRequest, pk: int) -> HttpResponse:
    inventory = get_object_or_404(request.project.inventories.select_related("store"), pk=pk)
    drift = inventory.drift.filter(memory__id__isnull=False).select_related("memory__subject")
    chosen = drift.filter(kind=kind) if (kind := request.GET.get("kind")) else drift
    context = {
        "inventory": inventory,
        "store": inventory.store,
        "kinds": drift.values_list("kind").annotate(Count("id")).order_by("kind"),
        "page": paginate(request, chosen.order_by("pk"), columns=DRIFT_COLUMNS),
    }
    return render(request, "connections/inventory.html", context)
