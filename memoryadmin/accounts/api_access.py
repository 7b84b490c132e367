"""Access to API routes, where a key names the project."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import extend_schema
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, MethodNotAllowed
from rest_framework.generics import GenericAPIView, ListCreateAPIView
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.views import APIView

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import ApiKey, Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.accounts.tokens import token_digest
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import select_models

M = TypeVar("M", bound=Model)


def actor_for_key(authorization: str) -> Actor:
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise AuthenticationFailed("No API key. Send the header “Authorization: Bearer KEY”.")
    key = next(iter(select_models(ApiKey, "digest", [token_digest(token.strip())])), None)
    if key is None:
        raise AuthenticationFailed("This API key is not known here.")
    if key.revoked_at:
        raise AuthenticationFailed("This API key was revoked.")
    if key.has_expired:
        raise AuthenticationFailed("This API key was rotated, and has expired. Use the new one.")
    [key.project] = select_models(Project, "id", [key.project_id])
    return Actor.of_key(key)


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        return None, actor_for_key(request.headers.get("Authorization", ""))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class StatedPermission(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        method, actor = str(request.method), cast(Actor, request.auth)
        permission = getattr(view, "access", {}).get(method)
        if permission is None:
            raise MethodNotAllowed(method)
        try:
            actor.require(permission)
        except PermissionDenied:
            if permission is Permission.REVIEW:
                audit.record("review.refused", actor)
            raise
        return True


class ProjectAPIView(GenericAPIView[M]):
    """An API route. It sees only the rows of its key's project."""

    access: ClassVar[dict[str, Permission]]
    post_serializer_class: ClassVar[type[BaseSerializer[Any]] | None] = None  # if not the rows' own
    authentication_classes = [KeyAuthentication]
    permission_classes = [StatedPermission]

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    def get_queryset(self) -> QuerySet[M]:
        rows = super().get_queryset()
        if getattr(self, "swagger_fake_view", False):
            return rows.none()
        return rows.filter(project_id=self.actor.project_id)

    def get_serializer_class(self) -> type[BaseSerializer[M]]:
        if self.post_serializer_class and self.request.method == "POST":
            return self.post_serializer_class
        return super().get_serializer_class()

    def validated(self) -> dict[str, Any]:
        """The request's body, as checked by the view's serializer."""
        serializer = self.get_serializer(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def unpaged_response(self, rows: Iterable[object]) -> Response:
        """For a view whose serializer is `unpaged`."""
        return Response(self.get_serializer({"results": rows, "next": None}).data)


# These have comments, because a docstring would become each route's description in the schema.
class ListAndAddView(ProjectAPIView[M], ListCreateAPIView[M]):
    add: Callable[..., M]  # takes the body's fields and the actor

    def perform_create(self, serializer: BaseSerializer[M]) -> None:
        serializer.instance = self.add(**serializer.validated_data, actor=self.actor)


class RemoveView(ProjectAPIView[M]):
    remove: Callable[..., None]  # takes the row and the actor

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        self.remove(self.get_object(), actor=self.actor)
        return Response(status=204)
