"""OpenID Connect. Authlib checks the state, signature, issuer, audience, time and nonce."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError
from requests import RequestException

from memoryadmin.core.environment import IdentityProvider
from memoryadmin.core.errors import Refused

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
DISCOVERY_SECONDS = 300  # how long a signing key that the provider withdrew is still believed

_EXPLANATIONS = {
    "mismatching_state": "That sign-in began in another browser, or too long ago. Try again.",
    "access_denied": "The sign-in was cancelled, or your company's sign-in service refused it.",
    "invalid_client": (
        "Your company's sign-in service does not accept memoryadmin's client id or secret. "
        "Tell whoever runs this installation."
    ),
}


class ProviderDown(Refused):
    pass


@dataclass(frozen=True)
class Claims:
    issuer: str
    subject: str
    verified_email: str
    groups: list[str] | None  # None if the provider says that it left them out


def send_to_provider(request: HttpRequest, provider: IdentityProvider, back: str) -> HttpResponse:
    with _explaining():
        return _client(provider).authorize_redirect(request, back)


def claims_from(request: HttpRequest, provider: IdentityProvider) -> Claims:
    """What the provider says about the person whom it sent back."""
    client = _client(provider)
    with _explaining():
        token = client.authorize_access_token(request)
        if "id_token" not in token:
            raise ValueError("The answer has no ID token.")
        said: dict[str, Any] = dict(token["userinfo"])
        if not (_is_text(said["sub"]) and len(said["sub"]) <= 255):
            raise ValueError("The ID token has no usable subject.")
        is_thin = not {"email", "email_verified", provider.groups_claim} <= said.keys()
        more = {}
        if is_thin and "userinfo_endpoint" in client.server_metadata:
            more = dict(client.userinfo(token=token))
    # A mark of verification counts only for the address that it came with.
    email = _verified_email(said, provider) or _verified_email(more, provider)
    groups = (more | said).get(provider.groups_claim)
    if groups is None and _omits_groups(more | said, provider):
        return Claims(provider.issuer, said["sub"], email, None)
    if groups is None:  # most providers send groups only for a scope that asks for them
        logger.warning(
            "The identity provider sent no “%s” claim. If this person is in a group, check "
            "MEMORYADMIN_OIDC_SCOPES and MEMORYADMIN_OIDC_GROUPS_CLAIM.",
            provider.groups_claim,
        )
    names = groups if isinstance(groups, list) else [groups]
    return Claims(
        provider.issuer, said["sub"], email, sorted({str(n) for n in names if _is_text(n)})
    )


def _omits_groups(said: dict[str, Any], provider: IdentityProvider) -> bool:
    """Above 200 groups, Entra ID sends one of these two marks in place of the list."""
    elsewhere = said.get("_claim_names")
    if isinstance(elsewhere, dict) and provider.groups_claim in elsewhere:
        return True
    return provider.groups_claim == "groups" and said.get("hasgroups") in (True, "true")


def _verified_email(said: dict[str, Any], provider: IdentityProvider) -> str:
    email, mark = said.get("email"), said.get("email_verified", provider.trusts_email)
    return str(email).lower() if _is_text(email) and mark in (True, "true") else ""


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


def _client(provider: IdentityProvider) -> DjangoOAuth2App:
    return _client_during(provider, int(time.monotonic() // DISCOVERY_SECONDS))


@lru_cache(maxsize=1)
def _client_during(provider: IdentityProvider, period: int) -> DjangoOAuth2App:
    return DjangoOAuth2App(
        DjangoIntegration("company"),
        client_id=provider.client_id,
        client_secret=provider.client_secret or None,
        issuer=provider.issuer,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": provider.scopes,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except RequestException as error:
        logger.warning("The identity provider failed to answer: %s", error)
        raise ProviderDown(
            "Your company's sign-in service is not answering. Try again soon."
        ) from None
    except (AuthlibBaseError, JoseError, ValueError, RuntimeError) as error:
        # Anyone can put an error in the callback's address, so the page never quotes it.
        logger.warning("Company sign-in was refused: %.300r", str(error))
        otherwise = (
            "The answer from your company's sign-in service could not be verified. "
            "Whoever runs this installation can find the reason in the server's log."
        )
        raise Refused(_EXPLANATIONS.get(getattr(error, "error", ""), otherwise)) from None
