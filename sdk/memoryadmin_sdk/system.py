"""What an adapter declares about its memory system. Pages and docs are generated from it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

ABILITIES = ("list", "observe", "hold", "restore", "expire", "erase")


class Ability(NamedTuple):
    level: Literal["yes", "partly", "no"]
    note: str = ""


YES = Ability("yes")


def partly(note: str) -> Ability:
    return Ability("partly", note)


def no(note: str) -> Ability:
    return Ability("no", note)


class Setting(NamedTuple):
    """One field of the form that connects a store. The server guards a `url` and a `path`."""

    name: str
    label: str
    kind: Literal["text", "secret", "url", "path"] = "text"
    default: str | None = None  # None if it is required
    help: str = ""


@dataclass(frozen=True, kw_only=True)
class System:
    key: str
    title: str
    layer: Literal["long_term", "session", "checkpoint", "workspace"] = "long_term"

    list: Ability = YES
    observe: Ability = YES
    hold: Ability = YES
    restore: Ability = YES
    expire: Ability = YES
    erase: Ability = YES
    keeps_ids: bool = True  # a record is written under the id that we choose
    leaves: str = ""  # what an erasure cannot remove or check
    tested: Literal["library", "fake", "unknown"] = "unknown"

    package: str = ""  # what pip installs
    connects_with: str | None = None  # if `connect` needs less than `package`
    module: str = ""  # has `wrap(target, setup)`; with `settings` also `connect(settings, name)`
    marks: tuple[str, ...] = ()  # the classes that `govern` takes, each as "module:Class"
    settings: tuple[Setting, ...] = field(default=())

    @property
    def page(self) -> str:
        """In docs/systems, where each shipped package has one."""
        return self.module.split(".")[2].replace("_", "-")

    @property
    def connection_packages(self) -> tuple[str, ...]:
        return tuple((self.package if self.connects_with is None else self.connects_with).split())

    def declaration(self) -> dict[str, Any]:
        """As an executor announces it."""
        return {
            "abilities": {name: getattr(self, name)._asdict() for name in ABILITIES},
            "keeps_ids": self.keeps_ids,
            "leaves": self.leaves,
            "tested": self.tested,
        }

    def checked(self, given: dict[str, str]) -> dict[str, str]:
        """These settings with their defaults, or a ValueError that names what is wrong."""
        known = {setting.name: setting for setting in self.settings}
        if not known:
            raise ValueError(f"{self.title} lives in its application, so only govern() reaches it.")
        if unknown := sorted(given.keys() - known.keys()):
            raise ValueError(f"“{unknown[0]}” is not a setting. There are {', '.join(known)}.")
        values = {name: given.get(name, "").strip() or s.default for name, s in known.items()}
        if missing := [name for name, value in values.items() if value is None]:
            raise ValueError(f"{self.title} needs a value for {', '.join(missing)}.")
        return {name: value or "" for name, value in values.items()}
