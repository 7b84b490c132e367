"""A tool for each person, with a backend of its own. An address is the person, an id a path."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from anthropic.lib.tools import ToolError

from memoryadmin_sdk.adapter import Record, RecordAdapter, Searched, Wanted, Where
from memoryadmin_sdk.adapters.anthropic_tool import SUBCLASS
from memoryadmin_sdk.adapters.anthropic_tool.backend import Backend
from memoryadmin_sdk.adapters.anthropic_tool.shelf import TOP, plain
from memoryadmin_sdk.adapters.directory import renames
from memoryadmin_sdk.adapters.directory.handle import fixed_owner
from memoryadmin_sdk.errors import Unproven
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Owner, Ownership

ToolFor = Callable[[str, str], Any]

_PROBE = f"{TOP}/memoryadmin-probe"


def _address(subject: str, tenant: str) -> str:
    return json.dumps([subject, tenant])


class SubclassAdapter(RecordAdapter):
    system = SUBCLASS
    filters_reads = writes_parts = True

    def __init__(self, name: str) -> None:
        super().__init__(name, Ownership(lambda who: who[0], tenant=lambda who: who[1]))
        self.backends: dict[str, Backend] = {}
        self.tool_for: ToolFor | None = None

    def locator(self, address: str) -> Any:
        with suppress(ValueError):
            if isinstance(who := json.loads(address), list):
                return who
        return []

    def addresses(self) -> None:
        """A tool knows of no other person's."""

    def known_addresses(self) -> set[str]:
        return set(self.backends)

    def addresses_of(self, person: Wanted) -> list[str]:
        """An email may have been spelt otherwise when its tool was made."""
        spellings = {_address(person.subject, person.tenant), *self.backends}
        spellings.update(address for address, _ in person.records)
        return [a for a in spellings if self.is_home(a, person) and self._reaches(a)]

    def records(self, address: str) -> Iterable[Record]:
        files = self._backend(address).files_at() if self._reaches(address) else {}
        return [Record(address, *file) for file in files.items()]

    def read(self, address: str, record_id: str) -> str | None:
        shown = self._backend(address).view(plain(record_id))
        return shown if isinstance(shown, str) else None

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        backend, current = self._backend(address), self.read(address, record_id)
        old = renames.source_of(self, value, options)
        if current:  # in one step, since `create` may refuse to replace a file
            backend.run("str_replace", path=record_id, old_str=current, new_str=value)
        else:
            self.delete(address, record_id)
            backend.run("create", path=record_id, file_text=value)
        if old:
            self.delete(*old)

    def delete(self, address: str, record_id: str) -> None:
        if self.read(address, record_id) is not None:
            self._backend(address).run("delete", path=record_id)

    def named(self, person: Wanted) -> list[Where]:
        return [where for where in super().named(person) if self._reaches(where[0])]

    def probe(self, person: Wanted) -> None:
        """A backend may say that an empty directory does not exist. A new file then has to show."""
        if not (address := min(self.addresses_of(person) or self.backends, default=None)):
            raise Unproven("This process has no tool with which to reach the backend.")
        if (backend := self._backend(address)).view(TOP) is None:
            backend.run("create", path=_PROBE, file_text=_PROBE)
            try:
                if backend.view(_PROBE) is None:
                    raise ConnectionError("The backend does not show a file that it just created.")
            finally:
                backend.run("delete", path=_PROBE)

    def searched(self, person: Wanted) -> Searched:
        if self.addresses_of(person):
            return Searched("Their tool's directory was viewed again, and has no files.", False)
        return Searched("This process has no tool of theirs, and no `tool_for` to make one.", True)

    def _reaches(self, address: str) -> bool:
        return address in self.backends or bool(self.tool_for and self.owner_of(address).subject)

    def _backend(self, address: str) -> Backend:
        if address in self.backends:
            return self.backends[address]
        owner = self.owner_of(address)
        if not (self.tool_for and owner.subject):
            raise LookupError("This process has no tool of that person's, and no `tool_for`.")
        return Backend(self.tool_for(owner.subject, owner.tenant))


class Subclass:
    overwrites = True

    def __init__(self, tool: Any, setup: Setup, tool_for: ToolFor | None) -> None:
        self.owner: Owner | None = fixed_owner(setup.ownership)
        if self.owner is None:
            raise ValueError("A tool with its own backend is one person's: give their `subject`.")
        self.governor = setup.governor(SubclassAdapter, lambda: SubclassAdapter(setup.name))
        self._address = _address(self.owner.subject, self.owner.tenant)
        adapter = self.governor.adapter
        self._backend = adapter.backends[self._address] = Backend(tool)
        adapter.tool_for = tool_for or adapter.tool_for

    def enter(self) -> None:
        self._backend.loop.note()

    def where(self, path: str) -> Where:
        if "/." in path:
            raise ToolError("A name may not begin with a dot, because no listing would show it.")
        return self._address, path

    def value_of(self, text: str) -> Any:
        return text

    def exists(self, path: str) -> bool:
        return self._backend.view(path) is not None

    def files_at(self, path: str) -> list[str]:
        return list(self._backend.files_at(path))
