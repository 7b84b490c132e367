import json
from typing import Any

import httpx

TIMEOUT = httpx.Timeout(10, connect=2)


class Unavailable(Exception):
    """The server is down or busy. What we meant to send can wait."""


class WrongKey(Unavailable):
    """Waiting will not help, but nothing that already waits should be thrown away for it."""


class Rejected(Exception):
    """The server will never accept this request, for the reason given."""


class Server:
    def __init__(self, url: str, key: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"The server's address must start with http:// or https://: “{url}”")
        self._url, self._headers = url, {"Authorization": f"Bearer {key}"}
        self.connect()

    def connect(self) -> None:
        self._http = httpx.Client(base_url=self._url, headers=self._headers, timeout=TIMEOUT)

    def call(self, route: str, body: dict[str, Any]) -> Any:
        content = json.dumps(body, ensure_ascii=False, default=str).encode(errors="replace")
        response = self._post(f"/api/v1/{route}", content, "application/json")
        return response.json() if response.content else None

    def export(self, spans: bytes) -> None:
        self._post("/v1/traces", spans, "application/x-protobuf")

    def close(self) -> None:
        self._http.close()

    def _post(self, path: str, content: bytes, content_type: str) -> httpx.Response:
        try:
            response = self._http.post(
                path, content=content, headers={"Content-Type": content_type}
            )
        except httpx.HTTPError as error:
            raise Unavailable(f"{self._http.base_url} did not answer: {error}") from error
        if response.is_success:
            return response
        is_page = "html" in response.headers.get("Content-Type", "")
        # An OTLP error is a protobuf message: four bytes of framing, and then its text.
        text = response.content[4 * content_type.endswith("protobuf") :][:500].decode(
            errors="ignore"
        )
        reason = "is MEMORYADMIN_URL the server's own address?" if is_page else text
        problem = f"{response.url} answered {response.status_code}: {reason}"
        if response.status_code in (401, 403):
            raise WrongKey(problem)
        raise Rejected(problem) if response.status_code in (400, 409, 413) else Unavailable(problem)
