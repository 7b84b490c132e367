"""The ways in which people sign in."""

from contextlib import contextmanager

import httpx
import pyotp
from django.test import Client
from django.utils import timezone
from oidc_provider_mock import run_server_in_thread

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


class Company:
    """An OpenID provider on loopback."""

    def __init__(self, server):
        self.app, self.url = server.app, f"http://localhost:{server.server_port}"
        self.http = httpx.Client(trust_env=False)
        self.environment = {
            "MEMORYADMIN_OIDC_ISSUER": self.url,
            "MEMORYADMIN_OIDC_CLIENT_ID": "memoryadmin",
            "MEMORYADMIN_OIDC_CLIENT_SECRET": "shared with the provider",
            "MEMORYADMIN_OIDC_NAME": "Acme",
        }

    def employs(self, subject, **claims):
        """A claim of None is left out."""
        claims = {"email": f"{subject}@acme.example", "email_verified": True} | claims
        given = {name: value for name, value in claims.items() if value is not None}
        self.http.put(f"{self.url}/users/{subject}", json=given).raise_for_status()

    def sends_back(self, client, subject, next="/", **claims):
        """The callback's address, with a code for this person."""
        self.employs(subject, **claims)
        there = client.get("/company/sign-in", {"next": next}).url
        return self.http.post(there, data={"sub": subject}).headers["Location"]

    def answer(self, client, subject, **claims):
        return client.get(self.sends_back(client, subject, **claims))

    def signed_in(self, subject, **claims):
        client = Client()
        response = self.answer(client, subject, **claims)
        assert response.status_code == 302, response.content
        return client


@contextmanager
def running_company():
    with run_server_in_thread(require_nonce=True) as server:
        company = Company(server)
        with company.http:
            yield company
