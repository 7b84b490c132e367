from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings


def accept_chunked(application: WSGIApplication) -> WSGIApplication:
    """Django reads a body with no Content-Length as empty, and Node's exporter sends no length."""

    def with_length(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
            # Django reads up to this length or the stream's end, and only once a view asks.
            # One byte over the limit lets that view see an oversized body for what it is.
            environ["CONTENT_LENGTH"] = str(settings.MAX_OTLP_BYTES + 1)
        return application(environ, start_response)

    return with_length
