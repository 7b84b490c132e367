"""A copy as one web page that needs no other file, for the person."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from memoryadmin.database.bulk import chunks
from memoryadmin.privacy.export.messages import Entry
from memoryadmin.privacy.export.omissions import Withheld
from memoryadmin.traces.dialects.values import parsed
from memoryadmin_sdk.content import text_of

ROWS_AT_ONCE = 200


def as_html(document: dict[str, Any]) -> Iterator[str]:
    stores, facts = list(document.get("stores", ())), list(document["facts"].items())
    partial = dict.fromkeys(store["store"] for store in stores if not store["complete"])
    yield _part("start", **document | {"stores": stores, "partial": list(partial), "facts": facts})

    shown: set[int] = set()
    yield _part("memories_heading")
    yield from _rows("memories", (_memory(each, shown) for each in document["memories"]))

    yield _part("conversations_heading")
    yield from _rows("messages", _messages(document["conversations"]))

    feedback = (each | {"why": _why(each)} for each in document["feedback"])
    for number, some in enumerate(chunks(feedback, ROWS_AT_ONCE)):
        yield _part("feedback", rows=some, is_first=not number)

    for number, case in enumerate(document["test_cases"]):
        yield _part("case_start", is_first=not number, row=case | {"why": _why(case)})
        if case["messages"]:
            yield _part("messages", rows=[each | {"why": _why(each)} for each in case["messages"]])
        yield _part("case_end", row=case)

    yield _part("stores_heading", stores=stores)
    for store in stores:
        yield _part("store", **store)
        if store["listed_at"]:
            yield from _records(store["records"], shown)
    yield _part("end", withheld=list(document["withheld"]), gaps=list(document["gaps"]))


def _part(name: str, /, **context: Any) -> str:
    return render_to_string(f"export/copy.html#{name}", context)


def _rows(name: str, rows: Iterable[Entry]) -> Iterator[str]:
    some = None
    for some in chunks(rows, ROWS_AT_ONCE):
        yield _part(name, rows=some)
    if some is None:
        yield _part("nothing")


def _memory(memory: Entry, shown: set[int]) -> Entry:
    shown.add(hash(memory["text"]))
    versions = memory["versions"]
    current = next((each for each in versions[::-1] if each["text"] == memory["text"]), None)
    others = [each for each in versions if each is not current and each["text"]]
    return memory | {
        "fields": _fields(memory["text"]),
        "current": current,
        "others": [each | {"fields": _fields(each["text"])} for each in others],
        "why": _why(memory),
    }


def _messages(conversations: Iterable[Entry]) -> Iterator[Entry]:
    """Each thread has one heading. So has each run that names no thread."""
    for thread, runs in groupby(conversations, lambda run: run["thread"]):
        for number, run in enumerate(runs):
            if not (number and thread):
                yield {"role": "heading", "at": run["started_at"]}
            for message in run["messages"]:
                details = {name: _fields(message.get(name)) for name in ("arguments", "result")}
                yield message | details | {"why": _why(message)}


def _records(records: Iterable[Entry], shown: set[int]) -> Iterator[str]:
    counts = {"repeats": 0, "threads": 0}

    def new() -> Iterator[Entry]:
        for record in records:
            if "thread" in record:
                counts["threads"] += 1
            elif record.get("text") and hash(record["text"]) in shown:
                counts["repeats"] += 1
            elif record.get("text") or "withheld" in record:
                yield {"fields": _fields(record.get("text")), "why": _why(record)}

    is_empty = True
    for some in chunks(new(), ROWS_AT_ONCE):
        is_empty = False
        yield _part("records", rows=some)
    yield _part("store_end", found_nothing=is_empty and not any(counts.values()), **counts)


def _fields(value: Any) -> list[tuple[str, str]]:
    """A record's fields by name. A plain text is one field with no name."""
    value = parsed(value)
    if isinstance(value, dict):
        return [(str(name).replace("_", " "), _plain(part)) for name, part in value.items()]
    return [] if value in (None, "") else [("", _plain(value))]


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    return "" if value is None else text_of(value)


def _why(entry: Entry) -> str:
    return str(Withheld(entry["withheld"]).label) if "withheld" in entry else ""
