"""One-time sign-in links, which are how a new installation gets by with no default password."""

from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.models import SignInLink, User
from memoryadmin.accounts.tokens import new_token, token_digest

LINK_LIFETIME = timedelta(hours=12)


def installation_owner() -> User:
    defaults = {"email": "owner@localhost", "password": make_password(None)}
    return User.objects.get_or_create(is_owner=True, defaults=defaults)[0]


def mint_sign_in_path(user: User) -> str:
    """A new link for this user, which voids their earlier ones."""
    token = new_token()
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(
        user=user, digest=token_digest(token), expires_at=timezone.now() + LINK_LIFETIME
    )
    return reverse("sign-in-link", args=[token])


def spend_sign_in_link(token: str) -> User | None:
    links = SignInLink.objects.filter(digest=token_digest(token), expires_at__gt=timezone.now())
    link = links.select_related("user").first()
    # Of two requests that race, only the one whose DELETE hit the row signs in.
    return link.user if link and links.delete()[0] else None
