"""Makes an adapter from a few settings, with no application object to wrap."""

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
        raise ValueError(
            f"{found.title} needs a package that is not installed here: pip install {found.package}"
        ) from error
    return adapter
