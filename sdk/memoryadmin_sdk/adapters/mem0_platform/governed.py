"""A client, sync or async, whose inputs pass the gate and whose reads are spans."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import httpx

from memoryadmin_sdk.adapters.intercepting import Hook, Intercepted, Pace, Steps, bare, of_everyone
from memoryadmin_sdk.adapters.mem0 import scopes
from memoryadmin_sdk.adapters.mem0_platform import PLATFORM
from memoryadmin_sdk.adapters.mem0_platform.adapter import Project, address_in, record_of, stored_id
from memoryadmin_sdk.adapters.mem0_platform.api import Api
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Ownership

Method = Callable[..., Any]

TIMEOUT_SECONDS = 30

_UNSENT: dict[str, Any] = {"status": "PENDING", "event_id": None}


def wrap(client: Any, setup: Setup) -> Intercepted:
    client, ownership = bare(client), of_everyone(setup.ownership, PLATFORM.title)
    theirs = getattr(client, "async_client", None)

    def adapter() -> Project:
        # Commands run on a thread, and an async client's connections belong to one event loop.
        http = (
            httpx.Client(base_url=client.host, headers=theirs.headers, timeout=TIMEOUT_SECONDS)
            if theirs
            else client.client
        )
        (project := Project(Api(http), setup.name, ownership)).filters_reads = True
        return project

    governor = setup.governor((client.host, client.api_key), adapter)
    pace = Pace(theirs is not None)
    return Intercepted(client, _Hooks(governor, pace).by_name(), pace)


def connect(settings: dict[str, str], name: str) -> Project:
    headers = {"Authorization": f"Token {settings['api_key']}"}
    http = httpx.Client(
        base_url=settings["url"], headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False
    )
    return Project(Api(http), name, Ownership())


class _Hooks:
    def __init__(self, governor: Governor[Project], pace: Pace) -> None:
        self._governor, self._pace, self._hides = governor, pace, governor.hides

    def by_name(self) -> dict[str, Hook]:
        writes = "add", "update", "batch_update", "delete", "batch_delete"
        reads = "search", "get_all", "get", "history", "get_profile"
        bulk = "delete_all", "delete_users"
        return {name: getattr(self, f"_{name}") for name in (*writes, *reads, *bulk)}

    def _add(self, method: Method, /, messages: Any, options: Any = None, **given: Any) -> Steps:
        given = {k: v for k, v in _merged(options, given).items() if v is not None}
        address, messages = _address_for(given), scopes.as_messages(messages)
        if given.get("infer") is False:
            return (yield from self._import(method, address, messages, given))
        shown = {"messages": messages} | _only(given, "metadata")
        held = {"input": True, "arguments": _without(given, "metadata")}
        write = yield self._propose(address, shown, options=held, said=scopes.said_in(messages))
        if not write:
            return _UNSENT | {"results": []}
        with self._governor.writing(write):
            return (yield method(messages, **given))

    def _import(
        self, method: Method, address: str, messages: list[dict[str, Any]], given: dict[str, Any]
    ) -> Steps:
        """Each message is one memory, so each is judged and sent by itself."""
        answer: dict[str, Any] = _UNSENT
        results: list[Any] = []
        for message in messages:
            if message.get("role") == "system" or not isinstance(message.get("content"), str):
                continue  # as the platform would
            value = scopes.value_of(message["content"], given.get("metadata"))
            held = {"arguments": _without(given, "metadata")}
            held["message"] = _without(message, "content")
            write = yield self._propose(address, value, options=held, said=scopes.said_in(messages))
            if write:
                with self._governor.writing(write):
                    answer = yield method([message], **given)
                    write.record_id = stored_id(answer) or write.record_id
                results += answer.get("results") or []
        return answer | {"results": results}

    def _update(
        self, method: Method, /, memory_id: str, options: Any = None, **given: Any
    ) -> Steps:
        given = _merged(options, given)
        memory = yield from self._memory(memory_id)
        if not (write := (yield self._propose_edit(memory, given))):
            return memory
        with self._governor.writing(write):
            return (yield method(memory_id, **given))

    def _batch_update(self, method: Method, /, memories: list[dict[str, Any]]) -> Steps:
        allowed = []
        for edit in memories:
            memory = yield from self._memory(edit["memory_id"])
            if write := (yield self._propose_edit(memory, _without(edit, "memory_id"))):
                allowed.append((edit, write))
        if not allowed:
            return {"message": "No memory has been updated. They may be waiting for review."}
        with ExitStack() as spans:
            for _, write in allowed:
                spans.enter_context(self._governor.writing(write))
            return (yield method([edit for edit, _ in allowed]))

    def _delete(self, method: Method, /, memory_id: str, *args: Any, **given: Any) -> Steps:
        return (yield from self._deleting([memory_id], lambda: method(memory_id, *args, **given)))

    def _batch_delete(self, method: Method, /, memories: list[dict[str, Any]]) -> Steps:
        ids = [memory["memory_id"] for memory in memories]
        return (yield from self._deleting(ids, lambda: method(memories)))

    def _deleting(self, ids: list[str], delete: Method) -> Steps:
        with ExitStack() as spans:
            for memory_id in ids:
                if memory := (yield self._look_up(memory_id)):
                    spans.enter_context(self._governor.deleting(address_in(memory), memory["id"]))
            return (yield delete())

    def _delete_all(self, method: Method, /, options: Any = None, **given: Any) -> Steps:
        given = _merged(options, given)
        scopes.refuse_wildcards(*given.values(), *_conditions(given.get("filters")).values())
        return (yield method(**given))

    def _delete_users(self, method: Method, /, *args: Any, **given: Any) -> Steps:
        """Given no id that is true, the client deletes every user."""
        ids = [*args, *given.values()]
        scopes.refuse_wildcards(*ids if any(ids) else [""])
        return (yield method(*args, **given))

    def _search(self, method: Method, /, query: str, options: Any = None, **given: Any) -> Steps:
        given = _merged(options, given)
        return (
            yield from self._reading(_address_for(given), query, lambda: method(query, **given))
        )

    def _get_all(self, method: Method, /, options: Any = None, **given: Any) -> Steps:
        given = _merged(options, given)
        return (yield from self._reading(_address_for(given), None, lambda: method(**given)))

    def _reading(self, address: str, query: str | None, read: Method) -> Steps:
        """With `fields`, a result may have no ids of its own."""
        with self._governor.searching(address, query) as hits:
            answer = yield read()
            results = answer["results"]
            shown = [found for found in results if not self._hides(address_in(found) or address)]
            hits += [record_of(found) for found in shown if "id" in found and address_in(found)]
        return answer | {"results": shown}

    def _get(self, method: Method, /, memory_id: str) -> Steps:
        record = record_of(memory := (yield method(memory_id)))
        if self._hides(record.address):
            raise _not_found(memory_id)
        with self._governor.searching(record.address) as hits:
            hits.append(record)
        return memory

    def _history(self, method: Method, /, memory_id: str) -> Steps:
        return [row for row in (yield method(memory_id)) if not self._hides(address_in(row))]

    def _get_profile(self, method: Method, /, entity_id: str) -> Steps:
        answer = yield method(entity_id)
        is_hidden = self._hides(scopes.address_of({"user_id": entity_id}))
        return answer | {"profile": {}, "status": "insufficient_data"} if is_hidden else answer

    def _propose_edit(self, memory: dict[str, Any], edit: dict[str, Any]) -> Any:
        old = record_of(memory)
        text, metadata = scopes.parts_of(old.value)
        value = scopes.value_of(edit.get("text") or text, metadata | (edit.get("metadata") or {}))
        held = {"arguments": _without(edit, "text", "metadata")}
        return self._propose(old.address, value, record_id=old.id, replaces=old.value, options=held)

    def _propose(self, address: str, value: Any, **details: Any) -> Any:
        return self._pace.aside(self._governor.propose, address, value, **details)

    def _look_up(self, memory_id: str) -> Any:
        return self._pace.aside(self._governor.adapter.memory, str(memory_id).lower())

    def _memory(self, memory_id: str) -> Steps:
        """An edit that cannot be put to the gate is not sent."""
        if not (memory := (yield self._look_up(memory_id))):
            raise _not_found(memory_id)
        return memory


def _merged(options: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {**(options.model_dump(exclude_unset=True) if options else {}), **given}


def _conditions(filters: Any) -> dict[str, Any]:
    """Those that every match meets."""
    found = dict(filters or {})
    for part in found.pop("AND", ()):
        found |= _conditions(part)
    return found


def _address_for(given: dict[str, Any]) -> str:
    return scopes.address_of(_conditions(given.get("filters")) | given)


def _only(given: dict[str, Any], name: str) -> dict[str, Any]:
    return {name: given[name]} if given.get(name) else {}


def _without(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in names}


def _not_found(memory_id: str) -> Exception:
    from mem0.exceptions import MemoryNotFoundError  # `connect` needs no Mem0

    error: Exception = MemoryNotFoundError(f"There is no memory {memory_id}.", "HTTP_404")
    return error
