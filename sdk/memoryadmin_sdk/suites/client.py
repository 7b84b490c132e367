"""The two requests of a run, and their errors in words."""

import json
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

import httpx

from memoryadmin_sdk.suites.errors import SuiteError
from memoryadmin_sdk.suites.report import Report

TIMEOUT = httpx.Timeout(300, connect=5)  # judging thousands of memories takes a while
MAX_FAULTS = 20
_ITEMS = {
    "cases": "case",
    "messages": "message",
    "remember": "remember, fact",
    "forbid": "forbid, fact",
}


class SuiteClient:
    def __init__(self, url: str, key: str) -> None:
        variables = os.environ
        self._url = (url or variables.get("MEMORYADMIN_URL", "")).rstrip("/")
        key = key or variables.get("MEMORYADMIN_ADMIN_KEY") or variables.get("MEMORYADMIN_KEY", "")
        if not (self._url and key):
            raise SuiteError("Set MEMORYADMIN_URL, and MEMORYADMIN_ADMIN_KEY to an admin key.")
        if not self._url.startswith(("http://", "https://")):
            raise SuiteError(
                f"The server's address must start with http:// or https://: {self._url}"
            )
        if not (key.isascii() and key.strip().isprintable()):
            raise SuiteError("The key has characters that no API key has. Copy it again.")
        headers = {"Authorization": f"Bearer {key.strip()}", "Content-Type": "application/json"}
        self._http = httpx.Client(headers=headers, timeout=TIMEOUT)

    def conversations(self, run: dict[str, Any]) -> list[dict[str, Any]]:
        """A file's are given as they are written. The server's answer has their secrets masked."""
        cases: list[dict[str, Any]] = self._post("suite-runs/plan", run)["cases"]
        for case, written in zip(cases, run.get("cases", ()), strict=False):
            case["messages"] = written["messages"]
        return cases

    def submit(self, run: dict[str, Any], results: list[dict[str, Any]]) -> Report:
        return Report.from_json(self._post("suite-runs", run | {"results": results}), self._url)

    def close(self) -> None:
        self._http.close()

    def _post(self, route: str, body: dict[str, Any]) -> Any:
        content = json.dumps(body, ensure_ascii=False, default=str).encode(errors="replace")
        try:
            response = self._http.post(f"{self._url}/api/v1/{route}", content=content)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise SuiteError(f"{self._url} did not answer: {error}") from None
        if response.status_code == 403:
            raise SuiteError(
                "This key may not run suites, since they hold people's conversations. "
                "Set MEMORYADMIN_ADMIN_KEY to an admin key."
            )
        try:
            answer = response.json()
        except ValueError:
            raise SuiteError(
                f"{response.url} answered {response.status_code}, and not with JSON. "
                "Is MEMORYADMIN_URL the server's own address?"
            ) from None
        if not response.is_success:
            raise SuiteError(*islice(_faults(answer, []), MAX_FAULTS))
        return answer


def _faults(errors: Any, place: list[str]) -> Iterator[str]:
    """As in “Case 2, message 1, role: …”, counting from 1."""
    if isinstance(errors, dict):
        for key, inner in errors.items():
            if key.isdigit() and place and place[-1] in _ITEMS:
                yield from _faults(inner, [*place[:-1], f"{_ITEMS[place[-1]]} {int(key) + 1}"])
            else:
                yield from _faults(
                    inner, place if key in ("detail", "non_field_errors") else [*place, key]
                )
    elif isinstance(errors, list):
        for inner in errors:
            yield from _faults(inner, place)
    else:
        where = ", ".join(place)
        yield f"{where[0].upper()}{where[1:]}: {errors}" if where else str(errors)
