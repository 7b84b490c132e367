from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.makers import ItemKind, with_makers
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import offer_export
from memoryadmin.core.pages import paginate, reporting
from memoryadmin.core.shown_once import redirect_showing, take_secret
from memoryadmin.notifications import mail
from memoryadmin.notifications.actions import add_channel, remove_channel, send_test
from memoryadmin.notifications.models import MAX_ADDRESS_LENGTH, Channel, Delivery
from memoryadmin.notifications.topics import Topic

_CHANNEL_COLUMNS = {
    "Name": "name",
    "Kind": "kind",
    "Topics": "topics",
    "Last attempt": "last_tried_at",
    "Last error": "last_error",
}
_DELIVERY_COLUMNS = {
    "Notice": "text",
    "Channel": "channel__name",
    "State": "state",
    "Attempts": "attempts",
    "Created": "created_at",
    "Error": "error",
}


class ChannelForm(forms.Form):
    kind = forms.ChoiceField(choices=Channel.Kind.choices)
    name = forms.CharField(
        max_length=80,
        widget=forms.TextInput({"placeholder": "#support-ops"}),
        error_messages={"required": "Give the channel a name."},
    )
    address = forms.CharField(
        label="URL or email address",
        max_length=MAX_ADDRESS_LENGTH,
        widget=forms.TextInput({"size": 28, "autocomplete": "off"}),
        error_messages={"required": "Enter the URL or the email address to send to."},
    )
    topics = forms.MultipleChoiceField(
        choices=Topic.choices,
        initial=Topic.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one topic."},
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not mail.is_configured():
            kinds = [kind for kind in Channel.Kind.choices if kind[0] != Channel.Kind.EMAIL]
            self.fields["kind"] = forms.ChoiceField(choices=kinds)


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def channels(request: PageRequest) -> HttpResponse:
    project, form = request.project, ChannelForm(request.POST or None)
    if request.GET.get("list") == "channels":
        offer_export(request, project.channels.order_by("pk"), _CHANNEL_COLUMNS)
    if form.is_valid():
        try:
            secret = add_channel(**form.cleaned_data, actor=request.actor).secret
        except Refused as refusal:
            form.add_error("address", str(refusal))
        else:
            messages.success(request, "Channel added. Send a test to see that it works.")
            here = reverse("notifications", args=[project.slug])
            return redirect_showing(request, here, secret) if secret else redirect(here)
    latest = project.deliveries.select_related("channel").order_by("-pk")
    deliveries = paginate(request, latest, 20, columns=_DELIVERY_COLUMNS)
    context = {
        "form": form,
        "secret": take_secret(request),
        "channels": with_makers(project, ItemKind.CHANNEL, project.channels.order_by("pk")),
        "page": deliveries,
        "waiting": any(delivery.state == Delivery.State.PENDING for delivery in deliveries),
        "can_email": mail.is_configured(),
    }
    return render(request, "notifications/channels.html", context)


@page(POST=Permission.ADMINISTER)
def test(request: PageRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(request.project.channels, pk=pk)
    with reporting(request, "A test is on its way. Its result appears below."):
        send_test(channel, actor=request.actor)
    return redirect("notifications", request.project.slug)


@page(POST=Permission.ADMINISTER)
def remove(request: PageRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(request.project.channels, pk=pk)
    with reporting(request, "Channel removed."):
        remove_channel(channel, actor=request.actor)
    return redirect("notifications", request.project.slug)
