"""A `Memory` or an `AsyncMemory` whose facts pass the gate, and whose reads are spans."""

from typing import Any

from mem0 import AsyncMemory

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.intercepting import (
    Hook,
    Intercepted,
    Method,
    Pace,
    Steps,
    bare,
    of_everyone,
)
from memoryadmin_sdk.adapters.mem0 import MEM0
from memoryadmin_sdk.adapters.mem0.call import Call, UpdateHeld
from memoryadmin_sdk.adapters.mem0.in_process import InProcess
from memoryadmin_sdk.adapters.mem0.payloads import address_in
from memoryadmin_sdk.adapters.mem0.scopes import refuse_wildcards, value_of
from memoryadmin_sdk.governor import Governor, Setup


def governed(memory: Any, setup: Setup) -> Intercepted:
    memory, ownership = bare(memory), of_everyone(setup.ownership, MEM0.title)
    adapter = InProcess(memory, setup.name, ownership)
    governor = setup.governor((adapter.copy, memory.collection_name), lambda: adapter, anew=True)
    pace = Pace(isinstance(memory, AsyncMemory))
    return Intercepted(memory, _Hooks(memory, governor, pace).by_name(), pace)


class _Hooks:
    def __init__(self, memory: Any, governor: Governor[InProcess], pace: Pace) -> None:
        self._memory, self._governor, self._pace = memory, governor, pace

    def by_name(self) -> dict[str, Hook]:
        names = "add", "update", "delete", "delete_all", "search", "get_all", "get", "history"
        return {name: getattr(self, f"_{name}") for name in names}

    def _add(self, _: Method, /, messages: Any, **given: Any) -> Steps:
        call = Call(self._memory, self._governor, messages)
        answer = yield call.memory.add(messages, **given)
        if call.refusal:
            raise call.refusal
        return answer | {"results": [r for r in answer["results"] if r["id"] not in call.withheld]}

    def _update(self, _: Method, /, *args: Any, **given: Any) -> Steps:
        try:
            return (yield Call(self._memory, self._governor).memory.update(*args, **given))
        except UpdateHeld:
            return {"message": "The update has not been made. It may be waiting for review."}

    def _delete(self, _: Method, /, *args: Any, **given: Any) -> Steps:
        return (yield Call(self._memory, self._governor).memory.delete(*args, **given))

    def _delete_all(self, _: Method, /, *args: Any, **given: Any) -> Steps:
        refuse_wildcards(*args, *given.values())
        return (yield Call(self._memory, self._governor).memory.delete_all(*args, **given))

    def _search(self, method: Method, /, query: str, **given: Any) -> Steps:
        with self._governor.searching(address_in(given.get("filters") or {}), query) as hits:
            answer = yield method(query, **given)
            return answer | {"results": self._shown(answer["results"], hits)}

    def _get_all(self, method: Method, /, **given: Any) -> Steps:
        with self._governor.searching(address_in(given.get("filters") or {})) as hits:
            answer = yield method(**given)
            return answer | {"results": self._shown(answer["results"], hits)}

    def _get(self, method: Method, /, memory_id: str) -> Steps:
        if not (found := (yield method(memory_id))):
            return found
        with self._governor.searching(address_in(found)) as hits:
            return next(iter(self._shown([found], hits)), None)

    def _history(self, method: Method, /, memory_id: str) -> Steps:
        if self._governor.restrictions:
            address = yield self._pace.aside(self._governor.adapter.home_of, memory_id)
            if address and self._governor.hides(address):
                return []
        return (yield method(memory_id))

    def _shown(self, results: list[dict[str, Any]], hits: list[Record]) -> list[dict[str, Any]]:
        shown = [found for found in results if not self._governor.hides(address_in(found))]
        for found in shown:
            value = value_of(found["memory"], found.get("metadata"))
            hits.append(Record(address_in(found), found["id"], value, score=found.get("score")))
        return shown
