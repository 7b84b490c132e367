"""CrewAI's LanceDB table, read without CrewAI. An address is a scope, with its source if any."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from memoryadmin_sdk import files
from memoryadmin_sdk.adapter import Copy, Record, RecordAdapter, Wanted, Where
from memoryadmin_sdk.adapters.crewai import CREWAI, rows
from memoryadmin_sdk.adapters.crewai.rows import Place, Row
from memoryadmin_sdk.adapters.databases import SqliteFile, not_created
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.errors import Stale
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Owner, Ownership

_TASK_OUTPUTS = "latest_kickoff_task_outputs"
_PURGED = (
    "The LanceDB table was then rewritten and its old versions deleted. "
    "The task outputs of the last run, which quote memories, were deleted."
)


def wrap(target: Any, setup: Setup) -> Any:
    # Imported here, so that a server can `connect` without the framework.
    from memoryadmin_sdk.adapters.crewai.governed import governed

    return governed(target, setup)


def connect(settings: dict[str, str], name: str) -> "Memories":
    folder, table = files.existing_directory(settings["path"]), settings["table"]
    outputs = files.existing_file(settings["task_outputs"])
    if not SqliteFile(outputs).has(_TASK_OUTPUTS):
        raise ValueError(f"The file of task outputs has no table “{_TASK_OUTPUTS}”.")
    store = Memories(folder, table, outputs, name, _ownership_by(settings["scope"]))
    if store.table() is None:
        raise ValueError(f"The folder has no table “{table}”.")
    return store


def _ownership_by(pattern: str) -> Ownership:
    labels = rows.place_of(pattern).path
    if "{subject}" not in labels:
        raise ValueError("The scope must have {subject} as a label, as in /customer/{subject}.")

    def label(name: str) -> Callable[[Place], str]:
        def find(place: Place) -> str:
            pairs = zip(labels, place.path, strict=False)
            fits = all(ours in (theirs, "*", "{subject}", "{tenant}") for ours, theirs in pairs)
            return place.path[labels.index(name)] if fits else ""

        return find

    def place_for(scope: str, who: str) -> Place:
        return Place(tuple(who if each == "{subject}" else each for each in labels), "")

    if "{tenant}" in labels:
        return Ownership(label("{subject}"), tenant=label("{tenant}"))
    return Ownership(label("{subject}"), address_for=None if "*" in labels else place_for)


def equal(**columns: str) -> str:
    quoted = {name: value.replace("'", "''") for name, value in columns.items()}
    return " AND ".join(f"{name} = '{value}'" for name, value in quoted.items())


class Memories(RecordAdapter):
    system = CREWAI
    # Only the application has these two.
    embed: Callable[[str], list[float]] | None = None
    lock: Callable[[], AbstractContextManager[Any]] = staticmethod(nullcontext)

    def __init__(
        self, folder: Path, table: str, outputs: str, name: str, ownership: Ownership
    ) -> None:
        import lancedb

        super().__init__(name, ownership)
        self._folder, self._name, self._outputs = folder, table, outputs
        # By default a table shows the version that it was opened at, whatever others have written.
        self.db = lancedb.connect(str(folder), read_consistency_interval=timedelta(0))

    def table(self) -> Any:
        """None until the first memory is saved."""
        exists = (files.existing_directory(self._folder) / f"{self._name}.lance").exists()
        return self.db.open_table(self._name) if exists else None

    def default_copy(self) -> Copy:
        return files.copy_at(self._folder)

    def locator(self, address: str) -> Place:
        return rows.place_of(address)

    def address_of(self, owner: Owner) -> str:
        place = self.ownership.home_of(owner)
        return rows.address_of("/" + "/".join(place.path), place.source)

    def addresses(self) -> set[str]:
        return {address for address, _ in self.places()}

    def places(self, ids: Sequence[str] | None = None) -> set[Where]:
        condition = " OR ".join(equal(id=each) for each in ids) if ids else "true"
        found = self._rows(condition, ["id", "scope", "source"])
        return {(rows.address_of(row["scope"], row["source"]), row["id"]) for row in found}

    def records(self, address: str) -> Iterable[Record]:
        return [*map(rows.record_of, self._rows(equal(**rows.columns_at(address)), rows.COLUMNS))]

    def read(self, address: str, record_id: str) -> Any:
        found = self._rows(equal(id=record_id, **rows.columns_at(address)), rows.COLUMNS)
        return rows.record_of(found[0]).value if found else None

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        found = self._rows(equal(id=record_id, **rows.columns_at(address)))
        return self.options_in(found[0]) if found else {}

    @staticmethod
    def options_in(row: Row) -> dict[str, Any]:
        """The row without its text, of which a hash says what the vector stands for."""
        kept = {name: row[name] for name in row.keys() - {"id", "content", "scope", "source"}}
        return {"row": kept, "embedded": hash_of(row["content"])}

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        if (table := self.table()) is None:
            raise Stale("The memory was reset, and has no table.")
        options = options or self.options_of(address, record_id)
        now = datetime.now(UTC).replace(tzinfo=None).isoformat()  # as CrewAI compares them
        row: Row = {
            "categories_str": "[]",
            "metadata_str": "{}",
            "importance": 0.5,
            "created_at": now,
            "last_accessed": now,
            "private": False,
            "vector": [0.0] * table.schema.field("vector").type.list_size,
        }
        row |= options.get("row", {}) | rows.columns_of(value) | rows.columns_at(address)
        if self.embed and options.get("embedded") != hash_of(row["content"]):
            row["vector"] = self.embed(row["content"]) or row["vector"]
        with self.lock():
            moves = options.get("moves")
            if moves and hash_of(self.read(moves["address"], record_id)) != moves["hash"]:
                raise Stale("The record that was to be moved has changed, and was left alone.")
            merge = table.merge_insert(["id"] if moves else ["id", "scope", "source"])
            merge.when_matched_update_all().when_not_matched_insert_all().execute(
                [row | {"id": record_id}]
            )

    def delete(self, address: str, record_id: str) -> None:
        self.delete_all([(address, record_id)])

    def delete_all(self, places: Sequence[Where]) -> None:
        table = self.table()
        for start in range(0, len(places) if table is not None else 0, 100):
            some = places[start : start + 100]
            with self.lock():
                table.delete(" OR ".join(equal(id=i, **rows.columns_at(at)) for at, i in some))

    def probe(self, person: Wanted) -> None:
        if (table := self.table()) is None:
            raise not_created(f"The table “{self._name}”")
        table.count_rows()

    def purge(self) -> str:
        """A delete only marks a row, and compaction skips a file in which few are marked."""
        if (table := self.table()) is not None:
            with self.lock():
                table.update(values_sql={"importance": "importance"})  # moves every row
                table.create_scalar_index("scope", replace=True)  # it lists the scopes' names
                table.optimize(cleanup_older_than=timedelta(0))
        # Nothing says whose run the outputs are, and every kickoff replaces them.
        (outputs := SqliteFile(self._outputs)).delete(_TASK_OUTPUTS)
        outputs.purge()
        return _PURGED

    def _rows(self, condition: str, columns: list[str] | None = None) -> list[Row]:
        if (table := self.table()) is None:
            return []
        query = table.search().where(condition).limit(None)
        return list((query.select(columns) if columns else query).to_list())
