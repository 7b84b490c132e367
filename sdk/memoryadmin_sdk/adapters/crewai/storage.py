"""CrewAI's LanceDB storage, with the gate before each write."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from crewai.memory.storage.lancedb_storage import LanceDBStorage, _scope_prefix_filter
from crewai.memory.types import MemoryRecord
from crewai_core.lock_store import lock

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.crewai import rows
from memoryadmin_sdk.adapters.crewai.adapter import Memories, equal
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Governor


@dataclass
class Consolidation:
    """One `remember`, in which a model may rewrite or delete the memories that are like it."""

    source: str
    is_private: bool
    replaced: list[str] = field(default_factory=list)


CONSOLIDATION: ContextVar[Consolidation | None] = ContextVar("memoryadmin_crewai", default=None)


def record_of(memory: MemoryRecord, score: float | None = None) -> Record:
    value = rows.value_of(memory.content, memory.categories, memory.metadata)
    return Record(rows.address_of(memory.scope, memory.source), memory.id, value, score=score)


def _under(scope: str | None) -> str:
    """CrewAI matches a prefix of the text, so /customer/ann would reach /customer/anna."""
    if not (path := (scope or "").strip("/")):
        return ""
    return " OR ".join(
        f"{equal(scope=each)} OR {_scope_prefix_filter(f'{each}/')}" for each in (path, f"/{path}")
    )


@dataclass
class _Narrowed:
    """Some rows of a table, for CrewAI's calls that were given no scope and so add no filter."""

    table: Any
    condition: str

    def search(self, *vector: Any) -> Any:
        return self.table.search(*vector).where(self.condition)

    def count_rows(self) -> Any:
        return self.table.count_rows(self.condition)

    def delete(self, condition: str) -> Any:
        return self.table.delete(f"{self.condition} AND ({condition})")


class GovernedStorage(LanceDBStorage):
    governor: Governor[Memories]
    _conditions: tuple[str, ...] = ()

    def __init__(self, storage: LanceDBStorage, governor: Governor[Memories]) -> None:
        vars(self).update(vars(storage), _db=governor.adapter.db, governor=governor)

    @property
    def _table(self) -> Any:
        """Another handle may have created it, repaired it or deleted its old versions."""
        if (table := self.governor.adapter.table()) is not None:
            self._vector_dim = self._infer_dim_from_table(table)
            if self._conditions:
                return _Narrowed(table, " AND ".join(self._conditions))
        return table

    @_table.setter
    def _table(self, _: Any) -> None:
        pass

    def __deepcopy__(self, memo: Any) -> "GovernedStorage":
        return self

    def save(self, records: list[MemoryRecord]) -> None:
        for memory in records:
            if write := self._propose(memory, None):
                with self.governor.writing(write):
                    super().save([memory])

    def update(self, record: MemoryRecord) -> None:
        old = super().get_record(record.id)
        if old and CONSOLIDATION.get():  # CrewAI would drop these, and so publish a private memory
            record.source, record.private = old.source, old.private
        if write := self._propose(record, record_of(old) if old else None):
            with self.governor.writing(write), self._deleting([record.id]):
                super().update(record)

    def delete(
        self,
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        record_ids: list[str] | None = None,
        older_than: Any = None,
        metadata_filter: dict[str, Any] | None = None,
    ) -> int:
        if record_ids and (consolidation := CONSOLIDATION.get()):
            consolidation.replaced += record_ids
            return len(record_ids)
        ids = None if categories or metadata_filter else record_ids
        view = self._where(_under(scope_prefix))
        with self._deleting(ids):
            return LanceDBStorage.delete(
                view, None, categories, record_ids, older_than, metadata_filter
            )

    def reset(self, scope_prefix: str | None = None) -> None:
        if _under(scope_prefix):
            self.delete(scope_prefix)
            return
        with self._deleting(None):
            super().reset()

    def search(
        self, query_embedding: list[float], scope_prefix: str | None = None, *args: Any, **more: Any
    ) -> list[tuple[MemoryRecord, float]]:
        view, adapter = self._where(_under(scope_prefix)), self.governor.adapter
        if new := CONSOLIDATION.get():
            view = view._where(f"{equal(source=new.source)} AND private = {new.is_private}")
        hits = LanceDBStorage.search(view, query_embedding, None, *args, **more)
        if new:  # text that is merged into another's record would outlive its person's erasure
            owner = adapter.owner_of(rows.address_of(scope_prefix or "/", new.source))
            hits = [hit for hit in hits if adapter.owner_of(record_of(hit[0]).address) == owner]
        return [hit for hit in hits if self._shows(hit[0])]

    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        found = LanceDBStorage.list_records(self._where(_under(scope_prefix)), None, limit, offset)
        return [*filter(self._shows, found)]

    def _scan_rows(self, scope_prefix: str | None = None, *args: Any, **more: Any) -> list[Any]:
        return LanceDBStorage._scan_rows(self._where(_under(scope_prefix)), None, *args, **more)

    def _count_rows(self, scope_prefix: str | None = None) -> int:
        return LanceDBStorage._count_rows(self._where(_under(scope_prefix)))

    def _where(self, condition: str) -> "GovernedStorage":
        """A view in which the filter comes before any limit."""
        view = copy(self)
        view._conditions += (f"({condition})",) if condition else ()
        return view

    def _shows(self, memory: MemoryRecord) -> bool:
        return not self.governor.hides(record_of(memory).address)

    def _propose(self, memory: MemoryRecord, old: Record | None) -> Write | None:
        with lock(self._lock_name):  # an approved write needs the table
            self._ensure_table(len(memory.embedding or ()) or None)
        address, record_id, value = record_of(memory)[:3]
        options = Memories.options_in(self._record_to_row(memory))
        replaces = old.value if old and old.address == address else None
        if old and old.address != address:
            options["moves"] = {"address": old.address, "hash": hash_of(old.value)}
        return self.governor.propose(
            address, value, record_id=record_id, replaces=replaces, options=options
        )

    @contextmanager
    def _deleting(self, ids: list[str] | None) -> Iterator[None]:
        """CrewAI deletes by filters, and says only how many records went."""
        before = self.governor.adapter.places(ids)
        yield
        for where in before - self.governor.adapter.places(ids):
            with self.governor.deleting(*where):
                pass
