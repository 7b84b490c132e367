"""The statements on a memory table. Names are quoted, and values are bound."""

import json
import re
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

import sqlalchemy as sql
from sqlalchemy.engine.interfaces import ReflectedColumn

from memoryadmin_sdk.adapters.embeddings import plain
from memoryadmin_sdk.adapters.sql.engines import Transactions

PAGE = 500
VECTOR_TYPES = ("vector", "halfvec", "sparsevec")

_POSTGRESQL_TYPES = sql.text("""
    SELECT attname, format_type(atttypid, -1), format_type(atttypid, atttypmod) AS sized
    FROM pg_attribute
    WHERE attrelid = to_regclass(CAST(:table AS TEXT)) AND attnum > 0 AND NOT attisdropped
""")
_TRIGGERS = {
    "sqlite": """SELECT 1 FROM sqlite_master
        WHERE type = 'trigger' AND tbl_name = :name COLLATE NOCASE""",
    "postgresql": """SELECT 1 FROM pg_trigger
        WHERE tgrelid = to_regclass(CAST(:table AS TEXT)) AND NOT tgisinternal""",
}
_CONSTANT = re.compile(r"'([^']|'')*'(::[\w ]+)?|-?[\d.]+|true|false|null", re.IGNORECASE)

Row = dict[str, Any]


@dataclass(frozen=True)
class Columns:
    """Which column is which. The last three may be empty."""

    id: str = "id"
    subject: str = "user_id"
    text: str = "content"
    tenant: str = ""
    written_at: str = ""
    vector: str = ""

    @property
    def owners(self) -> list[str]:
        return [self.subject, self.tenant] if self.tenant else [self.subject]


class Rows:
    def __init__(self, transactions: Transactions, table: str, columns: Columns) -> None:
        self.engine, self._run, self.columns = transactions.engine, transactions.run, columns
        schema, _, name = table.rpartition(".")
        self._reflected = self._run(lambda db: _reflect(db, name, schema or None))
        if missing := [c for c in astuple(columns) if c and c not in self._reflected]:
            there = ", ".join(self._reflected)
            raise ValueError(f"The table has no column “{missing[0]}”. It has {there}.")
        # Untyped, so that the database reads each value as its column's type, a vector included.
        self.table = sql.table(name, *map(sql.column, self._reflected), schema=schema or None)
        self._types: dict[str, str] = {}
        self._sized_types: dict[str, str] = {}
        if self.engine.dialect.name == "postgresql":
            found = self.fetch(_POSTGRESQL_TYPES, {"table": self._quoted_name()})
            self._types = {row["attname"]: row["format_type"] for row in found}
            self._sized_types = {row["attname"]: row["sized"] for row in found}

    @property
    def vectors(self) -> list[str]:
        """The column that was named as the text's vector, or else each of pgvector's types."""
        typed = [n for n, kind in self._types.items() if kind.split(".")[-1] in VECTOR_TYPES]
        names = [self.columns.vector] if self.columns.vector else typed
        return [name for name in names if "computed" not in self._reflected[name]]

    @property
    def refuses_ids(self) -> bool:
        identity = self._reflected[self.columns.id].get("identity")
        return bool(identity and identity["always"])

    def is_required(self, name: str) -> bool:
        return not self._reflected[name]["nullable"]

    def owners(self) -> set[tuple[str | None, ...]]:
        """From every row: under some collations, DISTINCT would take Ann and ann for one."""
        query = sql.select(*(self.table.c[name] for name in self.columns.owners))
        query = query.execution_options(yield_per=PAGE)
        return self._run(lambda db: {tuple(self.owner_of(r)) for r in db.execute(query).mappings()})

    def owner_of(self, row: Mapping[Any, Any]) -> list[str | None]:
        return [self._unpadded(name, row[name]) for name in self.columns.owners]

    def of(self, owner: list[str | None]) -> Iterator[Row]:
        key, columns = self.table.c[self.columns.id], self._without_vector()
        query = page_query = (
            sql.select(*columns).where(*self._owned_by(owner)).order_by(key).limit(PAGE)
        )
        while page := self.fetch(page_query):
            yield from (row for row in page if self._is_spelt_as(owner, row))
            page_query = query.where(key > self._bound(key.name, page[-1][key.name]))

    def one(self, record_id: str, owner: list[str | None] | None = None) -> Row | None:
        query = sql.select(*self._without_vector()).where(self._is(record_id))
        found = self.fetch(query.where(*self._owned_by(owner)) if owner else query)
        return next((row for row in found if not owner or self._is_spelt_as(owner, row)), None)

    def portable(self, record_id: str) -> Row:
        """Every column that can be written, in a form that survives JSON."""
        is_dynamic = self.engine.dialect.name == "sqlite"  # its values keep their own types
        columns = [
            column if is_dynamic else sql.cast(column, sql.Text).label(column.name)
            for column in self.table.c
            if "computed" not in self._reflected[column.name]
        ]
        [row] = self.fetch(sql.select(*columns).where(self._equals(self.columns.id, record_id)))
        return {name: as_json(value) for name, value in row.items()}

    def could_be_made_of(self, record_id: str, values: Row) -> bool:
        """Whether inserting these gives the row's columns, but for its id, owner and text."""
        wanted = self._known_defaults() | self._all_bound(values)
        others = wanted.keys() - {self.columns.id, self.columns.text, *self.columns.owners}
        same = [self._holds(name, wanted[name]) for name in others - set(self.vectors)]
        query = sql.select(self.table.c[self.columns.id]).where(self._is(record_id), *same)
        return bool(self.fetch(query))

    def insert(self, values: Row) -> str:
        key = self._reflected[name := self.columns.id]
        if name in values and (self.refuses_ids or self.one(str(values[name]))):
            del values[name]
        if not (name in values or key["default"] or isinstance(key["type"], sql.Integer)):
            values[name] = str(uuid.uuid4())
        statement = self.table.insert().values(self._all_bound(values))
        return str(self.fetch(statement.returning(self.table.c[name]))[0][name])

    def update(self, record_id: str, values: Row) -> None:
        statement = self.table.update().where(self._is(record_id)).values(self._all_bound(values))
        self._run(lambda db: db.execute(statement))

    def delete(self, owner: list[str | None], record_id: str) -> None:
        theirs = self._owned_by(owner)
        self._run(lambda db: db.execute(self.table.delete().where(self._is(record_id), *theirs)))

    def probe(self) -> None:
        self.fetch(sql.select(self.table.c[self.columns.id]).limit(1))

    def are_some_hidden(self) -> bool:
        if self.engine.dialect.name != "postgresql":
            return False
        name = self._quoted_name()
        is_active = sql.func.row_security_active(sql.cast(name, sql.Text)).label("is_active")
        return bool(self.fetch(sql.select(is_active))[0]["is_active"])

    def fetch(self, query: sql.Executable, parameters: Row | None = None) -> list[Row]:
        return self._run(lambda db: [dict(row) for row in db.execute(query, parameters).mappings()])

    def _quoted_name(self) -> str:
        return self.engine.dialect.identifier_preparer.format_table(self.table)

    def _without_vector(self) -> list[Any]:
        return [column for column in self.table.c if column.name != self.columns.vector]

    def _known_defaults(self) -> Row:
        """What a column gets if an insert leaves it out. A trigger could fill any."""
        triggers = _TRIGGERS.get(self.engine.dialect.name)
        names = {"name": self.table.name, "table": self._quoted_name()}
        if not triggers or self.fetch(sql.text(triggers), names):
            return {}
        return {
            name: sql.literal_column(default)
            for name, column in self._reflected.items()
            if not (column.get("computed") or column.get("identity"))
            and _CONSTANT.fullmatch(default := column["default"] or "NULL")
        }

    def _holds(self, name: str, value: sql.ColumnElement[Any]) -> sql.ColumnElement[bool]:
        column: sql.ColumnElement[Any] = self.table.c[name]
        if kind := self._sized_types.get(name):  # rounded as on insert; `json` has no equality
            value = sql.cast(sql.cast(value, _TypeNamed(kind)), sql.Text)
            column = sql.cast(column, sql.Text)
        return column.is_not_distinct_from(value)

    def _is(self, record_id: str) -> sql.ColumnElement[bool]:
        return self._equals(self.columns.id, record_id)

    def _owned_by(self, owner: list[str | None]) -> list[sql.ColumnElement[bool]]:
        return [self._equals(*pair) for pair in zip(self.columns.owners, owner, strict=True)]

    def _is_spelt_as(self, owner: list[str | None], row: Row) -> bool:
        """A collation may ignore case or spaces, so a text that matched is compared again.

        A number or a UUID is the same id however it is spelt.
        """
        return all(
            self._unpadded(name, row[name]) == self._unpadded(name, label)
            for name, label in zip(self.columns.owners, owner, strict=True)
            if isinstance(row[name], str)
        )

    def _unpadded(self, name: str, value: Any) -> str | None:
        """PostgreSQL fills a `char(n)` up with spaces."""
        padding = " " if self._types.get(name) == "bpchar" else ""
        return None if value is None else str(value).rstrip(padding)

    def _equals(self, name: str, value: str | None) -> sql.ColumnElement[bool]:
        """PostgreSQL raises if a text is no number or UUID, where it only matches nothing."""
        column, kind = self.table.c[name], self._reflected[name]["type"]
        if value is None:
            return column.is_(None)
        number = _bigint(value)
        if self.engine.dialect.name == "sqlite":  # any column may hold a text or a number
            either = [value, number] if str(number) == value else [value]
            return column.in_([self._bound(name, each) for each in either if each is not None])
        if isinstance(kind, sql.Integer):
            return sql.false() if number is None else column == sql.literal(number, sql.BigInteger)
        with suppress(ValueError):
            spelt = str(uuid.UUID(value)) if isinstance(kind, sql.Uuid) else value
            return column == self._bound(name, spelt)
        return sql.false()

    def _all_bound(self, values: Row) -> Row:
        if unknown := sorted(values.keys() - self._reflected.keys()):
            raise ValueError(f"The table has no column “{unknown[0]}”.")
        return {name: self._bound(name, value) for name, value in values.items()}

    def _bound(self, name: str, value: Any) -> sql.ColumnElement[Any]:
        is_array = self._types.get(name, "").endswith("[]")
        if isinstance(value, dict) and value.keys() == {"hex"}:
            value = bytes.fromhex(value["hex"])
        elif isinstance(value, dict | list) and not is_array:  # JSON, or a vector, written alike
            value = json.dumps(value)
        if isinstance(value, str) and self.engine.dialect.driver == "asyncpg":
            # It takes a text for no other type, so the database is asked to convert it.
            return sql.cast(sql.literal(value, sql.Text), _TypeNamed(self._types[name]))
        return sql.bindparam(None, value, sql.types.NullType())


class _TypeNamed(sql.types.UserDefinedType[Any]):
    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name


def as_json(value: Any) -> Any:
    if hasattr(value, "to_text"):  # pgvector's own classes
        return value.to_text()
    return {"hex": value.hex()} if isinstance(value, bytes) else plain(value)


def _bigint(text: str) -> int | None:
    is_one = re.fullmatch(r"-?[0-9]{1,40}", text) and -(2**63) <= int(text) < 2**63
    return int(text) if is_one else None


def _reflect(db: sql.Connection, name: str, schema: str | None) -> dict[str, ReflectedColumn]:
    try:
        with warnings.catch_warnings(action="ignore", category=sql.exc.SAWarning):  # of `vector`
            return {column["name"]: column for column in sql.inspect(db).get_columns(name, schema)}
    except sql.exc.NoSuchTableError:
        raise ValueError(f"There is no table “{name}”.") from None
