"""Carries a secret across a redirect, so that a reload neither makes another nor shows it again.

    return redirect_showing(request, reverse("keys", args=[slug]), token)  # after the POST
    context = {"token": take_secret(request)}                              # on that page

The secret waits in the session, encrypted, and only for the page at that path.
"""

import json
import time
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from django.http import HttpRequest, HttpResponseRedirect

from memoryadmin.core.encryption import WrongSecret, decrypt, encrypt

KEY, LIFETIME_SECONDS = "shown_once", 5 * 60


def redirect_showing(request: HttpRequest, url: str, secret: object) -> HttpResponseRedirect:
    """`secret` is any JSON value."""
    sealed = [time.time() + LIFETIME_SECONDS, encrypt(json.dumps(secret).encode())]
    request.session[KEY] = _waiting(request) | {unquote(urlsplit(url).path): sealed}
    return HttpResponseRedirect(url)


def take_secret(request: HttpRequest) -> Any:
    """What was kept for this page, or None. A live update never uses it up."""
    if KEY not in request.session or request.method != "GET" or "HX-Request" in request.headers:
        return None
    waiting = _waiting(request)
    _, sealed = waiting.pop(request.path, (0, ""))
    if waiting:
        request.session[KEY] = waiting
    else:
        del request.session[KEY]
    with suppress(WrongSecret):  # the installation's secret was replaced meanwhile
        return json.loads(decrypt(sealed)) if sealed else None
    return None


def _waiting(request: HttpRequest) -> dict[str, Any]:
    kept = request.session.get(KEY, {})
    return {path: sealed for path, sealed in kept.items() if sealed[0] > time.time()}
