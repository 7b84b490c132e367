"""The ways in which people sign in."""

import pyotp
from django.test import Client
from django.utils import timezone

from memoryadmin.accounts.two_factor.codes import set_second_factor

PASSWORD = "a long enough phrase"
SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


def is_signed_in(client):
    return client.get("/account").status_code == 200


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return user


def enter_password(client, email, password=PASSWORD, **more):
    return client.post("/sign-in", {"username": email, "password": password}, **more)


def code(steps=0, secret=SECRET):
    return pyotp.TOTP(secret).at(timezone.now(), counter_offset=steps)


def halfway(user, *, is_set_up=True):
    """A browser in which the right password was typed, and no code yet."""
    with_password(user)
    if is_set_up:
        set_second_factor(user, secret=SECRET, step=0)
    client = Client()
    assert enter_password(client, user.email).url.startswith("/two-factor")
    return client
