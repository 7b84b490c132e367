import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy.exc import IntegrityError

from memoryadmin_sdk import files
from memoryadmin_sdk.adapter import Copy, Record, RecordAdapter, Wanted, is_stored_id
from memoryadmin_sdk.adapters.databases import NOT_PURGED, ROW_SECURITY
from memoryadmin_sdk.adapters.embeddings import NO_EMBEDDER, NO_VECTOR, Embed
from memoryadmin_sdk.adapters.sql import SQL
from memoryadmin_sdk.adapters.sql.rows import Row, Rows, as_json
from memoryadmin_sdk.adapters.timestamps import moment_of
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.errors import Stale, Unproven
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.waiting import Loop

MOVED = "#from"  # among the options of an update to another owner: the old address and text's hash

_WHICH_VECTOR = 'Name the column that holds the text\'s vector, such as vector="embedding".'


class TableAdapter(RecordAdapter):
    """An address is the row's subject and tenant. A value is its text, and the rest are options."""

    system, filters_reads = SQL, True

    def __init__(self, rows: Rows, name: str, ownership: Ownership, embed: Embed | None) -> None:
        self.rows, self._columns, self._embed = rows, rows.columns, embed
        self.loop = Loop()  # of an async `embed`
        if embed and len(rows.vectors) != 1:
            raise ValueError(_WHICH_VECTOR)
        self._is_relabelled = bool(ownership.subject or ownership.tenant)
        ownership = ownership.or_else(lambda row: row[rows.columns.subject])
        if rows.columns.tenant and not ownership.tenant:
            ownership = replace(ownership, tenant=lambda row: row[rows.columns.tenant])
        super().__init__(name, ownership)

    @property
    def abilities(self) -> list[str]:
        return ["move", "restrict"]

    def default_copy(self) -> Copy:
        return files.copy_at(self._file) if self._file else Copy("shared")

    def locator(self, address: str) -> Row:
        return dict(zip(self._columns.owners, json.loads(address), strict=True))

    def address_at(self, row: Row) -> str:
        return _address(self.rows.owner_of(row))

    def address_of(self, owner: Owner) -> str:
        return _address([owner.subject or None, owner.tenant or None][: len(self._columns.owners)])

    def addresses(self) -> Iterable[str]:
        return set(map(_address, self.rows.owners()))

    def addresses_of(self, person: Wanted) -> Iterable[str]:
        if self._is_relabelled:
            return self.addresses()
        tenants = [person.tenant] if person.tenant else [None, ""]
        return {_address([person.subject, t][: len(self._columns.owners)]) for t in tenants}

    def records(self, address: str) -> Iterator[Record]:
        return map(self.record_of, self.rows.of(json.loads(address)))

    def record_of(self, row: Row) -> Record:
        columns = self._columns
        if missing := [c for c in (columns.id, *columns.owners, columns.text) if c not in row]:
            raise ValueError(f"The query must select the column “{missing[0]}”.")
        text, at = str(row[columns.text] or ""), moment_of(row.get(columns.written_at))
        return Record(self.address_at(row), str(row[columns.id]), text, at)

    def read(self, address: str, record_id: str) -> str | None:
        row = self.rows.one(record_id, json.loads(address))
        return str(row[self._columns.text] or "") if row else None

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        return self.rows.portable(record_id)

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> str:
        """`options` are the other columns, and the text that they were made for."""
        text, values, vectors = self._columns.text, dict(options), self.rows.vectors
        current = self.read(address, record_id) if is_stored_id(record_id) else None
        if moved := values.pop(MOVED, None):
            values |= self.locator(address)
            if current is None and hash_of(current := self.read(moved[0], record_id)) != moved[1]:
                raise Stale("The row had changed, and was left alone.")
        is_edited = values.get(text) != value
        if is_edited or all(values.get(name) is None for name in vectors):
            values = {name: given for name, given in values.items() if name not in vectors}
            if len(vectors) > 1 and current != value and (is_edited or current is not None):
                raise ValueError(_WHICH_VECTOR)
            # The old vector tells of the old text.
            if len(vectors) == 1 and (current != value or self.shortfall(address, record_id)):
                made = self._embed and self.loop.result(self._embed(value))
                values[vectors[0]] = as_json(made)
        values[text] = value
        try:
            if current is None:
                return self.rows.insert(values | self.locator(address))
            self.rows.update(record_id, values)
        except IntegrityError as error:
            if any(
                values.get(name, "") is None and self.rows.is_required(name) for name in vectors
            ):
                raise ValueError(f"The vector's column cannot be null. {NO_EMBEDDER}") from error
            raise
        return record_id

    def twins_among(self, record_ids: list[str], options: dict[str, Any]) -> list[str]:
        if MOVED in options:  # an update makes no row
            return []
        alike = [id_ for id_ in record_ids if self.rows.could_be_made_of(id_, options)]
        given = options.get(self._columns.id)
        if given is None or self.rows.refuses_ids:
            return alike
        if not (holder := self.rows.one(str(given))):  # an earlier try would have taken the id
            return []
        return [taken] if (taken := str(holder[self._columns.id])) in alike else alike

    def shortfall(self, address: str, record_id: str) -> str:
        vectors = self.rows.vectors
        row = self.rows.portable(record_id) if vectors else {}
        return NO_VECTOR if row and all(row[name] is None for name in vectors) else ""

    def delete(self, address: str, record_id: str) -> None:
        self.rows.delete(json.loads(address), record_id)

    def probe(self, person: Wanted) -> None:
        if self._file:
            files.existing_file(self._file)
        self.rows.probe()
        if self.rows.are_some_hidden():
            raise Unproven(ROW_SECURITY)

    def purge(self) -> str:
        return files.rewrite_sqlite(self._file) if self._file else NOT_PURGED

    def close(self) -> None:
        self.rows.engine.dispose()

    @property
    def _file(self) -> str:
        url = self.rows.engine.url
        is_file = url.get_backend_name() == "sqlite" and url.database != ":memory:"
        return (url.database or "") if is_file else ""


def _address(owner: Iterable[str | None]) -> str:
    return json.dumps(list(owner), ensure_ascii=False)
