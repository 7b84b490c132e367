"""Company sign-in against oidc-provider, a certified OpenID provider, running on loopback."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import httpx
import pytest
from django.test import Client

from memoryadmin.core.environment import identity_provider
from tests.accounts.people import is_signed_in
from tests.cast import database_text, text_of

pytestmark = pytest.mark.node

CALLBACK = "http://testserver/company/callback"
SECRETS = {"plain": "sesame", "punctuated": "a+b/c%2F:d~e=", "public": ""}
CLIENTS = [
    {"client_id": name, "redirect_uris": [CALLBACK]}
    | ({"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"})
    for name, secret in SECRETS.items()
]


class RealProvider:
    def __init__(self, issuer, staff_file):
        self.issuer, self.staff_file = issuer, staff_file

    def settings(self, client="plain", **changes):
        given = {"ISSUER": self.issuer, "CLIENT_ID": client, "CLIENT_SECRET": SECRETS[client]}
        given |= {"SCOPES": "profile groups"} | changes
        return identity_provider({f"MEMORYADMIN_OIDC_{k}": v for k, v in given.items()})

    def sends_back(self, address, *, cancels=False, **claims):
        """Kim goes through the provider's own pages. Returns our callback's address."""
        kim = {"email": "kim@acme.example", "email_verified": True, "groups": ["support"]}
        self.staff_file.write_text(json.dumps({"kim": kim | claims}))
        with httpx.Client(trust_env=False) as browser:
            page = browser.get(address)
            while not page.headers.get("Location", "").startswith(CALLBACK):
                if page.is_redirect:
                    page = browser.get(urljoin(self.issuer, page.headers["Location"]))
                elif cancels:
                    page = browser.get(re.search(r'href="([^"]+/abort)"', page.text)[1])
                else:
                    prompt = re.search(r'name="prompt" value="(\w+)"', page.text)[1]
                    form = {"prompt": prompt, "login": "kim", "password": "any"}
                    page = browser.post(page.url, data=form)
        return page.headers["Location"]

    def answer(self, client, next="/", **choices):
        address = client.get("/company/sign-in", {"next": next}).url
        return client.get(self.sends_back(address, **choices))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("node") / "provider"
    shutil.copytree(Path(__file__).with_name("node"), directory)
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier"]
    install = ["npm", "install", "--ignore-scripts", "--prefer-offline", *quiet]
    subprocess.run(install, cwd=directory, check=True, timeout=600)
    return directory


@contextmanager
def running(directory, *, has_user_info):
    staff_file = directory / "staff.json"
    options = {"clients": CLIENTS, "staffFile": str(staff_file), "hasUserInfo": has_user_info}
    command = ["node", directory / "provider.js", json.dumps(options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = next(line for line in process.stdout if line.startswith("issuer "))
            yield RealProvider(said.split()[1], staff_file)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def provider(installed):
    with running(installed, has_user_info=True) as provider:
        yield provider


@pytest.fixture(autouse=True)
def _support_reviews(api, settings, provider):
    settings.OIDC = provider.settings()
    api.post("group-roles", {"group": "support", "role": "reviewer"})


def roles(api):
    return {member["email"]: member["role"] for member in api.list("members")}


def assert_refused(response, reason):
    assert (response.status_code, is_signed_in(response.client)) == (403, False)
    assert reason in text_of(response.text)


@pytest.mark.parametrize("kind", SECRETS)
def test_each_kind_of_client_signs_a_member_in(provider, settings, api, client, kind):
    settings.OIDC = provider.settings(kind)

    assert provider.answer(client, next="/p/shop/review").url == "/p/shop/review"

    assert roles(api) == {"kim@acme.example": "reviewer"}
    assert client.get("/p/shop/review").status_code == 200
    assert client.get("/p/shop/keys").status_code == 403


def test_groups_may_come_in_the_signed_id_token(installed, settings, api, client):
    with running(installed, has_user_info=False) as provider:
        settings.OIDC = provider.settings()
        provider.answer(client)
    assert roles(api) == {"kim@acme.example": "reviewer"}


def test_the_role_follows_the_groups_at_each_sign_in(provider, api):
    api.post("group-roles", {"group": "leads", "role": "administrator"})
    provider.answer(Client(), groups=["support", "leads"])
    assert roles(api) == {"kim@acme.example": "administrator"}

    assert_refused(provider.answer(Client(), groups=["sales"]), "None of your groups")
    assert roles(api) == {}


@pytest.mark.parametrize(
    ("choices", "reason"),
    [({"cancels": True}, "was cancelled"), ({"email_verified": False}, "no verified email")],
)
def test_a_refused_sign_in_makes_no_account(provider, client, choices, reason):
    assert_refused(provider.answer(client, **choices), reason)
    assert "kim@" not in database_text()


def test_a_code_that_was_issued_for_another_pkce_challenge_is_refused(provider, client, caplog):
    address = urlsplit(client.get("/company/sign-in").url)
    asked = dict(parse_qsl(address.query))
    assert asked["code_challenge_method"] == "S256"
    altered = address._replace(query=urlencode(asked | {"code_challenge": "a" * 43}))

    assert_refused(client.get(provider.sends_back(altered.geturl())), "could not be verified")
    assert "invalid_grant" in caplog.text


def test_a_wrong_client_secret_is_named(provider, settings, client):
    settings.OIDC = provider.settings(CLIENT_SECRET="wrong")
    assert_refused(provider.answer(client), "client id or secret")


def test_without_the_groups_scope_the_log_names_the_variable(provider, settings, client, caplog):
    settings.OIDC = provider.settings(SCOPES="profile")
    assert_refused(provider.answer(client), "None of your groups")
    assert "MEMORYADMIN_OIDC_SCOPES" in caplog.text
