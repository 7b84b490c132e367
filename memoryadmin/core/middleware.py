import re
from collections.abc import Callable
from typing import Any

from django.core.signals import request_started
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, JsonResponse

Handler = Callable[[HttpRequest], HttpResponse]

_BOUNDARY = re.compile(r';\s*boundary=("[^"]*"|[^;]*)', re.IGNORECASE)


@receiver(request_started)
def read_as_utf8(environ: dict[str, Any] | None = None, **_: object) -> None:
    """Before any middleware, Django decodes the query with whatever codec `charset` names.

    Some codecs raise, and others can spell a NUL or a lone surrogate.
    """
    if environ and ";" in (stated := environ.get("CONTENT_TYPE", "")):
        boundary = _BOUNDARY.search(stated)
        environ["CONTENT_TYPE"] = stated.partition(";")[0] + (boundary[0] if boundary else "")


def content_security_policy(get_response: Handler) -> Handler:
    """Pages show text that outsiders wrote, so they run and load only our own files."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response["Content-Security-Policy"] = (
            "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        )
        response["Cross-Origin-Resource-Policy"] = "same-origin"
        response["Permissions-Policy"] = "camera=(), geolocation=(), microphone=(), payment=()"
        return response

    return middleware


def refuse_nul_in_url(get_response: Handler) -> Handler:
    """PostgreSQL cannot compare text with a NUL, so no lookup may receive one."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return JsonResponse({"detail": "The address contains a NUL character."}, status=400)
        return get_response(request)

    return middleware
