"""An OpenAI client that records the id of whatever it has OpenAI keep."""

import json
import re
from collections.abc import Callable
from typing import Any

from openai import AsyncOpenAI, DefaultHttpxClient, OpenAI

from memoryadmin_sdk.adapters.intercepting import Pace, Steps
from memoryadmin_sdk.adapters.openai_hosted.adapter import ConnectedAdapter, GovernedAdapter
from memoryadmin_sdk.adapters.openai_hosted.calls import Calls, Client, is_conversation
from memoryadmin_sdk.adapters.openai_hosted.items import said_in
from memoryadmin_sdk.adapters.openai_hosted.streams import tap
from memoryadmin_sdk.conversation import RECENT, Said
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Owner, Ownership

Json = dict[str, Any]

_CONVERSATION = re.compile(r"/conversations/([^/]+)$")
_WRITE = re.compile(r"/(?:conversations(?:/([^/]+)/items)?|responses(?:/compact)?)$")


def wrap(target: Any, setup: Setup) -> Any:
    """A session of the Agents SDK makes every call through its client, so that is governed."""
    if isinstance(target, Client):
        return _Watcher(target, setup).client
    watcher = _Watcher(target._openai_client, setup)
    target._openai_client = watcher.client
    if target._session_id and setup.ownership.subject:
        watcher.claim(target._session_id)
    return target


def connect(settings: dict[str, str], name: str) -> ConnectedAdapter:
    client = OpenAI(
        api_key=settings["api_key"],
        base_url=settings["url"],
        timeout=30,
        http_client=DefaultHttpxClient(follow_redirects=False, trust_env=False),
    )
    # No option keeps the client from taking these from this machine's environment.
    client.organization = client.project = client.admin_api_key = None
    client._custom_headers = {}
    return ConnectedAdapter(Calls(client), name, Ownership())


def _ungoverned_copy(client: Any, **options: Any) -> Any:
    return type(client).copy(client, **options)


class _Watcher:
    """It stands where a request is sent, which parsed, raw and streamed calls all pass."""

    def __init__(self, client: Client, setup: Setup) -> None:
        self._ownership, self._pace = setup.ownership, Pace(isinstance(client, AsyncOpenAI))
        self._calls = calls = Calls(_ungoverned_copy(client))
        shared, spool = setup.ownership.of_all_handles(), setup.connection.spool
        self._governor = setup.governor(
            str(client.base_url), lambda: GovernedAdapter(calls, setup.name, shared, spool)
        )
        self._adapter = self._governor.adapter
        self._adapter.calls = calls  # an earlier handle's client may have been closed
        self.client = self._watched(_ungoverned_copy(client))

    def claim(self, conversation: str) -> None:
        self._governor.claim(conversation, self._owner_of(conversation))

    def _watched(self, client: Any) -> Any:
        def copy(**options: Any) -> Any:
            return self._watched(_ungoverned_copy(client, **options))

        client._send_request = self._pace.hooked(self._send, client._send_request)
        client.copy = client.with_options = copy
        return client

    def _send(self, send: Callable[..., Any], request: Any, **options: Any) -> Steps:
        self._calls.loop.note()
        if request.method == "DELETE" and (match := _CONVERSATION.search(request.url.path)):
            yield self._pace.aside(self._calls.empty, match[1])
        answer = yield send(request, **options)
        match = _WRITE.search(request.url.path)
        if not (match and request.method == "POST" and answer.is_success):
            return answer
        body = json.loads(request.content or "{}")
        report = self._reporter(body, match[1] or "")
        if body.get("stream"):
            tap(answer, report)
        else:
            yield answer.aread() if self._pace.is_async else answer.read()
            yield self._pace.aside(report, answer.json())
        return answer

    def _reporter(self, body: Json, conversation: str) -> Callable[[Json], None]:
        """Whom the call serves is settled now, since a stream may be read elsewhere."""
        given = body.get("conversation") or conversation
        conversation = given["id"] if isinstance(given, dict) else given
        owner = self._owner_of(conversation or body.get("previous_response_id") or "")
        reported: set[str] = set()

        def report(made: Json) -> None:
            """A stream shows its response several times."""
            threads = [conversation] if conversation else []
            # A compaction's id is recorded only if it is one that a response could have.
            is_kept = made.get("object") != "response.compaction" or made["id"].startswith("resp")
            if "id" in made and is_kept and body.get("store") is not False:
                threads.append(made["id"])
            for thread in threads:
                if thread not in reported:
                    said = [] if reported else said_in(body.get("items") or body.get("input"))
                    self._record(thread, owner, said)
                    reported.add(thread)
            if reported:
                RECENT.add(owner.tenant, owner.subject, said_in(made.get("output")))

        return report

    def _record(self, thread: str, owner: Owner, said: list[Said]) -> None:
        with self._governor.threading("append_session", thread, owner, said):
            if is_conversation(thread):
                self._adapter.note_use(thread)

    def _owner_of(self, continued: str) -> Owner:
        """Whom `govern` names, or else whom the run serves, or else whose thread it continues."""
        named = self._ownership.of(continued)
        served = self._governor.setting(named)
        if subject := named.subject or served.user:
            return Owner(subject, "user", served.tenant)
        return self._adapter.owner_of(continued)
