"""A LangGraph store whose writes pass the gate, and whose every use is a span."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchOp

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapter import Copy, Record, RecordAdapter, Wanted, Where
from memoryadmin_sdk.adapters.langgraph import STORE
from memoryadmin_sdk.adapters.langgraph.backing import Backing, opened
from memoryadmin_sdk.adapters.langgraph.items import Items, Namespace, Place, TableItems
from memoryadmin_sdk.adapters.langgraph.runs import RUNS
from memoryadmin_sdk.conversation import context_of
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.patterns import ownership_by
from memoryadmin_sdk.waiting import in_thread

PAGE = 500


def wrap(store: BaseStore, setup: Setup) -> "GovernedStore":
    if type(store) is GovernedStore:
        store = store._store
    adapter = StoreAdapter(Backing(store), setup.name, setup.ownership)
    return GovernedStore(setup.governor(id(store), lambda: adapter, anew=True))


def connect(settings: dict[str, str], name: str) -> "StoreAdapter":
    ownership = ownership_by(settings["namespace"])
    return StoreAdapter(opened("store", "Store", settings), name, ownership)


def _address(namespace: Namespace) -> str:
    return json.dumps(namespace, ensure_ascii=False)


def _namespace(address: str) -> Namespace:
    return tuple(json.loads(address))


def _places(places: Sequence[Where]) -> list[Place]:
    return [(_namespace(address), key) for address, key in places]


def _items_of(backing: Backing) -> Items:
    if backing.package == "redis":
        from memoryadmin_sdk.adapters.langgraph.redis_keys import RedisItems

        return RedisItems(backing, PAGE)
    return TableItems(backing, PAGE, backing.tables) if backing.tables else Items(backing, PAGE)


class StoreAdapter(RecordAdapter):
    system, filters_reads, writes_parts = STORE, True, True

    def __init__(self, backing: Backing, name: str, ownership: Ownership) -> None:
        super().__init__(name, ownership)
        self.store, self._backing, self._items = backing.target, backing, _items_of(backing)

    def default_copy(self) -> Copy:
        return self._backing.copy

    def locator(self, address: str) -> Namespace:
        return _namespace(address)

    def addresses(self) -> Iterable[str]:
        return map(_address, self._items.namespaces())

    def records(self, address: str) -> Iterator[Record]:
        for key, value, written_at, expires_at in self._items.at(_namespace(address)):
            yield Record(address, key, value, written_at, expires_at=expires_at)

    def read(self, address: str, record_id: str) -> Any:
        return self.read_all([(address, record_id)])[0]

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        return self._items.options_of((_namespace(address), record_id))

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        """An edit comes without options, and keeps the record's own."""
        expires_at = options.get("expires_at")
        if expires_at and datetime.fromisoformat(expires_at) <= datetime.now(UTC):
            options = options | {"expires_at": None}  # it ran out in quarantine, and starts again
        place = _namespace(address), record_id
        self._items.put(place, value, options or self._items.options_of(place))

    def value_of(self, text: str) -> Any:
        return {"content": text}

    def read_all(self, places: Sequence[Where]) -> list[Any]:
        return self._items.values(_places(places))

    def delete(self, address: str, record_id: str) -> None:
        self.delete_all([(address, record_id)])

    def delete_all(self, places: Sequence[Where]) -> None:
        self._items.delete(_places(places))

    def probe(self, person: Wanted) -> None:
        self._items.probe()

    def address_of(self, owner: Owner) -> str:
        return _address(tuple(self.ownership.home_of(owner)))

    def purge(self) -> str:
        return self._items.purge()

    def close(self) -> None:
        self._backing.close()


class GovernedStore(BaseStore):
    """Every method of a store ends in `batch` or `abatch`."""

    def __init__(self, governor: Governor[StoreAdapter]) -> None:
        self._governor, self._store = governor, governor.adapter.store
        self.supports_ttl, self.ttl_config = self._store.supports_ttl, self._store.ttl_config

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """It passes for the store that it wraps. A proxy would be bypassed by `put` and `get`."""
        return type(self._store)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._store, name)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        call = _Call(self, list(ops))
        if call.changes:
            call.ask_gate(self._store.batch(call.reads_of_replaced()))
        with call.reporting() as results:
            results += self._store.batch(call.permitted())
        return call.answers(results)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        call = _Call(self, list(ops))
        if call.changes:
            await in_thread(call.ask_gate, await self._store.abatch(call.reads_of_replaced()))
        with call.reporting() as results:
            results += await self._store.abatch(call.permitted())
        return call.answers(results)


class _Call:
    """One batch, split so that the sync and async paths differ only in how they wait."""

    def __init__(self, store: GovernedStore, ops: list[Op]) -> None:
        governor = store._governor
        self._adapter, self._gate = governor.adapter, governor.gate
        self._tracer = governor.connection.tracer
        self._ops, self._restrictions = ops, governor.restrictions
        run, run_id, config = RUNS.current()
        self._branch = RUNS.branch_of(run_id)
        self._setting = RUNS.setting(self._tracer, run, run_id, config)
        self.changes = {index: op for index, op in enumerate(ops) if isinstance(op, PutOp)}
        self._writes: dict[int, Write] = {}
        self._withheld: set[int] = set()

    def reads_of_replaced(self) -> list[GetOp]:
        return [GetOp(op.namespace, op.key, refresh_ttl=False) for op in self.changes.values()]

    def ask_gate(self, replaced: Sequence[Any]) -> None:
        for (index, op), item in zip(self.changes.items(), replaced, strict=True):
            where = _address(op.namespace), op.key
            if op.value is None:
                self._gate.forget(*where)
                continue
            self._writes[index] = Write.of(
                where,
                op.value,
                options={"index": op.index, "ttl": op.ttl},
                replaces=item.value if item else None,
                owner=(owner := self._adapter.ownership.of(op.namespace)),
                setting=self._setting,
                context=context_of(
                    owner.tenant or self._setting.tenant,
                    owner.subject or self._setting.user,
                    self._branch.said(),
                ),
            )
            if not self._gate.permits(self._writes[index]):
                self._withheld.add(index)

    def permitted(self) -> list[Op]:
        ops = dict(enumerate(self._ops))
        for index, write in self._writes.items():
            ops[index] = self.changes[index]._replace(value=write.value["value"])
        return [op for index, op in ops.items() if index not in self._withheld]

    def answers(self, results: list[Result]) -> list[Result]:
        remaining = iter(results)
        answers = [None if i in self._withheld else next(remaining) for i in range(len(self._ops))]
        return [self._unrestricted(answer) for answer in answers] if self._restrictions else answers

    def _unrestricted(self, answer: Any) -> Any:
        if isinstance(answer, list):
            return [item for item in answer if self._unrestricted(item)]
        if not isinstance(answer, Item):
            return answer
        subject, scope, tenant = self._adapter.ownership.of(answer.namespace)
        owner = tenant or self._setting.tenant, subject or self._setting.user
        return None if scope == "user" and owner in self._restrictions else answer

    @contextmanager
    def reporting(self) -> Iterator[list[Result]]:
        """A span for each permitted operation. The block puts the results in the yielded list."""
        results: list[Result] = []
        lookups: dict[int, dict[str, Any]] = {}
        with ExitStack() as spans:
            # Spans end in reverse, and the ledger orders events by their end.
            for index, op in reversed(list(enumerate(self._ops))):
                if index in self._withheld:
                    continue
                if index in self._writes:
                    spans.enter_context(self._gate.reporting(self._writes[index]))
                elif isinstance(op, PutOp):
                    span = spans.enter_context(self._span("delete_memory", op.namespace))
                    span |= reporting.records_attributes([self._record(op.namespace, op.key)])
                elif isinstance(op, GetOp | SearchOp):
                    lookups[index] = spans.enter_context(self._span("search_memory", op[0]))
                    lookups[index]["gen_ai.memory.query.text"] = getattr(op, "query", None)
            yield results
            answers = self.answers(results)
            for index, span in lookups.items():
                hits = self._hits(answers[index])
                span |= reporting.records_attributes(hits)
                self._branch.hear(("memory", hit["id"], hit["content"]) for hit in hits)

    def _span(self, name: str, namespace: Namespace) -> Any:
        tenant = self._adapter.ownership.of(namespace).tenant or self._setting.tenant
        setting = replace(self._setting, tenant=tenant)
        return reporting.operation(self._tracer, name, self._adapter.name, setting)

    def _hits(self, answer: Any) -> list[dict[str, Any]]:
        items = answer if isinstance(answer, list) else [answer] if answer else []
        return [
            self._record(item.namespace, item.key, item.value, score=getattr(item, "score", None))
            for item in items
        ]

    def _record(self, namespace: Namespace, key: str, value: Any = None, **more: Any) -> Any:
        owner = self._adapter.ownership.of(namespace)
        return reporting.record(_address(namespace), key, value, owner, **more)
