"""What happens around each governed call, the same for the sync client and the async one."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from agentplatform._genai import types

from memoryadmin_sdk.adapters.google_adk.contents import said_in
from memoryadmin_sdk.adapters.vertex import inputs
from memoryadmin_sdk.adapters.vertex.bank import (
    BankAdapter,
    address_for,
    id_in,
    record_of,
    value_of,
)
from memoryadmin_sdk.governor import Governor

Bank = Governor[BankAdapter]

_OF_THIS_CALL = {"http_options", "wait_for_completion"}


@dataclass
class Call:
    """It is made unless it has an answer already."""

    arguments: dict[str, Any]
    answer: Any = None


@contextmanager
def create(bank: Bank, call: Call) -> Iterator[None]:
    config = types.MemoryConfig.model_validate(call.arguments.get("config") or {})
    value = value_of(call.arguments["fact"], config.metadata)
    options = {"config": _as_json(config, *_OF_THIS_CALL, "metadata")}
    if not (write := bank.propose(address_for(call.arguments["scope"]), value, options=options)):
        call.answer = types.MemoryOperation(done=True, response=types.Memory(**_fact_of(call)))
        yield
        return
    with bank.writing(write):
        yield
        write.record_id = id_in((call.answer.response or call.answer).name) or write.record_id


@contextmanager
def generate(bank: Bank, call: Call) -> Iterator[None]:
    given = call.arguments
    if source := given.pop("vertex_session_source", None):
        source = types.GenerateMemoriesRequestVertexSessionSource.model_validate(source)
        scope, given["direct_contents_source"] = inputs.from_session(bank.adapter.api, source)
        given["scope"] = given.get("scope") or scope
    parsed = types._GenerateMemoriesRequestParameters(**given)
    nothing = types.GenerateMemoriesResponse(generated_memories=[])
    held = types.GenerateMemoriesOperation(done=True, response=nothing)
    with _submitting(bank, call, "generate", parsed, parsed, held):
        yield


@contextmanager
def ingest_events(bank: Bank, call: Call) -> Iterator[None]:
    """Like the service, it takes an event only once."""
    whole = types._IngestEventsRequestParameters(**call.arguments)
    address, offered = address_for(whole.scope or {}), bank.adapter.offered
    events = (whole.direct_contents_source and whole.direct_contents_source.events) or []
    new = [event for event in events if (address, whole.stream_id, event.event_id) not in offered]
    while new and _predates_erasure(bank, address, new[0].event_time):
        del new[0]
    source = types.IngestionDirectContentsSource(events=new) if new else None
    call.arguments["direct_contents_source"] = source
    fresh = whole.model_copy(update={"direct_contents_source": source})
    held = types.MemoryBankIngestEventsOperation(done=True)
    with _submitting(bank, call, "ingest", fresh, whole, held):
        yield
    offered.add((address, whole.stream_id, event.event_id) for event in events if event.event_id)


@contextmanager
def delete(bank: Bank, call: Call) -> Iterator[None]:
    memory = bank.adapter.memory(record_id := id_in(call.arguments["name"]))
    with bank.deleting(address_for(memory.scope), record_id) if memory else nullcontext():
        yield


@contextmanager
def retrieve(bank: Bank, call: Call) -> Iterator[None]:
    address = address_for(call.arguments["scope"])
    query = dict(call.arguments.get("similarity_search_params") or {}).get("search_query")
    with bank.searching(address, query) as hits:
        yield
        if bank.hides(address):
            call.answer.page.clear()
            call.answer.config["page_token"] = None
        hits += [record_of(hit.memory, address) for hit in call.answer.page if hit.memory]


@contextmanager
def retrieve_profiles(bank: Bank, call: Call) -> Iterator[None]:
    """They come without their memories' ids, so no use can be reported."""
    if bank.hides(address_for(call.arguments["scope"])):
        call.answer = types.RetrieveProfilesResponse(profiles={})
    yield


@contextmanager
def _submitting(
    bank: Bank, call: Call, kind: str, parsed: Any, whole: Any, held: Any
) -> Iterator[None]:
    request = _as_json(parsed, "name", "scope", "config")
    if not (text := inputs.transcript(request)):  # such as a flush of the stream
        yield
        return
    config = _as_json(parsed.config, *_OF_THIS_CALL) if parsed.config else {}
    write = bank.propose(
        address_for(parsed.scope or {}),
        text,
        options={"input": True, "call": kind, "request": request, "config": config},
        said=said_in(inputs.contents_in(_as_json(whole, "config"))),
    )
    call.answer = None if write else held
    with bank.writing(write) if write else nullcontext():
        yield


def _predates_erasure(bank: Bank, address: str, at: datetime | None) -> bool:
    """The application may have held on to a session since before its user's erasure."""
    owner = bank.adapter.owner_of(address)
    return bool(at and owner.subject and bank.erased_since(owner, at.astimezone()))


def _fact_of(call: Call) -> dict[str, Any]:
    return {key: call.arguments[key] for key in ("fact", "scope")}


def _as_json(model: Any, *without: str) -> dict[str, Any]:
    return dict(model.model_dump(mode="json", exclude_none=True, exclude=set(without)))
