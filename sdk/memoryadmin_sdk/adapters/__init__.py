"""One package for each family of memory systems.

A package's `__init__` declares its `SYSTEMS` and imports no framework, so that the server can
describe them all with none installed. In a package, `adapter` works on the store and `governed`
wraps the application's handle. Where there are several systems, each has a module under its name.
An `opening` module imports the framework only to wrap, so that a server can connect without it.
The modules beside the packages are what several of them share.
"""

import pkgutil
import sys
from functools import cache
from importlib import import_module

from memoryadmin_sdk.system import System


@cache
def systems() -> dict[str, System]:
    packages = [found.name for found in pkgutil.iter_modules(__path__) if found.ispkg]
    declared = [s for name in packages for s in import_module(f"{__name__}.{name}").SYSTEMS]
    return {system.key: system for system in sorted(declared, key=lambda s: s.title.lower())}


def system_of(target: object) -> System | None:
    """The one whose class is the most specific."""
    marked: dict[System, int] = {}
    for system in systems().values():
        for module, _, name in (mark.partition(":") for mark in system.marks):
            # A framework that is not imported cannot have made the target, or need be installed.
            base = getattr(sys.modules.get(module), name, None)
            if base and isinstance(target, base):
                marked[system] = max(len(base.__mro__), marked.get(system, 0))
    return max(marked, key=lambda system: marked[system], default=None)
