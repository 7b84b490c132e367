"""What a wrapper calls around each use of its store."""

import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from importlib import import_module
from typing import Any, Generic, TypeVar, cast

from memoryadmin_sdk import reporting
from memoryadmin_sdk.adapter import Adapter, Record, RecordAdapter
from memoryadmin_sdk.catch_up import CatchingUpExecutor
from memoryadmin_sdk.connection import Connection
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.conversation import CURRENT, RECENT, Said, context_of
from memoryadmin_sdk.erasures import Erasures
from memoryadmin_sdk.gate import Gate, Write
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.register import Register
from memoryadmin_sdk.reporting import RunContext, ambient
from memoryadmin_sdk.restrictions import Restrictions
from memoryadmin_sdk.verdicts import Callback
from memoryadmin_sdk.waiting import in_thread

A = TypeVar("A", bound=Adapter)


@dataclass(frozen=True)
class Setup:
    """The arguments of `govern`."""

    name: str
    ownership: Ownership
    copy: str
    connection: Connection
    on_verdict: Callback | None = None

    def governor(
        self, key: Hashable, adapter: Callable[[], A], *, anew: bool = False
    ) -> "Governor[A]":
        """One for each store, however many handles are governed. `key` tells stores apart.

        With `anew`, for a handle that is the whole store, the latest arguments replace earlier.
        """
        key, known = (self.name, key), self.connection.governors
        if anew or key not in known:
            (made := adapter()).copy_name = self.copy
            known[key] = Governor(made, self.connection, key)
        governor = cast(Governor[A], known[key])
        governor.gate.on_verdict = self.on_verdict or governor.gate.on_verdict
        return governor


class Governor(Generic[A]):
    def __init__(self, adapter: A, connection: Connection, key: Hashable = None) -> None:
        self.adapter, self.connection = adapter, connection
        if (register := Register(connection.spool, adapter.name)).addresses():
            adapter.register = register  # an earlier process made claims
        self.restrictions = Restrictions(connection.spool, adapter.name)
        self.erasures = Erasures(connection, adapter.name)
        self.gate = Gate(cast(RecordAdapter, adapter), connection)
        executor = CatchingUpExecutor(adapter, connection, self.restrictions, self.erasures)
        connection.add(key or adapter, self.gate, executor)
        connection.watches[key or adapter] = lambda: self.erasures.stop_erased(adapter.live_runs())
        if "langgraph.graph" in sys.modules:  # its runs know their user, whatever store they use
            with suppress(ImportError):  # from a version that the adapter does not know
                import_module("memoryadmin_sdk.adapters.langgraph.runs")

    def claim(self, address: str, owner: Owner) -> None:
        """For a handle that is one person's, such as a session. Claim again on each write."""
        if owner.subject:
            self.adapter.register = register = Register(self.connection.spool, self.adapter.name)
            register.note(address, owner)

    def propose(
        self,
        address: str,
        value: Any,
        *,
        record_id: str = "",
        replaces: Any = None,
        options: dict[str, Any] | None = None,
        said: Iterable[Said] = (),
        owner: Owner | None = None,
    ) -> Write | None:
        """The write, to be made inside `writing`. None if it is held, blocked or waits.

        Leave `record_id` out if the store assigns it. `options` reach the adapter's `write` on
        approval. `said` is what the call itself shows of the conversation.
        """
        owner = owner or self.adapter.owner_of(address)
        setting = self.setting(owner)
        write = Write.of(
            (address, record_id),
            value,
            options=options or {},
            replaces=replaces,
            owner=owner,
            setting=setting,
            context=context_of(setting.tenant, owner.subject or setting.user, said),
        )
        return write if self.gate.permits(write) else None

    async def apropose(self, address: str, value: Any, **details: Any) -> Write | None:
        return await in_thread(self.propose, address, value, **details)

    @contextmanager
    def writing(self, write: Write) -> Iterator[None]:
        """If the store assigns the id, set `write.record_id` in the block."""
        with self.gate.reporting(write):
            yield

    @contextmanager
    def deleting(self, address: str, record_id: str, owner: Owner | None = None) -> Iterator[None]:
        self.gate.forget(address, record_id)
        owner = owner or self.adapter.owner_of(address)
        with self._span("delete_memory", self.setting(owner)) as span:
            record = reporting.record(address, record_id, None, owner)
            span |= reporting.records_attributes([record])
            yield

    @contextmanager
    def searching(
        self, address: str, query: str | None = None, owner: Owner | None = None
    ) -> Iterator[list[Record]]:
        """The block adds what it hands to the application, which is nothing that `hides`."""
        hits: list[Record] = []
        owners = {address: owner or self.adapter.owner_of(address)}
        with self._span("search_memory", self.setting(owners[address])) as span:
            span["gen_ai.memory.query.text"] = query
            yield hits
            owners |= {a: self.adapter.owner_of(a) for a in {h.address for h in hits} - {address}}
            span |= reporting.records_attributes(
                [reporting.record(*hit[:3], owners[hit.address], score=hit.score) for hit in hits]
            )
        if current := CURRENT.get():
            current.items += [Said("memory", hit.id, text_of(hit.value)) for hit in hits]

    def hides(self, address: str, owner: Owner | None = None) -> bool:
        """Whether the use of this address's records is restricted."""
        if not self.restrictions:
            return False
        owner = owner or self.adapter.owner_of(address)
        setting = self.setting(owner)
        whose = setting.tenant, owner.subject or setting.user
        return owner.scope == "user" and whose in self.restrictions

    @contextmanager
    def threading(
        self, operation: str, thread: str, owner: Owner | None = None, said: Iterable[Said] = ()
    ) -> Iterator[dict[str, Any]]:
        """A span for a `memoryadmin.operation`, with the attributes that the block adds.

        `said` is what the thread gains, which the gate is shown with this person's next writes.
        """
        owner = owner or self.adapter.owner_of(thread)
        setting = self.setting(owner)
        setting = replace(setting, thread=thread, user=owner.subject or setting.user)
        self.claim(thread, Owner(setting.user, "user", setting.tenant))
        RECENT.add(setting.tenant, setting.user, said)
        with self._span(operation, setting) as span:
            yield span

    def erased_since(self, owner: Owner, at: datetime | None) -> bool:
        """Whether this person was erased after that moment; without one, ever."""
        return self.erasures.since(owner.subject, self.setting(owner).tenant, at)

    def setting(self, owner: Owner) -> RunContext:
        for find in reporting.RUN_FINDERS:
            if run := find(self.connection.tracer):
                return replace(run, tenant=owner.tenant or run.tenant)
        current = CURRENT.get()
        return RunContext(
            user=(current and current.user) or ambient("user.id"),
            tenant=owner.tenant or (current and current.tenant) or ambient("memoryadmin.tenant"),
            thread=current.thread if current else "",
            started_ns=current.started_ns if current else time.time_ns(),
        )

    def _span(self, name: str, setting: RunContext) -> Any:
        return reporting.operation(self.connection.tracer, name, self.adapter.name, setting)
