"""An Anthropic client whose writes to memory stores pass the gate, and whose reads are spans."""

import hashlib
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import unquote

from anthropic import Anthropic, APIRequest, DefaultHttpxClient

from memoryadmin_sdk.adapter import Record, Where
from memoryadmin_sdk.adapters.anthropic_hosted.middleware import (
    C,
    Json,
    Plan,
    Watcher,
    body_of,
    unwatched,
)
from memoryadmin_sdk.adapters.anthropic_hosted.stores_adapter import (
    EVERY_STORE,
    StoresAdapter,
    parts_of,
    place_of,
)
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.patterns import ownership_by

_MEMORIES = re.compile(r"/v1/memory_stores/([^/?]+)/memories(?:/([^/?]+))?(?:\?|$)")
_CHANGED = {
    "type": "error",
    "error": {"type": "memory_precondition_failed_error", "message": "The memory has changed."},
}


def wrap(client: C, setup: Setup, *, store_id: str = EVERY_STORE) -> C:
    return _StoresWatcher(client, setup, store_id).added_to(client)


def connect(settings: dict[str, str], name: str) -> StoresAdapter:
    store = settings["store_id"]
    ownership = ownership_by(settings["folder"], lambda parts: parts[1:])
    if folder_for := ownership.address_for:
        ownership = replace(ownership, address_for=lambda *whose: [store, *folder_for(*whose)])
    client = Anthropic(
        api_key=settings["api_key"],
        base_url=settings["url"],
        timeout=30,
        open_telemetry=False,
        http_client=DefaultHttpxClient(follow_redirects=False, trust_env=False),
    )
    # No option turns off ANTHROPIC_CUSTOM_HEADERS, which may carry this machine's credentials.
    client._custom_headers = {}
    adapter = StoresAdapter(client, name, ownership)
    adapter.store_ids.add(store)
    return adapter


class _StoresWatcher(Watcher):
    def __init__(self, client: C, setup: Setup, store_id: str) -> None:
        super().__init__(client, ("memory_stores", store_id))
        self._ownership, self._store_id = setup.ownership, store_id
        self._is_one_persons = isinstance(setup.ownership.subject, str)
        if self._is_one_persons and not store_id:
            raise TypeError("A fixed `subject` needs the `store_id` of that person's store.")
        shared = setup.ownership.of_all_handles() if self._is_one_persons else setup.ownership
        self._governor = setup.governor(
            str(client.base_url), lambda: StoresAdapter(unwatched(client), setup.name, shared)
        )
        self._adapter = self._governor.adapter
        self._adapter.store_ids.add(store_id)
        self._claim()

    def planner(self, request: APIRequest) -> Plan | Callable[[], Plan] | None:
        if not (match := _MEMORIES.match(request.url)):
            return None
        store, memory_id = unquote(match[1]), unquote(match[2] or "")
        if self._store_id not in (store, EVERY_STORE):
            return None
        self._adapter.loop.note()
        if (method := request.method.upper()) == "GET":
            return Plan(on_body=partial(self._report_read, store))
        if method == "DELETE":
            return partial(self._delete, store, memory_id)
        if memory_id:
            return partial(self._update, store, memory_id, body_of(request))
        return partial(self._create, store, body_of(request))

    def _create(self, store: str, body: Json) -> Plan:
        path, content = body["path"], body["content"] or ""
        if write := self._propose(place_of(store, path), content):
            return Plan(span=self._governor.writing(write))
        return _as_if_written(store, f"mem_{uuid.uuid4().hex}", path, content)

    def _update(self, store: str, memory_id: str, body: Json) -> Plan:
        current = self._adapter.memory(store, memory_id)
        # Were it held, nothing would check this when it is approved.
        expected = (body.get("precondition") or {}).get("content_sha256")
        if expected not in (None, current.content_sha256):
            return Plan(instead=(409, _CHANGED))
        path = body.get("path") or current.path
        content = current.content if body.get("content") is None else body["content"]
        is_renamed = path != current.path
        replaces = None if is_renamed else current.content
        if write := self._propose(place_of(store, path), content, replaces):
            was_at = place_of(store, current.path) if is_renamed else None
            return Plan(span=self._writing(write, was_at))
        return _as_if_written(store, memory_id, path, content)

    def _delete(self, store: str, memory_id: str) -> Plan:
        address, name = place_of(store, self._adapter.memory(store, memory_id).path)
        return Plan(span=self._governor.deleting(address, name, self._owner_of(address)))

    def _propose(self, where: Where, content: str, replaces: str | None = None) -> Write | None:
        self._claim()
        address, name = where
        return self._governor.propose(
            address, content, record_id=name, replaces=replaces, owner=self._owner_of(address)
        )

    @contextmanager
    def _writing(self, write: Write, was_at: Where | None) -> Iterator[None]:
        leaving = self._governor.deleting(*was_at) if was_at else nullcontext()
        with self._governor.writing(write), leaving:
            yield

    def _report_read(self, store: str, body: Json) -> None:
        """A listing without the texts is no use of them."""
        records = [
            Record(*place_of(store, memory["path"]), memory["content"])
            for memory in body.get("data", [body])
            if memory.get("content") is not None
        ]
        if records:
            address = records[0].address
            with self._governor.searching(address, owner=self._owner_of(address)) as hits:
                hits += records

    def _owner_of(self, address: str) -> Owner:
        return self._ownership.of(parts_of(address))

    def _claim(self) -> None:
        if self._is_one_persons:
            self._governor.claim(root := f"{self._store_id}/", self._owner_of(root))


def _as_if_written(store: str, memory_id: str, path: str, content: str) -> Plan:
    now, encoded = datetime.now(UTC).isoformat(), content.encode()
    memory: dict[str, Any] = {
        "type": "memory",
        "id": memory_id,
        "memory_store_id": store,
        "memory_version_id": f"memver_{uuid.uuid4().hex}",
        "path": path,
        "content": content,
        "content_sha256": hashlib.sha256(encoded).hexdigest(),
        "content_size_bytes": len(encoded),
        "created_at": now,
        "updated_at": now,
    }
    return Plan(instead=(200, memory))
