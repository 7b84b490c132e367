"""Small helpers for views."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseRedirect, JsonResponse
from django.utils.http import url_has_allowed_host_and_scheme

from memoryadmin.core.errors import Refused
from memoryadmin.core.list_exports import Columns, Completer, offer_export
from memoryadmin.core.pagination import BadCursor, Page, page_of


def paginate(
    request: HttpRequest,
    rows: QuerySet[Any],
    size: int = 50,
    *,
    columns: Columns | None = None,
    complete: Completer | None = None,
) -> Page:
    """The first page, if the one asked for has been emptied or is none of this list."""
    if columns:
        offer_export(request, rows, columns, complete)
    page = None
    with suppress(BadCursor):
        if cursor := request.GET.get("page"):
            page = page_of(rows, cursor, size)
    page = page or page_of(rows, "", size)
    if complete:
        complete(page.rows)
    page.can_export = bool(columns)
    return page


def public_url(request: HttpRequest, path: str = "") -> str:
    return (settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}") + path


def json_download(document: dict[str, Any], name: str) -> JsonResponse:
    return JsonResponse(
        document,
        json_dumps_params={"indent": 2, "ensure_ascii": False},
        headers={"Content-Disposition": f'attachment; filename="{name}.json"'},
    )


def back(request: HttpRequest, otherwise: str) -> HttpResponseRedirect:
    """To the page that the form was on."""
    referrer = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(referrer, request.get_host())
    return HttpResponseRedirect(referrer if is_ours else otherwise)


@contextmanager
def reporting(request: HttpRequest, success: str) -> Iterator[None]:
    """Tell the member, on the next page they see, how the change inside went."""
    try:
        yield
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, success)
