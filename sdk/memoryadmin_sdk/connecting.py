"""Makes an adapter from a few settings, with no application object to wrap."""

import shlex
from collections.abc import Sequence
from importlib import import_module, metadata

from memoryadmin_sdk.adapter import Adapter
from memoryadmin_sdk.adapters import systems
from memoryadmin_sdk.system import System


def connect(system: str, settings: dict[str, str], *, name: str) -> Adapter:
    """Close it when done. A ValueError says what is wrong with the settings or the install."""
    if system not in systems():
        raise ValueError(f"“{system}” is not a known system. There are {', '.join(systems())}.")
    found = systems()[system]
    checked = found.checked(settings)
    try:
        adapter: Adapter = import_module(found.module).connect(checked, name)
    except ModuleNotFoundError as error:
        install = install_command(found) or _pip(found.connection_packages or [str(error.name)])
        raise ValueError(
            f"{found.title} needs a package that is not installed here: {install}"
        ) from error
    return adapter


def install_command(system: System) -> str:
    """For the packages that connecting needs and this environment lacks. Empty if none."""
    missing = [name for name in system.connection_packages if not _is_installed(name)]
    return _pip(missing) if missing else ""


def _is_installed(package: str) -> bool:
    return any(metadata.distributions(name=package.partition("[")[0]))


def _pip(packages: Sequence[str]) -> str:
    return shlex.join(["pip", "install", *packages])
