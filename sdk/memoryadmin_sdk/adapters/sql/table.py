"""The handle through which an application uses its memory table."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sql

from memoryadmin_sdk.adapter import provisional_id
from memoryadmin_sdk.adapters.databases import connect_postgresql, url_or_file
from memoryadmin_sdk.adapters.embeddings import Embed
from memoryadmin_sdk.adapters.sql.adapter import MOVED, TableAdapter
from memoryadmin_sdk.adapters.sql.engines import Transactions, awaiting, transactions_on
from memoryadmin_sdk.adapters.sql.rows import Columns, Row, Rows, as_json
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Owner, Ownership

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

T = TypeVar("T")


class MemoryTable:
    """`columns` say which is the `id`, `subject`, `text`, `tenant`, `written_at` and `vector`.

    `embed` makes a text's vector. Without it, a text that a reviewer has edited has none.
    Each method blocks, and has a twin to await, such as `aadd`. Both work on either kind of engine.
    """

    def __init__(
        self,
        engine: "sql.Engine | AsyncEngine",
        table: str,
        *,
        embed: Embed | None = None,
        **columns: str,
    ) -> None:
        self._rows, self._embed = Rows(transactions_on(engine), table, Columns(**columns)), embed
        self._adapter = TableAdapter(self._rows, table, Ownership(), embed)

    def add(self, subject: str, text: str, *, tenant: str = "", **columns: Any) -> str | None:
        """Returns the new row's id, or None if the write was held."""
        address, options = self._address(subject, tenant), self._options(text, columns)
        return self._save(address, "", text, options)

    def update(self, record_id: object, text: str, **columns: Any) -> None:
        address = self._address_of(id_ := str(record_id))
        options = self._options(text, columns)
        new = self._adapter.address_at(self._adapter.locator(address) | options)
        if new != address and self._adapter.read(new, id_) is None:
            options[MOVED] = [address, hash_of(self._adapter.read(address, id_))]
        self._save(new, id_, text, options)

    def delete(self, record_id: object) -> None:
        self._adapter.delete(self._address_of(str(record_id)), str(record_id))

    def of(self, subject: str, *, tenant: str = "") -> list[Row]:
        return list(self._rows.of(self._rows.owner_of(self._owner_columns(subject, tenant))))

    def search(self, statement: sql.Executable, parameters: Row | None = None) -> list[Row]:
        """Your own query, such as by a vector's distance. It selects the id, owner and text."""
        return self._rows.fetch(statement, parameters)

    async def aadd(self, subject: str, text: str, **columns: Any) -> str | None:
        return await self._awaiting(self.add, subject, text, **columns)

    async def aupdate(self, record_id: object, text: str, **columns: Any) -> None:
        await self._awaiting(self.update, record_id, text, **columns)

    async def adelete(self, record_id: object) -> None:
        await self._awaiting(self.delete, record_id)

    async def aof(self, subject: str, *, tenant: str = "") -> list[Row]:
        return await self._awaiting(self.of, subject, tenant=tenant)

    async def asearch(self, statement: sql.Executable, parameters: Row | None = None) -> list[Row]:
        return await self._awaiting(self.search, statement, parameters)

    async def _awaiting(self, method: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        self._adapter.loop.note()
        return await awaiting(method, *args, **kwargs)

    def _save(self, address: str, record_id: str, text: str, options: Row) -> str | None:
        return self._adapter.write(address, record_id or provisional_id(""), text, options)

    def _options(self, text: str, columns: Row) -> Row:
        return {name: as_json(value) for name, value in columns.items()} | {
            self._rows.columns.text: text
        }

    def _address(self, subject: str, tenant: str) -> str:
        return self._adapter.address_of(Owner(str(subject), "user", tenant))

    def _owner_columns(self, subject: str, tenant: str) -> Row:
        return self._adapter.locator(self._address(subject, tenant))

    def _address_of(self, record_id: str) -> str:
        if not (row := self._rows.one(record_id)):
            raise KeyError(f"The table has no row with the id “{record_id}”.")
        return self._adapter.address_at(row)


class GovernedTable(MemoryTable):
    def __init__(self, table: MemoryTable, governor: Governor[TableAdapter]) -> None:
        self._rows, self._embed = table._rows, table._embed
        self._governor, self._adapter = governor, governor.adapter

    def delete(self, record_id: object) -> None:
        address = self._address_of(str(record_id))
        with self._governor.deleting(address, str(record_id)):
            self._adapter.delete(address, str(record_id))

    def of(self, subject: str, *, tenant: str = "") -> list[Row]:
        with self._governor.searching(address := self._address(subject, tenant)) as hits:
            return self._handed_over(super().of(subject, tenant=tenant), hits, address)

    def search(self, statement: sql.Executable, parameters: Row | None = None) -> list[Row]:
        with self._governor.searching(self._address("", "")) as hits:
            return self._handed_over(super().search(statement, parameters), hits)

    def _handed_over(self, rows: list[Row], hits: list[Any], address: str = "") -> list[Row]:
        """`address` spells their owner as the application does, which the database may not."""
        if address and self._governor.hides(address):
            return []
        found = [(row, self._adapter.record_of(row)) for row in rows]
        shown = [(row, hit) for row, hit in found if not self._governor.hides(hit.address)]
        hits += [hit._replace(address=address or hit.address) for _, hit in shown]
        return [row for row, _ in shown]

    def _save(self, address: str, record_id: str, text: str, options: Row) -> str | None:
        replaces = self._adapter.read(address, record_id) if record_id else None
        write = self._governor.propose(
            address, text, record_id=record_id, replaces=replaces, options=options
        )
        if write is None:
            return None
        moved = options.get(MOVED)
        leaving = self._governor.deleting(moved[0], record_id) if moved else nullcontext()
        with leaving, self._governor.writing(write):
            write.record_id = self._adapter.write(address, write.record_id, text, options)
        return write.record_id


def wrap(table: MemoryTable, setup: Setup) -> GovernedTable:
    adapter = TableAdapter(table._rows, setup.name, setup.ownership, table._embed)
    return GovernedTable(table, setup.governor(id(table._rows), lambda: adapter, anew=True))


def connect(settings: dict[str, str], name: str) -> TableAdapter:
    url, path = url_or_file(settings)
    if path:
        engine = sql.create_engine(sql.URL.create("sqlite", database=path), hide_parameters=True)
    else:
        opener = partial(connect_postgresql, url, autocommit=False)
        engine = sql.create_engine("postgresql+psycopg://", creator=opener, hide_parameters=True)
    columns = Columns(**{field.name: settings[field.name] for field in fields(Columns)})
    return TableAdapter(
        Rows(Transactions(engine), settings["table"], columns), name, Ownership(), None
    )
