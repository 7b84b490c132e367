"""OTLP over HTTP."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)
from rest_framework.exceptions import AuthenticationFailed

from memoryadmin.accounts.access import View, stating
from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.api_access import actor_for_key
from memoryadmin.accounts.roles import Permission
from memoryadmin.ingest import bodies, otlp
from memoryadmin.ingest.receiving import receive_traces

logger = logging.getLogger(__name__)

JSON, PROTOBUF = "application/json", "application/x-protobuf"

# Exporters retry only 429, 502, 503 and 504. Whatever else we answer, they drop the batch.
_REFUSALS: dict[type[Exception], int] = {
    otlp.Malformed: 400,
    AuthenticationFailed: 401,
    PermissionDenied: 403,
    bodies.TooLarge: 413,
    bodies.UnknownEncoding: 415,
}
_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 503: {"Retry-After": "1"}}


def otlp_route(receive: Callable[[Actor, bytes, bool], Message]) -> View:
    def view(request: HttpRequest) -> HttpResponse:
        if request.method != "POST":
            return _refuse(request, 405, "OTLP requests are sent with POST.")
        try:
            actor = actor_for_key(request.headers.get("Authorization", ""))
            actor.require(Permission.ACT_AS_AGENT)
            if request.content_type not in (JSON, PROTOBUF):
                return _refuse(request, 415, f"Content-Type must be {PROTOBUF} or {JSON}.")
            return _answer(request, receive(actor, _body(request), request.content_type == JSON))
        except tuple(_REFUSALS) as error:
            return _refuse(request, _REFUSALS[type(error)], str(error))
        except (OperationalError, InterfaceError) as error:
            logger.error("The database refused a batch, which the sender will retry: %s", error)
            return _refuse(request, 503, "The database is busy or unavailable. Try again.")

    return stating(csrf_exempt(view), {"POST": Permission.ACT_AS_AGENT})


@otlp_route
def traces(actor: Actor, body: bytes, is_json: bool) -> Message:
    return receive_traces(otlp.parse_json(body) if is_json else otlp.parse_protobuf(body), actor)


@otlp_route
def logs(actor: Actor, body: bytes, is_json: bool) -> Message:
    response = ExportLogsServiceResponse()
    response.partial_success.error_message = "memoryadmin reads traces only, and keeps no logs."
    return response


@otlp_route
def metrics(actor: Actor, body: bytes, is_json: bool) -> Message:
    """Accepted and dropped, so that an exporter which sends every signal logs no errors."""
    return ExportMetricsServiceResponse()


def _body(request: HttpRequest) -> bytes:
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    sent = bodies.read_within(request, settings.MAX_OTLP_BYTES)
    return bodies.decompress(sent, encoding, settings.MAX_OTLP_BYTES)


def _answer(request: HttpRequest, message: Message, status: int = 200) -> HttpResponse:
    headers = _HEADERS.get(status)
    if request.content_type == PROTOBUF:
        return HttpResponse(message.SerializeToString(), PROTOBUF, status, headers=headers)
    text = json_format.MessageToJson(message, indent=None, ensure_ascii=False)
    return HttpResponse(text, JSON, status, headers=headers)


def _refuse(request: HttpRequest, status: int, message: str) -> HttpResponse:
    code = _RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT)
    return _answer(request, status_pb2.Status(code=code, message=message), status)
