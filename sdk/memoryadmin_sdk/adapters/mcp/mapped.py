"""Any other server, as its tools are mapped on the Tools page.

An address is the call's user argument, as `user=ann`, or `default` for a call that has none.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from memoryadmin_sdk.adapter import Record, Searched, Wanted, Where, is_stored_id
from memoryadmin_sdk.adapters.mcp import MAPPED
from memoryadmin_sdk.adapters.mcp.adapter import SEARCH_FAULTS, Options, Proposal, ToolStore
from memoryadmin_sdk.adapters.mcp.arguments import has_parallel_lists, with_only
from memoryadmin_sdk.adapters.mcp.mappings import Mappings, ToolMapping
from memoryadmin_sdk.adapters.mcp.tools import Call, Caller, Json, ToolError
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.errors import NotConfirmed, Unproven
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.paths import EACH, matches
from memoryadmin_sdk.tool_fields import CONTENT, FORMER, IDS, LISTS, QUERY, REVISED

DEFAULT, _USER = "default", "user="
MAX_HITS, _LIMITS = 1000, ("limit", "top_k", "k", "n_results", "max_results")
_UNPROVEN = "The server's search may leave records out, so it cannot prove that none is left."
_UNREAD = "No mapped tool lists the server's records, so nothing was read back."
_ANY_QUERY, _ID_LISTS = "memory", ("memory_ids", "memoryIds", "ids")
_TEXTS, _PLAIN_ID = (*REVISED, *CONTENT), re.compile(r"[\w@.:+-]{0,64}", re.ASCII)


class Mapped(ToolStore):
    system = MAPPED

    def __init__(
        self,
        caller: Caller,
        options: Options,
        mappings: Mappings,
        report_removed: Callable[[list[Where]], None],
    ) -> None:
        super().__init__(options.name, Ownership())
        self.caller, self.options, self._mappings = caller, options, mappings
        self.does = mappings.does
        self._report_removed = report_removed  # a command's result can name only one record
        self._just_written: dict[str, str] = {}  # its text finds a record that a listing omits
        self._has_listed = True  # when it was last asked to

    def owner_of(self, address: str) -> Owner:
        named = address.removeprefix(_USER) if address.startswith(_USER) else ""
        return Owner(named or self.options.user, "user", self.options.tenant)

    def address_of(self, owner: Owner) -> str:
        return DEFAULT if owner.subject == self.options.user else _USER + owner.subject

    def addresses_of(self, person: Wanted) -> list[str]:
        return [DEFAULT, _USER + person.subject]

    def records(self, address: str) -> list[Record]:
        return self._listing(address) or []

    def read(self, address: str, record_id: str) -> Any:
        found = {record.id: record.value for record in self._listing(address) or ()}
        if record_id not in found and (text := self._just_written.get(record_id)):
            found = {record.id: record.value for record in self._search(address, text) or ()}
        return found.get(record_id)

    def write_record(self, address: str, record_id: str, value: Any, options: Json) -> str | None:
        mapping = self._mappings.get(options.get("tool", "")) or self._first("write")
        given = options.get("arguments") or self._arguments(mapping, address)
        path = options.get("path", self._text_path(mapping))
        call = Call(mapping.tool, _set(given, path, value))
        if is_stored_id(record_id) and (path := self._id_path(mapping)):
            call = Call(call.tool, _set(call.arguments, path, self._typed(mapping, record_id)))
        with self.replacing(call):
            [new_id] = self.ids_given(call, self.proposals(call), self.ask(*call))
        if is_stored_id(record_id) and new_id != record_id:
            self.delete(address, record_id)
        self._just_written = {new_id: text_of(value)}
        with suppress(*SEARCH_FAULTS):  # trying again would save it twice
            if new_id and self.read(address, new_id) == value:
                return new_id
        return None

    def delete(self, address: str, record_id: str) -> None:
        mapping, value = self._first("delete"), self.read(address, record_id)
        self._just_written = {}
        if (given := self._naming(mapping, (address, record_id), value)) is None:
            if self._listing(address) is None:
                raise NotConfirmed(
                    f"“{mapping.tool}” can be given only a record that a search has found, "
                    "and no mapped tool lists the server's records."
                )
            return
        try:
            self.ask(mapping.tool, given)
        except ToolError:
            # It may only say that there is no such record, which a listing has to confirm.
            listed = self._listing(address) if value is None else None
            if listed is None or any(record.id == record_id for record in listed):
                raise

    def delete_all(self, places: Sequence[Where]) -> None:
        """A record that the server always refuses must not shield those after it."""
        refusal = None
        for where in places:
            try:
                self.delete(*where)
            except ToolError as error:
                refusal = refusal or error
        if refusal:
            raise refusal

    def probe(self, person: Wanted) -> None:
        raise Unproven(_UNPROVEN if self._has_listed else _UNREAD)

    def searched(self, person: Wanted) -> Searched:
        return Searched("The server was reached only through its mapped tools.", True)

    def proposals(self, call: Call) -> list[Proposal]:
        address, path = self._address_in(call.arguments), self._text_path(self._mappings[call.tool])
        # Where the path finds no text, the gate judges the whole call.
        path = path if matches(call.arguments, path) else ""
        found = self._texts_in(call, path)
        for text in found:
            alone = with_only(call.arguments, path, {text.place: text.value})
            text.options = {"input": True, "tool": call.tool, "arguments": alone, "path": path}
            with suppress(*SEARCH_FAULTS):  # a failing search must not stop the client's write
                text.replaces = self.read(address, text.record_id) if text.record_id else None
        return found

    def other_text(self, call: Call) -> list[Any]:
        mapping = self._mappings[call.tool]
        if not ((path := self._text_path(mapping)) and (texts := matches(call.arguments, path))):
            return []
        ids = self._id_path(mapping), self.options.user_argument
        return [
            value
            for name, value in with_only(call.arguments, path, dict.fromkeys(texts, "")).items()
            if not (name in ids and _PLAIN_ID.fullmatch(str(value)))
        ]

    @contextmanager
    def replacing(self, call: Call) -> Iterator[None]:
        address, old = self._address_in(call.arguments), self._old_text(call)
        before = self._findable(address, old) if old else None
        yield
        named = {id_ for id_, value in (before or {}).items() if value == old}
        if named and (after := self._findable(address, old)) is not None:
            self._report_removed([(address, id_) for id_ in sorted(named - after.keys())])

    def is_indivisible(self, call: Call) -> bool:
        return has_parallel_lists(call.arguments, self._text_path(self._mappings[call.tool]))

    def reduced(self, call: Call, allowed: Sequence[Proposal]) -> Json:
        path = self._text_path(self._mappings[call.tool])
        if len(allowed) >= len(matches(call.arguments, path)):
            return call.arguments
        return dict(with_only(call.arguments, path, {p.place: p.value for p in allowed}))

    def ids_given(self, call: Call, allowed: Sequence[Proposal], data: Any) -> list[str]:
        path = self._mappings[call.tool].id_path
        told = [*matches({"result": data}, path).values()] if path else [_usual(data, IDS)]
        told = told if len(told) == len(allowed) else [None] * len(allowed)
        return [
            (p.record_id or self._id_found(p)) if id_ is None else str(id_)
            for p, id_ in zip(allowed, told, strict=True)
        ]

    def deletions(self, call: Call) -> list[Where]:
        mapping, address = self._mappings[call.tool], self._address_in(call.arguments)
        paths = filter(None, (self._id_path(mapping), *(name + EACH for name in _ID_LISTS)))
        ids = (str(id_) for path in paths for id_ in matches(call.arguments, path).values())
        return [(address, id_) for id_ in dict.fromkeys(ids)]

    def at_stake(self, call: Call) -> list[Where]:
        if (listed := self._listing(self._address_in(call.arguments))) is None:
            raise ToolError(_UNREAD)
        return [record[:2] for record in listed]

    def hits(self, call: Call, data: Any) -> list[Record]:
        mapping, found = self._mappings[call.tool], []
        for hit in _hits_in(data, mapping.hits_path):
            address = self._address_in(hit, call.arguments)
            ids = matches(hit if mapping.id_path else _usual(hit, IDS), mapping.id_path)
            if mapping.content_path and not isinstance(hit, str):
                texts = matches(hit, mapping.content_path)
            else:
                texts = {(): hit if isinstance(hit, str) else _usual(hit, CONTENT)}
            found += [
                Record(
                    address, str(self.id_of(value) if (id_ := ids.get(at)) is None else id_), value
                )
                for at, value in texts.items()
                if value is not None
            ]
        return found

    def _texts_in(self, call: Call, path: str) -> list[Proposal]:
        address, id_path = (
            self._address_in(call.arguments),
            self._id_path(self._mappings[call.tool]),
        )
        ids = matches(call.arguments, id_path) if id_path else {}
        return [
            Proposal(address, value, str(ids.get(place, "")), place=place)
            for place, value in matches(call.arguments, path).items()
        ]

    def _old_text(self, call: Call) -> str:
        """Empty unless the call names its record by that alone."""
        mapping = self._mappings[call.tool]
        if (path := self._id_path(mapping)) and matches(call.arguments, path):
            return ""
        names = (*FORMER, *CONTENT) if self._text_path(mapping) in REVISED else FORMER
        return old if isinstance(old := _usual(call.arguments, names), str) else ""

    def _findable(self, address: str, text: str) -> dict[str, Any] | None:
        """A search for the text also loses a record that has kept its id and changed its text."""
        try:
            listed, found = self._listing(address) or (), self._search(address, text) or ()
        except SEARCH_FAULTS:  # they must not stop the write
            return None
        without_ids = (hit for hit in found if hit.id == self.id_of(hit.value))
        return {record.id: record.value for record in (*listed, *without_ids)}

    def _naming(self, mapping: ToolMapping, where: Where, value: Any) -> Json | None:
        """The arguments that delete this record and no other, if there are any."""
        given = self._arguments(mapping, where[0])
        if value is None and not given and self._lists_by_user(where[0]):
            return None  # a tool that is not told the user would delete anyone's record of this id
        if path := self._id_path(mapping):
            return _set(given, path, self._typed(mapping, where[1]))
        return None if value is None else _set(given, self._text_path(mapping), value)

    def _listing(self, address: str) -> list[Record] | None:
        """None if the server has no way to list. It raises if the search is failing."""
        try:
            listed = self._search(address, "")
        except ToolError:
            self._search(address, _ANY_QUERY)  # many servers refuse only an empty query
            listed = None
        self._has_listed = listed is not None
        return listed

    def _search(self, address: str, query: str) -> list[Record] | None:
        """None if there is no search tool that we can call."""
        if not (mapping := self._searcher(address)):
            return None
        given, name = self._arguments(mapping, address), self._parameter(mapping, QUERY)
        if name and (query or name in mapping.required):
            given[name] = query
        if limit := self._parameter(mapping, _LIMITS):
            given[limit] = mapping.parameters[limit].get("maximum", MAX_HITS)
        hits = self.hits(Call(mapping.tool, given), self.ask(mapping.tool, given))
        return [hit for hit in hits if hit.address == address]

    def _searcher(self, address: str) -> ToolMapping | None:
        """Of those whose arguments we can supply, the likeliest to list all of this address."""

        def can_call(mapping: ToolMapping) -> bool:
            known = self._parameter(mapping, QUERY), self._parameter(mapping, _LIMITS)
            return {*known, *self._arguments(mapping, address)} >= set(mapping.required)

        def drawbacks(mapping: ToolMapping) -> tuple[bool, ...]:
            needs_query = self._parameter(mapping, QUERY) in mapping.required
            is_for_anyone = not self._arguments(mapping, address)
            return is_for_anyone, bool(self._parameter(mapping, IDS)), needs_query

        return min(filter(can_call, self._mappings.that("search")), key=drawbacks, default=None)

    def _id_found(self, saved: Proposal) -> str:
        """For a tool that answers in prose. The id must be the one that searches will show."""
        with suppress(*SEARCH_FAULTS):  # it is saved all the same
            for hit in self._search(saved.address, text_of(saved.value)) or ():
                if hit.value == saved.value:
                    return hit.id
        return self.id_of(saved.value)

    def _lists_by_user(self, address: str) -> bool:
        mapping = self._searcher(address)
        return bool(mapping and self._arguments(mapping, address))

    def _first(self, does: str) -> ToolMapping:
        for mapping in self._mappings.that(does):
            if does != "delete" or self._id_path(mapping) or self._text_path(mapping):
                return mapping
        raise LookupError(f"Map the server's tool that can {does} a memory, on the Tools page.")

    def _arguments(self, mapping: ToolMapping, address: str) -> Json:
        name = self.options.user_argument
        is_named = address.startswith(_USER) and name in mapping.parameters
        return {name: address.removeprefix(_USER)} if is_named else {}

    def _address_in(self, *places: Any) -> str:
        users = (_usual(place, [self.options.user_argument]) for place in places)
        return next((f"{_USER}{user}" for user in users if user not in (None, "")), DEFAULT)

    def _text_path(self, mapping: ToolMapping) -> str:
        """Within the arguments. Empty if they have no text."""
        return _within(mapping.content_path) or self._parameter(mapping, _TEXTS)

    def _id_path(self, mapping: ToolMapping) -> str:
        """An id that several texts of a write share names their topic, and no record."""
        path = _within(mapping.id_path) or self._parameter(mapping, IDS)
        if not path and mapping.does == "delete" and (name := self._parameter(mapping, _ID_LISTS)):
            return name + EACH
        is_shared = mapping.does == "write" and path.count(EACH) != mapping.content_path.count(EACH)
        return "" if is_shared else path

    @staticmethod
    def _parameter(mapping: ToolMapping, names: Sequence[str]) -> str:
        return next((name for name in names if name in mapping.parameters), "")

    def _typed(self, mapping: ToolMapping, record_id: str) -> str | int:
        schema = mapping.parameters.get(self._id_path(mapping).removesuffix(EACH), {})
        is_number = schema.get("items", schema).get("type") in ("integer", "number")
        return int(record_id) if is_number and record_id.isdecimal() else record_id


def _within(path: str) -> str:
    return path.removeprefix("arguments.") if path.startswith("arguments.") else ""


def _set(arguments: Json, path: str, value: Any) -> Json:
    """With no path, the value is the whole of the arguments."""
    return dict(with_only(arguments, path, {(0,) * path.count(EACH): value}))


def _usual(fields: Any, names: Sequence[str]) -> Any:
    return (
        next((fields[n] for n in names if n in fields), None) if isinstance(fields, dict) else None
    )


def _hits_in(data: Any, path: str) -> Iterator[Any]:
    """Prose is not split into memories: any split would be a guess."""
    for found in matches({"result": data}, path or "result").values():
        listed = _usual(found, LISTS) if not path else None
        found = listed if isinstance(listed, list) else found
        if isinstance(found, list):
            yield from found
        elif isinstance(found, dict) or EACH in path:
            yield found
