"""How a route states who may use it. A test fails for any route that does not."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.ended_sessions import send_to_sign_in
from memoryadmin.accounts.models import Project, User
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.list_exports import Export

View = Callable[..., HttpResponseBase]

ANYONE = "anyone"
SIGNED_IN = "signed in"


class PageRequest(HttpRequest):
    """What a view under `page` receives."""

    user: User
    project: Project
    actor: Actor


def stating(view: View, access: object) -> View:
    vars(view)["access"] = access
    return view


def public(view: View) -> View:
    return stating(view, ANYONE)


def signed_in(view: View) -> View:
    return stating(_needing_sign_in(view), SIGNED_IN)


def _needing_sign_in(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return send_to_sign_in(request)
        return view(request, **kwargs)

    return guarded


def page(**permissions: Permission) -> Callable[[View], View]:
    """A page of one project, with the permission that each method needs: `page(GET=…, POST=…)`."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: PageRequest, project: str, **kwargs: Any) -> HttpResponseBase:
            # An outsider gets 404, which does not reveal that the project exists.
            request.project = get_object_or_404(request.user.projects(), slug=project)
            request.actor = Actor.of_user(request.user, request.project)
            request.actor.require(permissions[str(request.method)])
            try:
                return view(request, **kwargs)
            except Export as export:
                return export.response

        only_stated_methods = require_http_methods(list(permissions))
        return stating(never_cache(only_stated_methods(_needing_sign_in(guarded))), permissions)

    return decorate
