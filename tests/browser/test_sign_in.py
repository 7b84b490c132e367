"""Signing in through nginx, over TLS, as a company would."""

import shutil
import ssl
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from memoryadmin.operations.server.sockets import is_listening
from tests.accounts.people import PASSWORD, code
from tests.accounts.provider import running_company
from tests.ports import free_port
from tests.running import eventually
from tests.spans import Run, request_of

pytestmark = pytest.mark.browser

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    client_max_body_size 64m;
    location / {
      proxy_pass http://127.0.0.1:%d;
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }
  }
}
"""
CERTIFICATE = (
    "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 1 "
    "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
)


@contextmanager
def nginx(directory, outer, inner):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "Install nginx."
    subprocess.run(CERTIFICATE.split(), cwd=directory, check=True, capture_output=True)
    (directory / "nginx.conf").write_text(NGINX % (outer, inner))
    with subprocess.Popen(
        [program, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    ) as process:
        try:
            eventually(lambda: is_listening("127.0.0.1", outer))
            yield
        finally:
            process.terminate()


@pytest.fixture
def company():
    with running_company() as company:
        yield company


@pytest.fixture
def site(server, company, tmp_path):
    outer, inner = free_port(), free_port()
    server.inside = f"http://127.0.0.1:{inner}"
    server.environment |= company.environment | {
        "MEMORYADMIN_PUBLIC_URL": f"https://127.0.0.1:{outer}",
        "MEMORYADMIN_TRUSTED_PROXIES": "127.0.0.1",
        "MEMORYADMIN_INTERNAL_HOSTS": "web",
        "MEMORYADMIN_REQUIRE_TWO_FACTOR": "true",
    }
    with nginx(tmp_path, outer, inner):
        yield server.start(port=inner)


@pytest.fixture
def page(browser):
    """Like the usual page, but it accepts our own certificate."""
    page, errors = browser.new_page(ignore_https_errors=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    yield page
    page.close()
    assert errors == []


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_the_owner_sets_up_two_factor_and_a_colleague_comes_from_the_company(site, company, page):
    page.goto(site.sign_in_link)
    expect(page.locator(".qr svg")).to_be_visible()
    secret = page.locator("#secret").inner_text()
    page.get_by_label("Code", exact=True).fill(code(secret=secret))
    click(page, "Turn on")
    click(page, "I have saved them", "link")
    page.goto(f"{site.url}/account")
    page.get_by_label("New password").fill(PASSWORD)
    click(page, "Save password")
    click(page, "Sign out")

    page.goto(f"{site.url}/p/default/members")
    page.get_by_label("Email").fill("owner@localhost")
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in")
    page.get_by_label("Code").fill(code(1, secret))
    click(page, "Continue")
    page.get_by_label("Group", exact=True).fill("support")
    click(page, "Give role")
    click(page, "API keys", "link")
    click(page, "Rotate", "link")
    click(page, "Rotate key")
    expect(page.locator("#token")).to_contain_text("ma_agent_")
    click(page, "Sign out")

    company.employs("kim", groups=["support"])
    page.goto(f"{site.url}/p/default/review")
    click(page, "Sign in with Acme", "link")
    page.get_by_label("Who").fill("kim")
    click(page, "Allow")
    expect(page).to_have_url(f"{site.url}/p/default/review")
    cookies = {cookie["name"]: cookie for cookie in page.context.cookies(site.url)}
    assert cookies["memoryadmin_session"]["httpOnly"]
    assert cookies["memoryadmin_session"]["secure"] and cookies["memoryadmin_csrf"]["secure"]


def test_programs_inside_need_no_tls_and_clients_outside_are_told_apart(site, tmp_path):
    spans = request_of(Run("ann").writes("k", "Likes tea").spans, "shop").SerializeToString()
    headers = {"Host": "web", "Authorization": f"Bearer {site.printed['MEMORYADMIN_KEY']}"}
    with httpx.Client(base_url=site.inside, headers=headers, trust_env=False) as inside:
        assert inside.get("/healthz", headers={"Host": "any"}).status_code == 200
        protobuf = {"Content-Type": "application/x-protobuf", "Host": "any"}
        assert inside.post("/v1/traces", content=spans, headers=protobuf).status_code == 200
        admin = {"Authorization": f"Bearer {site.key('admin')}"}
        assert len(inside.get("/api/v1/memories", headers=admin).json()["results"]) == 1
        assert inside.get("/sign-in").headers["Location"] == f"{site.url}/sign-in"

    def fail_from(address, names):
        trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        transport = httpx.HTTPTransport(verify=trust, local_address=address)
        with httpx.Client(base_url=site.url, transport=transport, timeout=60) as outside:
            form = outside.get("/sign-in")
            assert form.headers["Strict-Transport-Security"].startswith("max-age=31536000")
            headers = {"Origin": site.url, "X-CSRFToken": form.cookies["memoryadmin_csrf"]}
            return [
                outside.post(
                    "/sign-in",
                    data={"username": f"{name}@a.example", "password": "wrong"},
                    headers=headers | {"X-Forwarded-For": f"192.0.2.{name}"},
                ).status_code
                for name in names
            ]

    assert fail_from("127.0.0.2", [1, 2]) + fail_from("127.0.0.3", [3]) == [200] * 3
    listing = "print(*Attempt.objects.order_by('pk').values_list('address', flat=True))"
    first, second, third = site.run("shell", "-v", "0", "-c", listing).stdout.split()
    assert first == second != third
