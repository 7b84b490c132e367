"""Makes an adapter from a few settings, with no application object to wrap."""

import shlex
from importlib import import_module

from memoryadmin_sdk.adapter import Adapter
from memoryadmin_sdk.adapters import systems


def connect(system: str, settings: dict[str, str], *, name: str) -> Adapter:
    """Close it when done. A ValueError says what is wrong with the settings or the install."""
    if system not in systems():
        raise ValueError(f"“{system}” is not a known system. There are {', '.join(systems())}.")
    found = systems()[system]
    checked = found.checked(settings)
    try:
        adapter: Adapter = import_module(found.module).connect(checked, name)
    except ModuleNotFoundError as error:
        install = shlex.join(["pip", "install", *found.package.split()])
        raise ValueError(
            f"{found.title} needs a package that is not installed here: {install}"
        ) from error
    return adapter
