from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django_htmx.middleware import HtmxDetails

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import reporting
from memoryadmin.findings.finding_state import shown
from memoryadmin.replays import budget, endpoints, panels
from memoryadmin.replays.actions import ask_opinion, start_replay
from memoryadmin.replays.forms import EndpointForm, ReplayForm
from memoryadmin.replays.models import Endpoint
from memoryadmin.replays.questions import Topic


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def language_model(request: PageRequest) -> HttpResponse:
    project = request.project
    saved = project.endpoints.first() or Endpoint()
    initial = {name: getattr(saved, name) for name in ("address", "model", *endpoints.LIMITS)}
    form = EndpointForm(request.POST or None, initial=initial, has_key=bool(saved.key))
    if form.is_valid():
        given = form.cleaned_data
        removes_key = given.pop("remove_key", False)
        given["key"] = given["key"] or ("" if removes_key else None)
        try:
            endpoint = endpoints.set_endpoint(**given, actor=request.actor)
        except endpoints.BadKey as refusal:
            form.add_error("key", str(refusal))
        except endpoints.BadAddress as refusal:
            form.add_error("address", str(refusal))
        else:
            messages.success(request, "Saved. Send a test to see that it works.")
            if saved.key and not (endpoint.key or removes_key):
                messages.warning(request, "The address changed, so the saved API key was removed.")
            return redirect("language-model", project.slug)
    context = {
        "form": form,
        "endpoint": saved.pk and saved,
        "spent": budget.spent_today(project.pk),
    }
    return render(request, "replays/language_model.html", context)


@page(POST=Permission.ADMINISTER)
def test(request: PageRequest) -> HttpResponse:
    with reporting(request, "The test worked: the model answered."):
        endpoints.try_endpoint(actor=request.actor)
    return redirect("language-model", request.project.slug)


@page(POST=Permission.ADMINISTER)
def remove(request: PageRequest) -> HttpResponse:
    with reporting(request, "The language model is off, and its API key is deleted."):
        endpoints.remove_endpoint(endpoints.endpoint_of(request.project), actor=request.actor)
    return redirect("language-model", request.project.slug)


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def replays(request: PageRequest, uid: UUID) -> HttpResponse:
    decision = get_object_or_404(request.project.decisions.select_related("trace"), uid=uid)
    if request.method == "POST":
        with reporting(request, "The replay has started."):
            if not (form := ReplayForm(request.POST)).is_valid():
                raise Refused("Choose a memory to leave out.")
            start_replay(decision, **form.cleaned_data, actor=request.actor)
    elif HtmxDetails(request):
        return render(request, "replays/replays.html", panels.replays_panel(decision))
    return redirect(decision)


@page(GET=Permission.VIEW, POST=Permission.REPAIR)
def finding_opinion(request: PageRequest, uid: UUID) -> HttpResponse:
    return _opinion(request, get_object_or_404(shown(request.project), uid=uid))


@page(GET=Permission.VIEW, POST=Permission.REVIEW)
def promotion_opinion(request: PageRequest, uid: UUID) -> HttpResponse:
    return _opinion(request, get_object_or_404(request.project.promotions, uid=uid))


def _opinion(request: PageRequest, topic: Topic) -> HttpResponse:
    if request.method == "POST":
        with reporting(request, "The model is being asked for a second opinion."):
            ask_opinion(topic, actor=request.actor)
    elif HtmxDetails(request):
        return render(request, "replays/opinion.html", panels.opinion_panel(topic, request.actor))
    return redirect(topic)
