"""A client that uses only the key that it is given, and talks only to the address given."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
from agentplatform._genai.client import Client
from google.auth import crypt, jwt
from google.auth.credentials import Credentials
from google.genai.types import HttpOptions
from google.oauth2.credentials import Credentials as AccessToken

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def api_client(url: str, project: str, location: str, key: str) -> Any:
    credentials = _SelfSigned(key) if key.startswith("{") else AccessToken(key)  # type: ignore[no-untyped-call]
    # With a TLS context of its own, it does not look for the machine's client certificate.
    transport = {"follow_redirects": False, "verify": httpx.create_ssl_context()}
    options = HttpOptions(base_url=url, client_args=transport, async_client_args=transport)
    client = Client(
        project=project, location=location, credentials=credentials, http_options=options
    )
    return client._api_client


class _SelfSigned(Credentials):
    """A service account signs its own token, so the `token_uri` in its key is never visited."""

    def __init__(self, key: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        try:
            account = json.loads(key)
            self._email = account["client_email"]
            self._signer = crypt.RSASigner.from_service_account_info(account)  # type: ignore[no-untyped-call]
        except (KeyError, ValueError):
            raise ValueError("The key is not a service account's JSON key.") from None

    def refresh(self, request: Any) -> None:
        now = datetime.now(UTC)
        until = now + timedelta(hours=1)
        claims = {"iss": self._email, "sub": self._email, "scope": _SCOPE}
        claims |= {"iat": int(now.timestamp()), "exp": int(until.timestamp())}
        self.token = jwt.encode(self._signer, claims).decode()  # type: ignore[no-untyped-call]
        self.expiry = until.replace(tzinfo=None)
