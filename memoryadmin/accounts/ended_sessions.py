"""Sends someone who is not signed in to the sign-in page, and afterwards back to their page."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect

UNDONE = "undone"  # in the session: the page whose form was sent too late


def send_to_sign_in(request: HttpRequest) -> HttpResponse:
    is_htmx, is_form = "HX-Request" in request.headers, request.method == "POST"
    destination = _page_behind(request) if is_htmx or is_form else request.get_full_path()
    if is_form:
        request.session[UNDONE] = destination
    response = redirect_to_login(destination)
    # htmx would follow a redirect itself, and put the sign-in page inside the old one.
    return HttpResponseClientRedirect(response.url) if is_htmx else response


def _page_behind(request: HttpRequest) -> str:
    return next(filter(_can_be_opened, _candidates(request)), "/")


def _candidates(request: HttpRequest) -> Iterator[str]:
    """The page that the browser names. Failing that, `/review/ID/approve` gives `/review/ID`."""
    named = request.headers.get("HX-Current-URL") or request.headers.get("Referer")
    if named and url_has_allowed_host_and_scheme(named, request.get_host()):
        yield urlsplit(named)._replace(scheme="", netloc="", fragment="").geturl()
    yield (path := request.get_full_path())
    path = path.partition("?")[0]
    while path := path.rpartition("/")[0]:
        yield path


def _can_be_opened(address: str) -> bool:
    with suppress(Resolver404):
        view = resolve(unquote(address.partition("?")[0]))
        if isinstance(access := vars(view.func).get("access"), dict):
            return "GET" in access
        return view.url_name in ("account", "projects")
    return False
