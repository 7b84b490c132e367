"""The command that takes a store's inventory, one page at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from memoryadmin_sdk.adapter import Adapter, Record, RecordAdapter, is_stored_id
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.record_commands import Order, Result, doubt_about

PAGE = 500
MAX_PAGE_BYTES = 2 * 2**20  # of the 4 MiB that a report may have
MAX_CHARACTERS = 100_000  # of one record


class Lister:
    """It keeps its place between pages. Another executor finds the place by skipping ahead."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._place: tuple[int, int] | None = None
        self._rest: Iterator[Record] = iter(())
        self._is_partial = False

    def __call__(self, order: Order) -> Result:
        adapter = self._adapter
        if not isinstance(adapter, RecordAdapter):
            self._note_addresses(order)
            return self._done({"records": [], "threads": len(self._addresses)})
        if "places" in order:
            return self._done(self._by_id(adapter, order["places"]))
        place, self._place = self._place, None  # a failure midway must not skip what it had read
        with adapter.reading_once():
            if place != (order["inventory"], order["offset"]):
                self._note_addresses(order)
                everything = (r for address in self._addresses for r in adapter.records(address))
                self._rest = islice(everything, order["offset"], None)
            page, is_last = self._page(self._rest)
        self._place = None if is_last else (order["inventory"], order["offset"] + len(page))
        share = self._share(page[-1]["address"]) if page and not is_last else 1
        return self._done({"records": page, "more": not is_last, "share": share})

    def _note_addresses(self, order: Order) -> None:
        listed, register = self._adapter.addresses(), self._adapter.register
        known = order.get("addresses", ()) if listed is None else listed
        self._addresses = sorted({*known, *(register.addresses() if register else ())})
        self._is_partial = listed is None

    def _by_id(self, adapter: RecordAdapter, places: list[list[str]]) -> dict[str, Any]:
        """Pages can shift under a listing, so a record is missing only if its id finds nothing."""
        stored = [(address, id_) for address, id_ in places if is_stored_id(id_)]
        values = zip(stored, adapter.read_all(stored), strict=True)
        absent = [where for where, value in values if value is None]
        return {"absent": [] if absent and doubt_about(adapter) else absent}

    def _page(self, records: Iterator[Record]) -> tuple[list[dict[str, Any]], bool]:
        page, room = [], MAX_PAGE_BYTES
        for record in records:
            text = text_of(record.value)
            page.append(
                {
                    "address": record.address,
                    "id": record.id,
                    "content": text if len(text) <= MAX_CHARACTERS else None,
                    "written_at": record.written_at and record.written_at.astimezone().isoformat(),
                    "expires_at": record.expires_at and record.expires_at.astimezone().isoformat(),
                    **self._adapter.owner_of(record.address)._asdict(),
                }
            )
            room -= len(str(page[-1]).encode(errors="replace"))
            if room < 0 or len(page) == PAGE:
                return page, False
        return page, True

    def _share(self, address: str) -> float:
        return self._addresses.index(address) / len(self._addresses)

    def _done(self, value: dict[str, Any]) -> Result:
        return {"outcome": "done", "value": value, "partial": self._is_partial}
