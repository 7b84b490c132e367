"""What happens around each governed call."""

from datetime import datetime
from functools import partial
from typing import Any

from agentplatform._genai import types

from memoryadmin_sdk.adapters.google_adk.contents import said_in
from memoryadmin_sdk.adapters.intercepting import Hook, Method, Pace, Steps
from memoryadmin_sdk.adapters.vertex import inputs
from memoryadmin_sdk.adapters.vertex.adapter import (
    BANK,
    BankAdapter,
    address_for,
    id_in,
    record_of,
    value_of,
)
from memoryadmin_sdk.governor import Governor

_OF_THIS_CALL = {"http_options", "wait_for_completion"}


class Hooks:
    def __init__(self, governor: Governor[BankAdapter], pace: Pace) -> None:
        self._governor, self._adapter, self._pace = governor, governor.adapter, pace

    def by_name(self) -> dict[str, Hook]:
        hooks: dict[str, Hook] = {
            "ingest_events": self._ingest_events,
            "memories.create": self._create,
            "memories.generate": self._generate,
            "memories.delete": self._delete,
            "memories.retrieve": self._retrieve,
            "memories.retrieve_profiles": self._retrieve_profiles,
        }
        return {f"memory_banks.{name}": partial(self._if_ours, h) for name, h in hooks.items()}

    def _if_ours(self, hook: Hook, method: Method, /, **given: Any) -> Steps:
        """By the id alone: a project goes by its name, its number, or neither."""
        named = BANK.search(given.get("name", ""))
        if named and named[2] == self._adapter.bank.rpartition("/")[2]:
            return (yield from hook(method, **given))
        return (yield method(**given))

    def _create(self, method: Method, /, **given: Any) -> Steps:
        config = types.MemoryConfig.model_validate(given.get("config") or {})
        value = value_of(given["fact"], config.metadata)
        options = {"config": _as_json(config, *_OF_THIS_CALL, "metadata")}
        if not (write := (yield self._propose(given["scope"], value, options=options))):
            unsaved = types.Memory(fact=given["fact"], scope=given["scope"])
            return types.MemoryOperation(done=True, response=unsaved)
        with self._governor.writing(write):
            operation = yield method(**given)
            write.record_id = id_in((operation.response or operation).name) or write.record_id
        return operation

    def _generate(self, method: Method, /, **given: Any) -> Steps:
        if source := given.pop("vertex_session_source", None):
            source = types.GenerateMemoriesRequestVertexSessionSource.model_validate(source)
            scope, events = yield self._pace.aside(
                lambda: inputs.from_session(self._adapter.api, source)
            )
            given |= {"scope": given.get("scope") or scope, "direct_contents_source": events}
        parsed = types._GenerateMemoriesRequestParameters(**given)
        answer = yield from self._submit("generate", partial(method, **given), parsed, parsed)
        nothing = types.GenerateMemoriesResponse(generated_memories=[])
        return answer or types.GenerateMemoriesOperation(done=True, response=nothing)

    def _ingest_events(self, method: Method, /, **given: Any) -> Steps:
        """Like the service, it takes an event only once."""
        whole = types._IngestEventsRequestParameters(**given)
        address, stream, offered = (
            address_for(whole.scope or {}),
            whole.stream_id,
            self._adapter.offered,
        )
        events = (whole.direct_contents_source and whole.direct_contents_source.events) or []
        new = [event for event in events if (address, stream, event.event_id) not in offered]
        while new and (yield self._pace.aside(self._predates_erasure, address, new[0].event_time)):
            del new[0]
        source = types.IngestionDirectContentsSource(events=new) if new else None
        given["direct_contents_source"] = source
        fresh = whole.model_copy(update={"direct_contents_source": source})
        answer = yield from self._submit("ingest", partial(method, **given), fresh, whole)
        offered.add((address, stream, event.event_id) for event in events if event.event_id)
        return answer or types.MemoryBankIngestEventsOperation(done=True)

    def _delete(self, method: Method, /, **given: Any) -> Steps:
        record_id = id_in(given["name"])
        if not (memory := (yield self._pace.aside(self._adapter.memory, record_id))):
            return (yield method(**given))
        with self._governor.deleting(address_for(memory.scope), record_id):
            return (yield method(**given))

    def _retrieve(self, method: Method, /, **given: Any) -> Steps:
        address = address_for(given["scope"])
        query = dict(given.get("similarity_search_params") or {}).get("search_query")
        with self._governor.searching(address, query) as hits:
            pager = yield method(**given)
            if self._governor.hides(address):
                pager.page.clear()
                pager.config["page_token"] = None
            hits += [record_of(hit.memory, address) for hit in pager.page if hit.memory]
        return pager

    def _retrieve_profiles(self, method: Method, /, **given: Any) -> Steps:
        """They come without their memories' ids, so no use can be reported."""
        if self._governor.hides(address_for(given["scope"])):
            return types.RetrieveProfilesResponse(profiles={})
        return (yield method(**given))

    def _submit(self, kind: str, send: Method, fresh: Any, whole: Any) -> Steps:
        """None if it is held. The gate judges `fresh`, and is shown `whole` as its source."""
        request = _as_json(fresh, "name", "scope", "config")
        if not (text := inputs.transcript(request)):  # such as a flush of the stream
            return (yield send())
        config = _as_json(fresh.config, *_OF_THIS_CALL) if fresh.config else {}
        write = yield self._propose(
            fresh.scope or {},
            text,
            options={"input": True, "call": kind, "request": request, "config": config},
            said=said_in(inputs.contents_in(_as_json(whole, "config"))),
        )
        if not write:
            return None
        with self._governor.writing(write):
            return (yield send())

    def _propose(self, scope: dict[str, str], value: Any, **details: Any) -> Any:
        return self._pace.aside(self._governor.propose, address_for(scope), value, **details)

    def _predates_erasure(self, address: str, at: datetime | None) -> bool:
        """The application may have held on to a session since before its user's erasure."""
        owner = self._adapter.owner_of(address)
        return bool(at and owner.subject and self._governor.erased_since(owner, at.astimezone()))


def _as_json(model: Any, *without: str) -> dict[str, Any]:
    return dict(model.model_dump(mode="json", exclude_none=True, exclude=set(without)))
