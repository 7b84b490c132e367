from functools import partial
from typing import Any, cast

import pyotp
import segno
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from memoryadmin.accounts import sessions
from memoryadmin.accounts.access import PageRequest, public, signed_in
from memoryadmin.accounts.models import User
from memoryadmin.accounts.throttle import throttled_check, with_throttled_page
from memoryadmin.accounts.two_factor import codes
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import reporting
from memoryadmin.core.shown_once import redirect_showing


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=40,
        widget=forms.TextInput({"autocomplete": "one-time-code", "autofocus": True}),
    )


class SetUpForm(CodeForm):
    # It travels in the form, so that we store no secret until it is proved, and then encrypted.
    secret = forms.RegexField(r"\A[A-Z2-7]{32}\Z")

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors:
            given["step"] = codes.step_of(given["code"], given["secret"])
            if given["step"] is None:
                self.add_error(
                    "code", "That code is wrong. Check that your phone's clock is right."
                )
        return given


@public
@never_cache
@with_throttled_page
def ask(request: HttpRequest) -> HttpResponse:
    if (user := sessions.halfway_user(request)) is None:
        return redirect("sign-in")
    form = CodeForm(request.POST or None)
    if form.is_valid():
        check = partial(codes.spend_code, user, form.cleaned_data["code"])
        if throttled_check(request, "code", str(user.pk), check):
            return HttpResponseRedirect(sessions.pass_last_factor(request, user))
        form.add_error("code", "That code is wrong, or was already used.")
    return render(request, "accounts/two_factor.html", {"form": form})


@public
@never_cache
def set_up(request: HttpRequest) -> HttpResponse:
    if halfway := sessions.halfway_user(request):
        if halfway.has_second_factor:
            return redirect("two-factor")
    elif not sessions.may_change_credentials(request):
        return redirect("account")
    user, form = halfway or cast(User, request.user), SetUpForm(request.POST or None)
    if form.is_valid():
        return _turn_on(request, user, form.cleaned_data["secret"], form.cleaned_data["step"])
    secret = getattr(form, "cleaned_data", {}).get("secret") or pyotp.random_base32()
    address = pyotp.TOTP(secret).provisioning_uri(name=user.email, issuer_name="memoryadmin")
    drawing = segno.make_qr(address).svg_inline(scale=4, light="#fff")
    context = {"form": form, "secret": secret, "drawing": drawing, "is_required": bool(halfway)}
    return render(request, "accounts/set_up_two_factor.html", context)


def _turn_on(request: HttpRequest, user: User, secret: str, step: int) -> HttpResponse:
    try:
        recovery_codes = codes.set_second_factor(user, secret=secret, step=step)
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect("sign-in")
    if request.user.is_authenticated:
        sessions.keep_this_one(request, user)
        destination = "/"
    else:
        destination = sessions.pass_last_factor(request, user)
    context = {"codes": "\n".join(recovery_codes), "destination": destination}
    return redirect_showing(request, reverse("account"), context)


@signed_in
@require_POST
def turn_off(request: PageRequest) -> HttpResponse:
    if sessions.may_change_credentials(request):
        with reporting(request, "Two-factor sign-in is off."):
            codes.remove_second_factor(request.user)
            sessions.keep_this_one(request, request.user)
    else:
        messages.error(request, sessions.NOT_FRESH)
    return redirect("account")
