"""Works out what a command would do to each file, and asks the gate before the tool does it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import SimpleNamespace
from typing import Any

from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.anthropic_tool.shelf import Shelf, plain
from memoryadmin_sdk.adapters.directory import disk
from memoryadmin_sdk.adapters.directory.renames import renaming
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.record_commands import put
from memoryadmin_sdk.tool_answers import notice_of
from memoryadmin_sdk.verdicts import verdicts

RESTRICTED = "This person's memory may not be used at present."

Spans = list[AbstractContextManager[Any]]


class Review:
    """Each answer is the spans to run the command in, or what the model is told instead."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._governor = shelf, shelf.governor

    def of(self, command: Any) -> Spans | str:
        if command.command == "rename":
            return self._rename(plain(command.old_path), plain(command.new_path))
        path = plain(command.path)
        if command.command == "delete":
            return self.deletion(path)
        if command.command == "create":
            return self._create(path, command.file_text)
        if self._governor.hides(self._shelf.where(path)[0], self._shelf.owner):
            return RESTRICTED  # an edit's answer quotes the file too
        if command.command == "view":
            return [] if (value := self._read(path)) is None else [self._use(path, value)]
        if command.command in ("str_replace", "insert"):
            return self._change(path, self._patched(path, command))
        raise ToolError(f"There is no command “{command.command}”.")

    def deletion(self, path: str) -> Spans:
        places = map(self._shelf.where, self._shelf.files_at(path))
        return [self._governor.deleting(*where, self._shelf.owner) for where in places]

    def _create(self, path: str, text: str) -> Spans | str:
        if not self._shelf.overwrites:
            self._expect_free(path)
        return self._change(path, text)

    def _change(self, path: str, text: str) -> Spans | str:
        with verdicts() as seen:
            write = self._propose(path, value := self._shelf.value_of(text))
        if write and write.value["value"] == value:
            return [self._governor.writing(write)]
        if write:  # the command would also write what was held
            with self._governor.writing(write):
                put(self._governor.adapter, (write.address, write.record_id), **write.value)
        return seen[-1].for_model

    def _rename(self, old: str, new: str) -> Spans | str:
        """Each file is proposed under its new name. If one is held, only the others move."""
        self._expect_free(new)
        if new.startswith(f"{old}/"):
            raise ToolError(f"{old} cannot move into itself.")
        spans: Spans = []
        files, allowed = self._shelf.files_at(old), []
        with verdicts() as seen:
            for file in files:
                options = renaming(self._shelf.where(file), value := self._read(file))
                if write := self._propose(new + file.removeprefix(old), value, **options):
                    allowed.append(write)
                    spans += [*self.deletion(file), self._governor.writing(write)]
        if len(allowed) == len(files):
            return spans
        for write, deleting, writing in zip(allowed, spans[::2], spans[1::2], strict=True):
            with deleting, writing:
                put(self._governor.adapter, (write.address, write.record_id), **write.value)
        return f"{len(allowed)} of {len(files)} files moved. As for the rest:\n{notice_of(seen)}"

    def _patched(self, path: str, command: Any) -> str:
        """Anthropic's own code applies the edit to a copy, and refuses what it would refuse."""
        if (value := self._read(path)) is None:
            raise ToolError(f"There is no file at {path}.")
        written: dict[str, str] = {}
        text = value if isinstance(value, str) else disk.bytes_of(value).decode()
        copy = SimpleNamespace(_read=lambda _: text, _write=written.__setitem__)
        getattr(BetaLocalFilesystemMemoryTool, command.command)(copy, command)
        return written[command.path]

    def _propose(self, path: str, value: Any, **options: Any) -> Write | None:
        address, record_id = self._shelf.where(path)
        return self._governor.propose(
            address,
            value,
            record_id=record_id,
            replaces=self._read(path),
            options=options,
            owner=self._shelf.owner,
        )

    def _expect_free(self, path: str) -> None:
        if self._shelf.exists(path):
            raise ToolError(f"{path} already exists.")

    def _read(self, path: str) -> Any:
        return self._governor.adapter.read(*self._shelf.where(path))

    @contextmanager
    def _use(self, path: str, value: Any) -> Iterator[None]:
        where = self._shelf.where(path)
        with self._governor.searching(where[0], owner=self._shelf.owner) as hits:
            yield
            hits.append(Record(*where, value))
