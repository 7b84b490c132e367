"""An AgentCore client whose inputs and records pass the gate, and whose reads are spans."""

import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from botocore.utils import parse_to_aware_datetime

from memoryadmin_sdk.adapters.bedrock import values
from memoryadmin_sdk.adapters.bedrock.agentcore_adapter import AgentCoreAdapter
from memoryadmin_sdk.adapters.bedrock.client import GovernedClient, Json, Send, appending, governed
from memoryadmin_sdk.adapters.bedrock.namespaces import events_address
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Governor

Memory = Governor[AgentCoreAdapter]


def short_id(memory_id: str) -> str:
    """A memory goes by its id or by its ARN, which ends in the id."""
    return memory_id.rpartition("/")[2]


class GovernedAgentCore(GovernedClient):
    def resource_of(self, request: Json) -> str:
        return short_id(request.get("memoryId", ""))

    @governed
    def create_event(self, memory: Memory, send: Send, request: Json) -> Json:
        said, session = values.said_in(request["payload"]), request.get("sessionId", "")
        owner = memory.adapter.owner_of(events_address(request["actorId"]))
        if not said or request.get("extractionMode") == "SKIP":  # nothing will be extracted
            with appending(memory, session, owner, said):
                return send(**request)
        if write := _propose_input(memory, "create_event", request["payload"], request):
            with memory.writing(write), appending(memory, session, owner, said):
                return send(**request)
        event = {key: request[key] for key in ("memoryId", "actorId", "payload")} | {
            "sessionId": session,
            "eventId": f"{time.time_ns() // 10**6:019}#{uuid.uuid4().hex[:8]}",
            "eventTimestamp": parse_to_aware_datetime(request["eventTimestamp"]),
        }
        return _answer(201, event=event)

    @governed
    def ingest_data(self, memory: Memory, send: Send, request: Json) -> Json:
        request = {"sessionId": str(uuid.uuid4())} | request  # a held one is answered with it
        payload = request["source"]["inline"]["payload"]
        if write := _propose_input(memory, "ingest_data", payload, request):
            with memory.writing(write):
                return send(**request)
        return _answer(202, sessionId=request["sessionId"])

    @governed
    def batch_create_memory_records(self, memory: Memory, send: Send, request: Json) -> Json:
        with _Batch(memory, send, request, "requestIdentifier") as batch:
            for entry in request["records"]:
                batch.write(entry, entry)
            return batch.answer()

    @governed
    def batch_update_memory_records(self, memory: Memory, send: Send, request: Json) -> Json:
        with _Batch(memory, send, request, "memoryRecordId") as batch:
            for entry in request["records"]:
                source = "".join(entry.get("sourceNamespaces", ()))
                if current := memory.adapter.entry(entry["memoryRecordId"], source):
                    batch.write(entry, current | entry, current)
                else:  # were it to appear meanwhile, it would be changed unseen
                    batch.refuse(entry)
            return batch.answer()

    @governed
    def batch_delete_memory_records(self, memory: Memory, send: Send, request: Json) -> Json:
        with _Batch(memory, send, request, "memoryRecordId") as batch:
            for entry in request["records"]:
                batch.add(entry, _deleting(memory, entry))
            return batch.answer()

    @governed
    def delete_memory_record(self, memory: Memory, send: Send, request: Json) -> Json:
        with _deleting(memory, request):
            return send(**request)

    @governed
    def list_memory_records(self, memory: Memory, send: Send, request: Json) -> Json:
        return _search(memory, send, request, None)

    @governed
    def retrieve_memory_records(self, memory: Memory, send: Send, request: Json) -> Json:
        return _search(memory, send, request, request["searchCriteria"]["searchQuery"])

    @governed
    def get_memory_record(self, memory: Memory, send: Send, request: Json) -> Json:
        answer = send(**request)
        record = values.record_in(answer["memoryRecord"])
        if memory.hides(record.address):
            raise self._not_found("GetMemoryRecord")
        with memory.searching(record.address) as hits:
            hits.append(record)
        return answer

    @governed
    def list_events(self, memory: Memory, send: Send, request: Json) -> Json:
        is_hidden = memory.hides(events_address(request["actorId"]))
        return _answer(200, events=[]) if is_hidden else send(**request)

    @governed
    def get_event(self, memory: Memory, send: Send, request: Json) -> Json:
        if memory.hides(events_address(request["actorId"])):
            raise self._not_found("GetEvent")
        return send(**request)

    def _not_found(self, operation: str) -> Exception:
        error = {"Code": "ResourceNotFoundException", "Message": "Its use is restricted."}
        made: Exception = self.exceptions.from_code(error["Code"])(
            _answer(404, Error=error), operation
        )
        return made


def _answer(status: int, **fields: Any) -> Json:
    return fields | {"ResponseMetadata": {"HTTPStatusCode": status, "HTTPHeaders": {}}}


def _propose_input(memory: Memory, call: str, payload: list[Json], request: Json) -> Write | None:
    value, role = values.input_in(payload, request.get("metadata"))
    rest = {
        key: values.iso(given) if key.endswith("Timestamp") else given
        for key, given in request.items()
        if key not in ("memoryId", "actorId", "payload", "source", "metadata")
    }
    once = rest.pop("clientToken", str(uuid.uuid4()))  # by that name, it would read as a secret
    return memory.propose(
        events_address(request["actorId"]),
        value,
        options={"input": True, "call": call, "role": role, "request": rest, "once": once},
        said=values.said_in(payload),
    )


def _search(memory: Memory, send: Send, request: Json, query: str | None) -> Json:
    namespace = request.get("namespace") or request.get("namespacePath", "")
    with memory.searching(namespace, query) as hits:
        answer = send(**request)
        listed = answer["memoryRecordSummaries"]
        shown = [entry for entry in listed if not memory.hides(values.address_in(entry))]
        hits += map(values.record_in, shown)
    return answer | {"memoryRecordSummaries": shown}


def _deleting(memory: Memory, named: Json) -> AbstractContextManager[object]:
    record_id = named["memoryRecordId"]
    current = memory.adapter.entry(record_id, named.get("namespace", ""))
    return memory.deleting(values.address_in(current), record_id) if current else nullcontext()


class RecordFailed(Exception):
    """Marks the span of one record in a batch."""


class _Batch(ExitStack):
    """Each record has its own verdict, span and outcome. `key` matches an outcome to it."""

    def __init__(self, memory: Memory, send: Send, request: Json, key: str) -> None:
        super().__init__()
        self._memory, self._send, self._request, self._key = memory, send, request, key
        self._permitted: list[Json] = []
        self._ours: Json = {"successfulRecords": [], "failedRecords": []}
        self._done: dict[str, str] = {}  # the id of each record that succeeded

    def add(self, entry: Json, span: AbstractContextManager[object]) -> None:
        self._permitted.append(entry)
        self.enter_context(self._reporting(entry, span))

    def write(self, entry: Json, wanted: Json, current: Json | None = None) -> None:
        address, record_id = values.address_in(wanted), entry.get("memoryRecordId", "")
        was_at = values.address_in(current) if current else address
        options = values.options_in(wanted, self._request.get("recordExpirySpecification"))
        write = self._memory.propose(
            address,
            values.value_in(wanted),
            record_id=record_id,
            replaces=values.value_in(current) if current and was_at == address else None,
            options=options | {"source": was_at},
        )
        if write is None:
            outcome = {"memoryRecordId": f"mem-{uuid.uuid4()}", self._key: entry[self._key]}
            self._ours["successfulRecords"].append(outcome | {"status": "SUCCEEDED"})
            return
        self.add(entry, self._writing(entry, write))
        if was_at != address:
            self.enter_context(self._reporting(entry, self._memory.deleting(was_at, record_id)))

    def refuse(self, entry: Json) -> None:
        outcome = {"status": "FAILED", "errorCode": 404, "errorMessage": "There is no such record."}
        self._ours["failedRecords"].append(outcome | {self._key: entry[self._key]})

    def answer(self) -> Json:
        if not self._permitted:
            return _answer(200, **self._ours)
        answer = self._send(**self._request | {"records": self._permitted})
        self._done = {o[self._key]: o["memoryRecordId"] for o in answer["successfulRecords"]}
        return answer | {kind: answer[kind] + ours for kind, ours in self._ours.items()}

    @contextmanager
    def _writing(self, entry: Json, write: Write) -> Iterator[None]:
        with self._memory.writing(write):
            yield
            write.record_id = self._done[entry[self._key]]

    @contextmanager
    def _reporting(self, entry: Json, span: AbstractContextManager[object]) -> Iterator[None]:
        with suppress(RecordFailed), span:
            yield
            if entry[self._key] not in self._done:
                raise RecordFailed
