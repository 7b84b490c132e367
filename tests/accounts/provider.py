"""An OpenID provider on loopback. It insists on PKCE and the client's secret, and can misbehave."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.test import Client
from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "memoryadmin", "sesame"
CONSENT = '<form method="post"><input name="sub" aria-label="Who"><button>Allow</button></form>'


class Company(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://localhost:{self.server_port}"
        self.published_key = self.signing_key = ECKey.generate_key("P-256")
        self.staff, self.grants, self.withheld = {}, {}, set()
        self.environment = {
            "MEMORYADMIN_OIDC_ISSUER": self.url,
            "MEMORYADMIN_OIDC_CLIENT_ID": CLIENT_ID,
            "MEMORYADMIN_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "MEMORYADMIN_OIDC_NAME": "Acme",
        }

    def employs(self, subject, **claims):
        """A claim of None is left out."""
        usual = {"sub": subject, "email": f"{subject}@acme.example", "email_verified": True}
        self.staff[subject] = {k: v for k, v in (usual | claims).items() if v is not None}

    def allows(self, address, subject):
        """The callback's address, with a code for this person."""
        asked, code = dict(parse_qsl(urlsplit(address).query)), secrets.token_hex()
        self.grants[code] = asked, subject
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def sends_back(self, client, subject, next="/", **claims):
        self.employs(subject, **claims)
        return self.allows(client.get("/company/sign-in", {"next": next}).url, subject)

    def answer(self, client, subject, **claims):
        return client.get(self.sends_back(client, subject, **claims))

    def signed_in(self, subject, **claims):
        client = Client()
        response = self.answer(client, subject, **claims)
        assert response.status_code == 302, response.content
        return client

    def redeem(self, form, authorization):
        asked, subject = self.grants.pop(form["code"])
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        assert base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]
        assert base64.b64decode(authorization.split()[1]).decode() == f"{CLIENT_ID}:{CLIENT_SECRET}"
        assert form["redirect_uri"] == asked["redirect_uri"]
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300}
        claims |= {"nonce": asked["nonce"]} | self.staff[subject]
        told = {name: value for name, value in claims.items() if name not in self.withheld}
        id_token = jwt.encode({"alg": "ES256", "kid": "1"}, told, self.signing_key)
        return {"id_token": id_token, "access_token": subject, "token_type": "Bearer"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        company, url = self.server, self.server.url
        match urlsplit(self.path).path:
            case "/.well-known/openid-configuration":
                names = ("authorization", "token", "userinfo")
                self.send_json(
                    {f"{name}_endpoint": f"{url}/{name}" for name in names}
                    | {"issuer": url, "jwks_uri": f"{url}/keys"}
                    | {"id_token_signing_alg_values_supported": ["ES256"]}
                )
            case "/keys":
                self.send_json({"keys": [company.published_key.as_dict(private=False, kid="1")]})
            case "/userinfo":
                self.send_json(company.staff[self.headers["Authorization"].split()[1]])
            case _:
                self.send(200, "Content-Type", "text/html", CONSENT)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            self.send_json(self.server.redeem(form, self.headers["Authorization"]))
        else:
            self.send(302, "Location", self.server.allows(self.path, form["sub"]))

    def send_json(self, document):
        self.send(200, "Content-Type", "application/json", json.dumps(document))

    def send(self, status, header, value, body=""):
        self.send_response(status)
        self.send_header(header, value)
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def running_company():
    with Company() as company:
        threading.Thread(target=company.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield company
        finally:
            company.shutdown()
