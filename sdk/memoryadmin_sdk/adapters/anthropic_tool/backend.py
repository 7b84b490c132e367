"""An application's own backend, reached through the commands that the model has."""

import re
from collections.abc import Iterator
from typing import Any

from memoryadmin_sdk.adapters.anthropic_tool.shelf import TOP
from memoryadmin_sdk.waiting import Loop

_FILE = re.compile(r"Here's the content of .* with line numbers:")
_FOLDER = re.compile(r"Here're the files and directories .*:")
_MISSING = re.compile(r"does not exist|not found", re.IGNORECASE)


class Backend:
    def __init__(self, tool: Any) -> None:
        self.tool, self.loop = tool, Loop()

    def run(self, command: str, **arguments: str) -> Any:
        return self.loop.result(self.tool.call({"command": command, **arguments}))

    def view(self, path: str) -> str | list[str] | None:
        """A file's text, or a folder's paths. Only an error that says so means that it is gone."""
        try:
            shown = self.run("view", path=path)
        except FileNotFoundError:
            return None
        except Exception as error:
            if _says_missing(str(error), path):
                return None
            raise
        if not isinstance(shown, str):
            shown = "\n".join(block.get("text", "") for block in shown)
        heading, *lines = shown.split("\n")
        after_tabs = [line.partition("\t")[2] for line in lines if "\t" in line]
        if _FILE.fullmatch(heading):
            return "\n".join(after_tabs)
        if _FOLDER.fullmatch(heading):
            return [entry.rstrip("/") for entry in after_tabs]
        if _says_missing(heading, path):
            return None
        raise ValueError("This tool's `view` does not answer in the format of Anthropic's own.")

    def files_at(self, path: str = TOP) -> dict[str, str]:
        return dict(self._walk(path, set()))

    def _walk(self, path: str, seen: set[str]) -> Iterator[tuple[str, str]]:
        """A listing goes two levels deep, and need not tell a folder from a file."""
        seen.add(path)
        shown = self.view(path)
        if isinstance(shown, str):
            yield path, shown
            return
        for entry in shown or ():
            if entry.startswith(f"{path}/") and entry not in seen:
                yield from self._walk(entry, seen)


def _says_missing(message: str, path: str) -> bool:
    return path in message and bool(_MISSING.search(message))
