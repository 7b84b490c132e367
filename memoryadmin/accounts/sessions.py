"""Every session begins here. Until the last factor is passed, nobody is signed in."""

import time
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, logout, update_session_auth_hash
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.crypto import constant_time_compare

from memoryadmin.accounts.backends import may_sign_in_locally
from memoryadmin.accounts.ended_sessions import UNDONE
from memoryadmin.accounts.models import User

LOCAL_LIFETIME = timedelta(days=14)
HALFWAY_LIFETIME = timedelta(minutes=10)
FRESH_SECONDS = 15 * 60
NOT_FRESH = "Nothing was changed. Sign in again first, to show that it is still you."


def pass_first_factor(request: HttpRequest, user: User, destination: str) -> HttpResponse:
    """After a right password, a sign-in link, or an invitation that made the account."""
    undone = request.session.get(UNDONE)
    logout(request)
    request.session.update({"destination": destination, UNDONE: undone})
    if not (user.has_second_factor or settings.REQUIRE_TWO_FACTOR):
        return HttpResponseRedirect(pass_last_factor(request, user))
    request.session["halfway"] = [user.pk, user.get_session_auth_hash()]
    request.session.set_expiry(HALFWAY_LIFETIME)
    return redirect("two-factor" if user.has_second_factor else "set-up-two-factor")


def halfway_user(request: HttpRequest) -> User | None:
    """Who passed the first factor, unless their credentials have changed since."""
    pk, proof = request.session.get("halfway", (None, ""))
    user = User.objects.filter(pk=pk).first()
    if user and constant_time_compare(proof, user.get_session_auth_hash()):
        return user if may_sign_in_locally(user) else None
    return None


def pass_last_factor(request: HttpRequest, user: User) -> str:
    """Returns where they were going."""
    return _begin(request, user, "PasswordBackend", LOCAL_LIFETIME)


def come_from_company(request: HttpRequest, user: User, hours: int) -> str:
    return _begin(request, user, "CompanyBackend", timedelta(hours=hours))


def keep_this_one(request: HttpRequest, user: User) -> None:
    """After a change that ends the user's sessions."""
    request.user = user
    update_session_auth_hash(request, user)


def may_change_credentials(request: HttpRequest) -> bool:
    """A browser that was left signed in must not be enough to take the account."""
    user = request.user
    if not isinstance(user, User) or (settings.OIDC and user.is_from_company):
        return False
    has_none = not (user.has_usable_password() or user.has_second_factor)
    return has_none or time.time() - float(request.session.get("began", 0)) < FRESH_SECONDS


def _begin(request: HttpRequest, user: User, backend: str, lifetime: timedelta) -> str:
    destination = str(request.session.get("destination", "/"))
    if request.session.get(UNDONE) == destination:
        messages.warning(
            request, "Nothing was done, because you had been signed out. Please try it again."
        )
    logout(request)
    request.session.clear_expired()
    login(request, user, f"memoryadmin.accounts.backends.{backend}")
    request.session["began"] = time.time()
    request.session.set_expiry(lifetime)  # a fixed time, which activity does not move
    return destination
