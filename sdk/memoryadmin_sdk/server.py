import json
from typing import Any

import httpx

TIMEOUT = httpx.Timeout(10, connect=2)


class Unavailable(Exception):
    """The server is down, busy, or does not accept our key. What we meant to send can wait."""


class Rejected(Exception):
    """The server will never accept this request, for the reason given."""


class Server:
    def __init__(self, url: str, key: str) -> None:
        headers = {"Authorization": f"Bearer {key}"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT)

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
        problem = f"{path} answered {response.status_code}: {response.text[:500]}"
        raise Rejected(problem) if response.status_code in (400, 409, 413) else Unavailable(problem)
