"""What is behind one governed tool. A path here is the model's, such as `/memories/notes.md`."""

from typing import Any, Protocol

from anthropic.lib.tools import ToolError

from memoryadmin_sdk.adapter import Where
from memoryadmin_sdk.governor import Governor
from memoryadmin_sdk.ownership import Owner

TOP = "/memories"


class Shelf(Protocol):
    governor: Governor[Any]
    owner: Owner | None  # if it is all one person's
    overwrites: bool  # whether `create` may replace a file

    def enter(self) -> None:
        """Called before each command, on the application's own thread."""

    def where(self, path: str) -> Where: ...

    def value_of(self, text: str) -> Any:
        """As the adapter would read it back."""

    def exists(self, path: str) -> bool: ...

    def files_at(self, path: str) -> list[str]:
        """The file itself, or every file below the folder."""


def plain(path: str) -> str:
    """One spelling for each file, so that the gate and the tool cannot mean different ones."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if not f"{path}/".startswith(f"{TOP}/") or ".." in names or "\0" in path:
        raise ToolError(f"{path} is not a path inside {TOP}.")
    return "/" + "/".join(names)
